"""CSV and TSV as records, as people save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from crsr.datasets.fields import IMAGE_NAME, Wanted
from crsr.datasets.table import Record

_DELIMITERS = ",;\t|"
_TITLE_ROWS = 50
_FORMULA_GUARD = re.compile(r"^'(?=[=+\-@])")


class Header(NamedTuple):
    delimiter: str
    names: list[str]
    lines: int
    """How many lines come before the first record."""


def find_header(text: str, wanted: Wanted) -> Header | None:
    """The row that names the columns, which may be under a title."""
    top = [line[:4096] for line in islice(io.StringIO(text, newline=None), _TITLE_ROWS)]
    rows = [
        Header(mark, _trimmed(next(csv.reader([line], delimiter=mark, skipinitialspace=True))), n)
        for n, line in enumerate(top, 1)
        for mark in _DELIMITERS
    ]
    for row in rows:
        if wanted.is_header(row.names):
            return row
    first = next((row.lines for row in rows if row.names), 0)
    for row in rows:
        if row.lines == first and len(row.names) == 2 and IMAGE_NAME.fullmatch(row.names[0]):
            return Header(row.delimiter, ["image", "caption"], 0)
    # With only its images' column recognised, an error can still list the others.
    return next((r for r in rows if r.names[1:] and any(map(wanted.is_image, r.names))), None)


def read_csv(text: str, header: Header) -> Iterator[Record]:
    """Raises a `ValueError` that names the line."""
    # The title is cut off unparsed, since its quotes need not pair up.
    lines = islice(io.StringIO(text, newline=None), header.lines, None)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    names, line = _distinct(header.names), header.lines + 1
    try:
        for cells in reader:
            cells = [_FORMULA_GUARD.sub("", cell) for cell in _trimmed(cells)]
            if len(cells) > len(names):
                raise ValueError(
                    f"line {line}: {len(cells)} cells under {len(names)} columns; "
                    f"put quotes around a caption that contains {header.delimiter!r}"
                )
            if cells and cells != header.names:
                cells += [""] * (len(names) - len(cells))
                yield Record(f"line {line}", dict(zip(names, cells, strict=True)))
            line = header.lines + reader.line_num + 1
    except csv.Error as error:
        cause = f"line {line}: a quote is unclosed or misplaced, or the file is cut off ({error})"
        raise ValueError(cause) from error


def _distinct(names: list[str]) -> list[str]:
    """A repeated name is numbered, as pandas does it: `caption`, `caption.1`."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        distinct.append(f"{name}.{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return distinct


def _trimmed(cells: list[str]) -> list[str]:
    """Without padding, or the empty cells that spreadsheets leave at the end of a row."""
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells
