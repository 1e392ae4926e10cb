"""What a layer holds: its columns, its metadata and its format version."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from crsr.columns import LIST_SEPARATOR, Column
from crsr.errors import InputError

FORMAT_VERSION = 2
METADATA_KEY = "crsr"

TILE_ID = Column("tile_id", "text", "A hash of the tile's pixels, place, file name and model")
TILE_COLUMNS = (
    Column("source", "text", "The scene's path from the layer's folder, or its URL"),
    Column("date", "date", "The day on which the scene was taken, if it is known"),
    Column("valid_fraction", "number", "The share of the tile that is ground"),
    Column("resolution_m", "number", "The scene's pixel size in true metres, if it is known"),
)
"""What is known of a tile without a model. `maps/captioning.py` gives their values."""
SCORE = Column("score", "number", "The cosine of query and tile: a rank, not a probability")

ARROW_TYPES = {
    "text": pa.string(),
    "number": pa.float64(),
    "integer": pa.int64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
}


def tile_columns(model_columns: Iterable[Column]) -> tuple[Column, ...]:
    """All the columns of a layer whose model gives `model_columns`."""
    return (TILE_ID, *model_columns, *TILE_COLUMNS)


def arrow_schema(columns: Iterable[Column]) -> pa.Schema:
    """The schema of features with these columns, and WKB in `geometry`."""
    fields = [(column.name, ARROW_TYPES[column.kind]) for column in columns]
    return pa.schema([*fields, ("geometry", pa.binary())])


def split_list(text: str | None) -> list[str]:
    """The items in a column such as `concepts`."""
    return text.split(LIST_SEPARATOR) if text else []


def layer_metadata(
    *,
    model: str,
    fingerprint: str,
    encoder: str,
    columns: Sequence[Column],
    array_notes: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """A layer's record of how it was made.

    `model`, `fingerprint`, `encoder` and `array_notes` are a captioner's name, fingerprint, encoder
    fingerprint and array notes. `columns` are all of the layer's, and `settings` any JSON values.
    """
    return {
        "model": {"name": model, "fingerprint": fingerprint},
        "encoder": encoder,
        "columns": [column._asdict() for column in columns],
        "arrays": dict(array_notes or {}),
        "settings": dict(settings or {}),
    }


def declared_columns(metadata: Mapping[str, Any]) -> list[Column]:
    return [Column(c["name"], c["kind"], c["description"]) for c in metadata["columns"]]


def parse_metadata(text: str | bytes, path: Path) -> dict[str, Any]:
    """A layer's record of how it was made, in today's format version."""
    try:
        metadata: dict[str, Any] = json.loads(text)
        if metadata["format_version"] > FORMAT_VERSION:
            raise InputError(
                path,
                f"is in layer format {metadata['format_version']}, and this release of crsr reads "
                f"formats up to {FORMAT_VERSION}; upgrade crsr",
            )
        if metadata["format_version"] == 1:
            metadata = _from_version_1(metadata)
        arrow_schema(declared_columns(metadata))
        if not (isinstance(metadata["encoder"], str) and isinstance(metadata["arrays"], dict)):
            raise TypeError
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(path, "its crsr metadata is damaged") from error
    return metadata


def _from_version_1(metadata: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had eight fixed columns and no arrays, and knew its encoder only by its model."""
    described = (
        Column("caption", "text", "One sentence about the tile"),
        Column("confidence", "number", "The chance that the caption is right"),
        Column("concepts", "text", "The things that the caption names"),
        Column("in_domain", "boolean", "Whether the model can describe the tile"),
    )
    own = [c for c in TILE_COLUMNS if c.name in ("source", "valid_fraction", "resolution_m")]
    return metadata | {
        "format_version": 2,
        "encoder": metadata["model"]["fingerprint"],
        "columns": [column._asdict() for column in (TILE_ID, *described, *own)],
        "arrays": {},
    }
