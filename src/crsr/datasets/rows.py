"""A table's records as rows: an image, its captions and its split."""

import posixpath
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from crsr.datasets.fields import CAPTION, Fields, plain
from crsr.datasets.pixels import StoredImage
from crsr.datasets.table import Record, Table, as_text
from crsr.errors import InputError

MAX_CAPTION_CHARACTERS = 5000

_CONTROL = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f\ud800-\udfff]")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_PRINTED_LIST = re.compile(rf"\[\s*(?:(?:{_QUOTED})[,\s]*)+\]")


@dataclass(frozen=True)
class Row:
    """One record of a caption or prediction file."""

    place: str
    """Where it is, for messages: `line 7`, `record 3`."""
    image: str
    """The image's file name, with forward slashes; or its id, if the record has only that."""
    id: str
    """The record's image id, or an empty string."""
    captions: tuple[str, ...]
    """In order, with empty ones kept as empty strings."""
    split: str
    """As written, or an empty string."""
    stored: Path | None
    """Where the image is kept, if the table holds its pixels."""
    record: Record = field(repr=False)

    def text(self, column: str) -> str:
        """The value under a name such as `side`, in any letter case; a list joined by spaces."""
        for name, value in self.record.values.items():
            if plain(name) == column:
                return " ".join(map(as_text, value)) if isinstance(value, list) else as_text(value)
        return ""


def read_rows(table: Table, fields: Fields) -> list[Row]:
    """Every record that names an image, in order. Raises an `InputError` that names the place."""
    return [row for row in _rows(table, fields) if row.image]


def _rows(table: Table, fields: Fields) -> Iterator[Row]:
    for record in table.records:
        try:
            yield _row(record, fields)
        except (ValueError, RecursionError) as error:
            raise InputError(table.path, f"{record.place}: {error}") from error


def _row(record: Record, fields: Fields) -> Row:
    values = record.values
    image_id, split = _first(values, fields.id), _first(values, fields.split) or record.split
    image = _file_name(values, fields)
    held = next((v for n in fields.file if isinstance(v := values.get(n), StoredImage)), None)
    image = image or (held and held.name) or image_id or _first(values, fields.last_resort)
    if held and not image:
        image = posixpath.join(split, held.path.name)
    image = image and posixpath.normpath(posixpath.join(record.folder, image.replace("\\", "/")))
    captions = tuple(_captions([values[name] for name in fields.captions if name in values]))
    if any(captions) and not image:
        raise ValueError("a caption has no image; name the image on every row")
    return Row(record.place, image, image_id, captions, split, held and held.path, record)


def _first(values: dict[str, Any], names: Iterable[str]) -> str:
    for name in names:
        if text := as_text(values.get(name)):
            if _CONTROL.search(text):
                raise ValueError(f"the {name} {text[:80]!r} contains a control character")
            return text
    return ""


def _file_name(values: dict[str, Any], fields: Fields) -> str:
    name, path = (_first(values, names).replace("\\", "/") for names in (fields.file, fields.path))
    # Beside a file name, a path is either the whole path or just the folder.
    return path if posixpath.splitext(path)[1] or not name else posixpath.join(path, name)


def _captions(value: Any) -> list[str]:
    if value is None or value != value:  # pandas writes NaN for an empty cell
        return [""]
    if isinstance(value, list):
        return [caption for part in value for caption in _captions(part)]
    if isinstance(value, dict):
        # The benchmarks' corrections were made in `tokens`; `raw` often keeps the typo.
        if isinstance(tokens := value.get("tokens"), list) and tokens:
            return _captions(" ".join(map(str, tokens)))
        if name := next((name for name in CAPTION if name in value), None):
            return _captions(value[name])
        if tokens == []:
            return [""]
    if not isinstance(value, str):
        raise ValueError(f"a caption must be text, not {str(value)[:80]}")
    if _PRINTED_LIST.fullmatch(value):  # a list of captions that pandas wrote into one cell
        return _captions([re.sub(r"\\(['\"])", r"\1", s[1:-1]) for s in re.findall(_QUOTED, value)])
    if len(value) > MAX_CAPTION_CHARACTERS:
        raise ValueError(
            f"a caption has {len(value)} characters; the limit is {MAX_CAPTION_CHARACTERS}"
        )
    caption = " ".join(unicodedata.normalize("NFC", _CONTROL.sub(" ", value)).split())
    return [caption if any(map(str.isalnum, caption)) else ""]
