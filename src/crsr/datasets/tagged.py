"""A table of tagged images, as `tiles/guide.md` describes them, as a dataset."""

import difflib
import logging
import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from crsr.datasets.dataset import Dataset, Entry, Window
from crsr.datasets.fields import Columns, Wanted, plain
from crsr.datasets.locating import locate_images
from crsr.datasets.reading import Folder, captioned_images, dataset_name, stated_splits
from crsr.datasets.rows import Row, read_rows
from crsr.datasets.sources import Source, read_table
from crsr.datasets.table import Table
from crsr.errors import InputError
from crsr.text.naming import TAGS
from crsr.text.tile_labels import Labels

log = logging.getLogger(__name__)

_TAG_COLUMNS = ("main", "other", "unsure")
# Any punctuation parts tags, so a list that pandas printed into a cell is read too.
_TAG = re.compile(r"\w+")


def read_references(
    source: Source, *, images: Folder | None = None, columns: Columns | None = None
) -> Dataset:
    """Tagged images if the table has a `main` column, and otherwise captioned ones.

    The arguments and errors are those of `read_dataset`. Naming a `caption` column asks for the
    captions of a table that has both.
    """
    wanted = Wanted(columns)
    table = read_table(source, wanted)
    if "main" in map(plain, table.names) and "caption" not in wanted.named:
        return _tagged_images(table, wanted, images)
    return captioned_images(table, wanted, images, seed=0)


def tile_name(row: Row, path: Path) -> str:
    """`source/path`, and then `#x,y,side` if the row has a window."""
    window = _window(row, path)
    return _in_source(row) + ("#{},{},{}".format(*window) if window else "")


def _tagged_images(table: Table, wanted: Wanted, images: Folder | None) -> Dataset:
    path, rows = table.path, dict[str, Row]()
    everything = read_rows(table, wanted.choose(table, captions=False))
    for row in everything:
        if row.text("main").lower() not in ("", "skip"):
            name = tile_name(row, path)
            if rows.setdefault(name, row) is not row:
                raise InputError(path, f"{row.place}: {name} is also at {rows[name].place}")
    if not rows:
        raise InputError(path, "no image in it has a main tag")
    if len(rows) < len(everything):
        log.warning("%s: left out %d row(s) with no main tag", path, len(everything) - len(rows))

    tags = {name: [_tags(row, kind, path) for kind in _TAG_COLUMNS] for name, row in rows.items()}
    known = frozenset(tag for groups in tags.values() for group in groups for tag in group)
    splits = stated_splits(path, {name: [row] for name, row in rows.items()}, list(rows))
    entries = tuple(
        Entry(
            id=name,
            filename=name,
            path=row.stored or file,
            split=splits.get(name, "test"),
            captions=(),
            labels=Labels(tags[name][0], tags[name][1], tags[name][2], known),
            window=_window(row, path),
        )
        for (name, row), file in zip(
            rows.items(), _locate(list(rows.values()), path, images), strict=True
        )
    )
    return Dataset(dataset_name(path), path, table.checksum, entries, has_splits=bool(splits))


def _in_source(row: Row) -> str:
    return posixpath.join(row.text("source"), row.image)


def _locate(rows: Sequence[Row], path: Path, images: Folder | None) -> list[Path]:
    """A `source` is the folder that a name is in, unless it only says who made the image."""
    paths = locate_images([_in_source(row) for row in rows], path, images)
    if any(row.text("source") for row in rows) and not any(map(Path.is_file, paths)):
        return locate_images([row.image for row in rows], path, images)
    return paths


def _tags(row: Row, column: str, path: Path) -> frozenset[str]:
    tags = frozenset(_TAG.findall(row.text(column).lower()))
    # A misspelt tag would make the thing itself count as absent.
    for tag in sorted(tags.difference(TAGS)):
        likely = "".join(f"; is it {t!r}?" for t in difflib.get_close_matches(tag, TAGS, 1))
        raise InputError(path, f"{row.place}: {tag[:60]!r} is not a tag of the guide{likely}")
    return tags


def _window(row: Row, path: Path) -> Window | None:
    if not row.text("side"):  # `x` and `y` alone may be a place on the ground
        return None
    with suppress(ValueError):
        numbers = [float(row.text(name)) for name in Window._fields]
        if all(number.is_integer() and number >= 0 for number in numbers) and numbers[-1]:
            return Window(*map(int, numbers))
    raise InputError(path, f"{row.place}: x, y and side must be whole numbers of pixels")
