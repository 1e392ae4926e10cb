"""Ranking a layer's tiles by their likeness to a sentence or an image."""

import os
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from crsr.errors import InputError, UsageError
from crsr.maps.embeddings import with_arrays
from crsr.maps.formats.features import json_value
from crsr.maps.layer import Layer
from crsr.maps.schema import SCORE, declared_columns
from crsr.maps.seals import SEALS
from crsr.maps.sources import folder_record, input_files, mosaic_record, mosaics_of, relative_source
from crsr.maps.writing import write_layer

if TYPE_CHECKING:
    from crsr.imagery.picture import ImageSource
    from crsr.inference.captioner import Captioner


@dataclass(frozen=True)
class Hit:
    """A tile that search found. Each of the layer's columns is an attribute, as `hit.caption`."""

    values: Mapping[str, Any] = field(hash=False)
    """The tile's columns by name, the user's own among them. `Layer.resolve` finds `source`."""
    score: float
    """The cosine between the query and the tile. It ranks tiles, and is no probability."""
    bounds: tuple[float, float, float, float] | None
    """West, south, east and north in the layer's CRS; None if an editor removed the polygon."""
    row: int = field(repr=False, compare=False)
    """The tile's place in `Layer.tiles`."""

    def __getattr__(self, name: str) -> Any:
        try:
            return vars(self)["values"][name]
        except KeyError:
            raise AttributeError(f"the layer has no column {name!r}") from None

    def to_dict(self) -> dict[str, Any]:
        """The record that `crsr search --format jsonl` prints."""
        record = {**self.values, "score": self.score, "bounds": self.bounds}
        return {name: json_value(value) for name, value in record.items()}


def search(
    layer: Layer | str | os.PathLike[str],
    query: str | None = None,
    *,
    like: "ImageSource | None" = None,
    top: int = 10,
    bands: Sequence[int] | None = None,
    captioner: "Captioner | None" = None,
) -> list[Hit]:
    """The tiles that best match some words or an image, best first.

    Args:
        layer: An open layer, or the path of one.
        query: What to look for, in English.
        like: An image to look for, in place of `query`.
        top: How many tiles to return.
        bands: The bands of `like` to read as red, green and blue.
        captioner: A model with the layer's encoder. By default, the bundled one that has it.

    Raises:
        UsageError: There is no query or two, or the words are in a script that cannot be read.
        InputError: The layer or the image cannot be read, or the model has another encoder.
    """
    check_query(query, like)
    if top < 1:
        raise UsageError(f"top must be 1 or more, not {top}")
    if not isinstance(layer, Layer):
        layer = Layer.open(layer)
    captioner = captioner or captioner_for(layer)
    check_model(layer, captioner)

    if like is not None:
        vector = captioner.embed_images([like], bands=bands)[0]
    else:
        vector = captioner.embed_text([str(query)])[0]
    scores = layer.embeddings.similarity(vector)
    # All that tie with the last place are sorted, so that equal tiles keep the layer's order.
    threshold = np.partition(scores, -top)[-top] if top < len(scores) else -np.inf
    rows = np.flatnonzero(scores >= threshold)
    rows = rows[np.argsort(-scores[rows], kind="stable")[:top]]

    hits = []
    for row, values, shape in zip(rows, layer.records(rows), layer.polygons(rows), strict=True):
        values.pop(SCORE.name, None)  # That of the search which made this layer.
        score = round(float(scores[row]), 6)
        hits.append(Hit(values, score, shape.bounds if shape else None, int(row)))
    return hits


def check_query(query: str | None, like: object) -> None:
    if bool(query and query.strip()) == (like is not None):
        raise UsageError("give either words to search for or an image (--like), and not both")
    check_words(query or "")


def check_words(words: str) -> None:
    """Refuse text that the encoder would turn into a vector with no meaning."""
    for character in unicodedata.normalize("NFKC", words):
        category = unicodedata.category(character)
        if category == "Cs" or character == "\N{REPLACEMENT CHARACTER}":
            raise UsageError("the words are not valid UTF-8; check the terminal's encoding")
        if category in ("Lu", "Ll", "Lo") and "LATIN" not in unicodedata.name(character, ""):
            raise UsageError(
                f"the model reads English, and the script of {character!r} is not supported; "
                "write the words in English"
            )


def captioner_for(layer: Layer, model: str | None = None, **options: Any) -> "Captioner":
    """Load `model`, or else the bundled model that has the layer's encoder.

    `options` are those of `Captioner.load`. Raises InputError if the encoder is not the layer's.
    """
    from crsr.inference.captioner import Captioner

    if model is not None:
        check_model(layer, captioner := Captioner.load(model, **options))
        return captioner
    if bundled := Captioner.for_encoder(layer.metadata["encoder"], **options):
        return bundled
    raise _another_encoder(layer, "a bundled one")


def check_model(layer: Layer, captioner: "Captioner") -> None:
    """Refuse a model whose encoder is not the layer's: their vectors cannot be compared."""
    if not captioner.shares_encoder(layer.metadata["encoder"]):
        raise _another_encoder(layer, f"{captioner.name} ({captioner.encoder_fingerprint[:12]})")


def _another_encoder(layer: Layer, tried: str) -> InputError:
    name, encoder = layer.metadata["model"]["name"], layer.metadata["encoder"]
    return InputError(
        layer.path,
        f"was made with another model, {name} ({encoder[:12]}), not {tried}; "
        "name that model with --model, or map the scenes again",
    )


def write_hits(
    layer: Layer,
    hits: Sequence[Hit],
    path: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    keep_sources: bool = False,
) -> None:
    """Write hits as a layer with a `score` column, which can be searched in its turn.

    Args:
        layer: The layer that was searched. All its columns are copied.
        hits: What `search` found in it.
        path: The file to write, in any format of `crsr map`.
        overwrite: Replace that file if it exists, unless it is `layer` itself.
        keep_sources: Leave `source` as it is, not as a path from the new file's folder. This is
            for a file that will be sent elsewhere.

    Raises:
        UsageError: `path` is taken, or its format cannot hold the layer.
    """
    path, rows = Path(path), np.array([hit.row for hit in hits], np.int64)
    declared = [c for c in declared_columns(layer.metadata) if c.name != SCORE.name]
    metadata = {name: layer.metadata[name] for name in ("model", "encoder", "arrays", "settings")}
    metadata["columns"] = [column._asdict() for column in (*declared, SCORE)]
    table = layer.tiles.take(rows)
    table = table.select([name for name in table.column_names if name != SCORE.name])
    scores = pa.array([hit.score for hit in hits], pa.float64())
    table = table.add_column(len(declared), SCORE.name, scores)
    names = {source for source in _sources(table) if source}
    # A tile names one file of its mosaic, and is drawn from them all.
    mosaics = sorted({files for name, files in mosaics_of(layer.metadata).items() if name in names})
    scenes = {source: layer.resolve(source) for source in names.union(*mosaics)}
    if scenes and not keep_sources:
        moved = {source: relative_source(scene, path.parent) for source, scene in scenes.items()}
        sources = pa.array([source and moved[source] for source in _sources(table)], pa.string())
        table = table.set_column(table.column_names.index("source"), "source", sources)
        metadata |= folder_record(moved.values(), path.parent)
        # Copied, and never made afresh: the layer that was searched may be a stranger's.
        metadata |= {SEALS: layer.metadata[SEALS]} if SEALS in layer.metadata else {}
        metadata |= mosaic_record([moved[file] for file in files] for files in mosaics)
    table = layer.embeddings[rows].appended_to(table)
    table = with_arrays(table, {name: layer.array(name)[rows] for name in layer.array_notes})
    inputs = [layer.path, *input_files(scenes.values(), [])]
    write_layer(path, table, layer.crs, metadata, overwrite=overwrite, inputs=inputs)


def _sources(table: pa.Table) -> list[str | None]:
    return list(table["source"].to_pylist()) if "source" in table.column_names else []
