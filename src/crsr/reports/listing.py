"""Captions as lines of text, JSON Lines or CSV."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from crsr.files import atomic_path

if TYPE_CHECKING:
    from crsr.records import Caption

FORMATS = ("text", "jsonl", "csv")

_FORMAT_OF_SUFFIX = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".csv": "csv"}
_FORMULA_STARTS = ("=", "+", "-", "@")


class Listing:
    """Writes each caption to `file` as it comes, so that an interrupted run keeps its results.

    With `n_best`, that many of its likeliest candidates follow each.
    """

    def __init__(self, file: TextIO, format: str = "text", n_best: int = 0) -> None:
        self._file, self._n_best = file, n_best
        self._line: Callable[[Caption, int], str] = _LINES[format]
        self._needs_header = format == "csv"

    def write(self, caption: "Caption") -> None:
        if self._needs_header:
            self._file.write(",".join(["image", *_csv_row(caption, self._n_best)]) + "\n")
            self._needs_header = False
        self._file.write(self._line(caption, self._n_best))
        self._file.flush()


@contextmanager
def open_listing(path: Path) -> Iterator[TextIO]:
    """A file for text. A new one grows line by line; an old one goes only when the new is whole."""
    with ExitStack() as stack:
        if path.is_file():
            path = stack.enter_context(atomic_path(path.resolve()))
        path.parent.mkdir(parents=True, exist_ok=True)
        # A file's name may hold bytes that are no text in any encoding.
        with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            yield file


def format_of(path: Path | None) -> str:
    """The format that a file's name implies."""
    return _FORMAT_OF_SUFFIX.get(path.suffix.lower(), "text") if path else "text"


def marked(caption: str, in_domain: bool | None) -> str:
    """A caption for people to read, with a warning if it is not to be trusted."""
    return f"{caption} [out of domain]" if in_domain is False else caption


def printable(text: str) -> str:
    """Text that stays on its line and sends no command to a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _text_line(record: "Caption", n_best: int) -> str:
    caption = marked(f"{record.caption} ({record.confidence:.2f})", record.in_domain)
    others = (
        f"  {each.log_probability:7.2f}  {each.caption}" for each in record.candidates[:n_best]
    )
    return "".join(printable(line) + "\n" for line in (f"{record.image}: {caption}", *others))


def _json_line(record: "Caption", n_best: int) -> str:
    candidates = [each._asdict() for each in record.candidates[:n_best]]
    return json.dumps(record.to_dict() | ({"candidates": candidates} if n_best else {})) + "\n"


def _csv_line(record: "Caption", n_best: int) -> str:
    return csv_line([record.image, *_csv_row(record, n_best).values()])


def _csv_row(record: "Caption", n_best: int) -> dict[str, object]:
    row = record.to_row() | {"concepts": " ".join(record.concepts)}
    # A search may finish fewer captions than were asked for, and every row needs every column.
    ranked = zip_longest(range(1, n_best + 1), record.candidates[:n_best], fillvalue=(None, None))
    for rank, (caption, log_probability) in ranked:
        row |= {f"candidate_{rank}": caption, f"log_probability_{rank}": log_probability}
    return row


def csv_line(cells: Iterable[object]) -> str:
    """One row of CSV, in which no text can act as a formula."""
    line = io.StringIO()
    # All text is quoted, or a spreadsheet that splits at semicolons would find new cells in it.
    csv.writer(line, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerow(map(_inert, cells))
    return line.getvalue()


def _inert(cell: object) -> object:
    """An apostrophe makes a spreadsheet show a cell that it would otherwise run."""
    if isinstance(cell, bool):
        return "true" if cell else "false"
    return (
        f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS) else cell
    )


_LINES = {"text": _text_line, "jsonl": _json_line, "csv": _csv_line}
