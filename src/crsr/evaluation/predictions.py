"""A system's captions: exactly one for each image that is scored."""

import json
import logging
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from crsr.datasets.dataset import SPLITS, Dataset, Entry
from crsr.datasets.fields import IMAGE_NAME, Wanted
from crsr.datasets.rows import read_rows
from crsr.datasets.sources import Source, read_table
from crsr.datasets.tagged import tile_name
from crsr.errors import InputError
from crsr.evaluation.matching import match_names
from crsr.files import atomic_path
from crsr.records import Caption

log = logging.getLogger(__name__)

Predictions: TypeAlias = Mapping[str, str] | Iterable[Caption] | Iterable[str] | Source
"""Captions by image path, file name or id; a captioner's records; captions in the order of the
dataset's images; or a file or a DataFrame."""

# A file name, or a first field that a tab ends.
_NAMES_AN_IMAGE = re.compile(rf"{IMAGE_NAME.pattern}\b|.*\t", re.IGNORECASE)


def source_of(predictions: Predictions, otherwise: str = "<predictions>") -> str:
    return os.fspath(predictions) if isinstance(predictions, str | os.PathLike) else otherwise


def read_predictions(
    predictions: Predictions,
    dataset: Dataset,
    entries: Sequence[Entry],
    source: str,
    wanted: Wanted | None = None,
) -> list[str]:
    """The captions, in the order of `entries`. Raises one `InputError` for all that is amiss."""
    pairs = _pairs(predictions, dataset, entries, wanted or Wanted(role="prediction"), source)
    known = [*dataset.entries, *dataset.uncaptioned]
    captions: dict[str, list[str]] = {entry.filename: [] for entry in entries}
    ambiguous, unknown, elsewhere = [], [], []
    matches = match_names([name for name, _ in pairs], known, entries)
    for (name, caption), found in zip(pairs, matches, strict=True):
        if not found:
            unknown.append(name)
        elif found[0].filename not in captions:
            # An image with neither references nor tags cannot be scored in any split.
            if found[0].captions or found[0].labels:
                elsewhere.append((name, found[0].split))
        elif len(found) > 1:
            ambiguous.append(f"{name} ({found[0].filename} or {found[1].filename})")
        else:
            captions[found[0].filename].append(caption)

    problems = {
        "missing": [name for name, own in captions.items() if not own],
        "duplicate": [name for name, own in captions.items() if len(own) > 1],
        "ambiguous": ambiguous,
        f"extra, not in {dataset.path.name}": unknown,
    }
    for split in SPLITS:
        names = [name for name, own in elsewhere if own == split]
        problems[f"extra, from the {split} split (see --split)"] = names
    lines = [
        f"  {len(names)} {kind}: {some_of(names)}" for kind, names in problems.items() if names
    ]
    if lines:
        heading = f"expected one prediction for each of {len(entries)} images"
        raise InputError(source, "\n".join([heading, *lines]))
    if empty := [name for name, [caption] in captions.items() if not caption.strip()]:
        log.warning(
            "%s: %d empty caption(s), scored as such: %s", source, len(empty), some_of(empty)
        )
    return [caption for [caption] in captions.values()]


def write_predictions(path: Path, entries: Sequence[Entry], captions: Sequence[str]) -> None:
    """Compact JSON Lines, with images named as the dataset names them."""
    with atomic_path(path) as staged, staged.open("w", encoding="utf-8", newline="\n") as file:
        for entry, caption in zip(entries, captions, strict=True):
            record = {"image": entry.filename, "caption": caption}
            print(json.dumps(record, ensure_ascii=False, separators=(",", ":")), file=file)


def some_of(names: Sequence[str], most: int = 10) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _pairs(
    predictions: Any,
    dataset: Dataset,
    entries: Sequence[Entry],
    wanted: Wanted,
    source: str,
) -> list[tuple[str, str]]:
    """Each caption, with the name that the system gives its image."""
    if _is_by_name(predictions):
        return [(str(name), caption) for name, caption in predictions.items()]
    if not isinstance(predictions, str | os.PathLike) and not hasattr(predictions, "columns"):
        predictions = items = list(predictions)
        if all(isinstance(item, Caption) for item in items):
            return [(record.image, record.caption) for record in items]
        if all(isinstance(item, str) for item in items):
            return _in_order(items, entries, source)
    table = read_table(predictions, wanted)
    if table.lines and table.path.suffix.lower() not in (".csv", ".tsv"):
        return _in_order(table.lines, entries, source)
    pairs = []
    for row in read_rows(table, wanted.choose(table)):
        if not row.captions:
            raise InputError(source, f"{row.place}: {row.image} has no 'caption'")
        name = tile_name(row, table.path) if dataset.is_tagged else row.image
        pairs += [(name, text) for text in list(filter(None, row.captions)) or [""]]
    return pairs


def _is_by_name(predictions: Any) -> bool:
    """Whether it is a dictionary, or a pandas Series with the images as its index."""
    is_series = hasattr(predictions, "iloc") and not hasattr(predictions, "columns")
    return predictions.index.dtype.kind == "O" if is_series else isinstance(predictions, Mapping)


def _in_order(lines: Sequence[str], entries: Sequence[Entry], source: str) -> list[tuple[str, str]]:
    """Captions with no names stand in the order of the dataset's own images."""
    lines = list(lines)
    while len(lines) > len(entries) and not lines[-1].strip():
        lines.pop()
    if len(lines) != len(entries):
        cause = f"{len(lines)} captions for {len(entries)} images (see --split)"
        raise InputError(
            source, f"{cause}. With no 'image' and 'caption' header, a line is a caption"
        )
    for number, line in enumerate(lines, 1):
        if _NAMES_AN_IMAGE.match(line.strip()):
            cause = f"line {number} holds more than a caption: {line[:80]!r}"
            raise InputError(source, f"{cause}. Save it as CSV, with the header image,caption")
    return [(entry.filename, line.strip()) for entry, line in zip(entries, lines, strict=True)]
