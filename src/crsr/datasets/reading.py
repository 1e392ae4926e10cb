"""A table of captions as a dataset: rows gathered by image, split, and tied to image files."""

import hashlib
import logging
import os
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path

from crsr.datasets.dataset import Dataset, Entry, Split, split_named
from crsr.datasets.fields import Columns, Wanted
from crsr.datasets.locating import locate_images
from crsr.datasets.rows import Row, read_rows
from crsr.datasets.sources import Source, read_table
from crsr.datasets.table import Table
from crsr.errors import InputError, UsageError
from crsr.text.scripts import check_spaced

log = logging.getLogger(__name__)

Folder = str | os.PathLike[str]


def read_dataset(
    path: Source, *, images: Folder | None = None, seed: int = 0, columns: Columns | None = None
) -> Dataset:
    """Read captioned images. Missing images are not an error.

    Args:
        path: A caption file (CSV, JSON, JSON Lines or Parquet), a Hugging Face dataset's folder,
            a DataFrame, or samples: dictionaries whose image is a file name, bytes, a PIL image,
            an array or a tensor.
        images: The folder of the images. By default they are looked for beside the file.
        seed: Draws the splits if the file names none. Training uses the default.
        columns: Names for the `image`, `caption` and `split` columns, where the usual ones do not
            fit: `{"caption": "caption (en)"}`. A `split` of "" says that there is none.

    Raises:
        InputError: The file cannot be read, or could be read in two ways.
        UsageError: `path` is no kind of table, or `columns` has an unknown key.
    """
    wanted = Wanted(columns)
    return captioned_images(read_table(path, wanted), wanted, images, seed)


def read_datasets(
    sources: Source | Sequence[Source],
    *,
    images: Sequence[Folder] = (),
    columns: Columns | None = None,
) -> list[Dataset]:
    """Read one source or a list, with no image folder, one for all, or one for each.

    A `Dataset` among them is taken as it is.
    """
    is_list = isinstance(sources, list | tuple) and not any(map(_is_sample, sources[:1]))
    listed = list(sources) if is_list and isinstance(sources, Sequence) else [sources]
    if len(images) not in (0, 1, len(listed)):
        raise UsageError(
            f"{len(images)} image folders for {len(listed)} dataset(s): give one, or one for each"
        )
    return [
        each if isinstance(each, Dataset) else read_dataset(each, images=folder, columns=columns)
        for each, folder in zip(listed, cycle(images or [None]))
    ]


def captioned_images(table: Table, wanted: Wanted, images: Folder | None, seed: int) -> Dataset:
    path, rows = table.path, _by_image(read_rows(table, wanted.choose(table)))
    written = {name: [text for row in own for text in row.captions] for name, own in rows.items()}
    captioned = [name for name in rows if any(written[name])]
    if not captioned:
        raise InputError(path, "no image in it has a caption")
    check_spaced([text for texts in written.values() for text in texts], path)

    stated = stated_splits(path, rows, captioned)
    splits = stated or _seeded_splits(captioned, seed)
    ids = {name: own[0].id or name for name, own in rows.items()}
    if len(set(ids.values())) < len(ids):
        ids = {name: name for name in rows}
    loose = [name for name, own in rows.items() if not own[0].stored]
    paths = dict(zip(loose, locate_images(loose, path, images), strict=True))
    entries = [
        Entry(
            ids[name],
            name,
            own[0].stored or paths[name],
            splits.get(name, "train"),
            tuple(filter(None, written[name])),
        )
        for name, own in rows.items()
    ]
    uncaptioned = tuple(entry for entry in entries if not entry.captions)
    if uncaptioned:
        message = "%s: left out %d image(s) with no caption, such as %s"
        log.warning(message, path, len(uncaptioned), uncaptioned[0].filename)
    return Dataset(
        name=dataset_name(path),
        path=path,
        checksum=table.checksum,
        entries=tuple(entry for entry in entries if entry.captions),
        uncaptioned=uncaptioned,
        empty_captions=tuple(name for name in rows for text in written[name] if not text),
        has_splits=bool(stated),
    )


def dataset_name(path: Path) -> str:
    return path.absolute().stem.removeprefix("dataset_").strip("<>")


def _is_sample(value: object) -> bool:
    return isinstance(value, Mapping) and not all(split_named(str(key)) for key in value)


def _by_image(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """Pictures that a table holds under one name, as `0.jpg` in each split, are kept apart."""
    namesakes: dict[str, set[tuple[Path, str]]] = {}
    for row in rows:
        if row.stored:
            namesakes.setdefault(row.image, set()).add((row.stored, row.split))
    gathered: dict[str, list[Row]] = {}
    for row in rows:
        name = row.image
        if row.stored and len(namesakes[name]) > 1:
            name = "/".join(filter(None, (row.split, row.stored.stem[:8], name)))
        gathered.setdefault(name, []).append(row)
    return gathered


def stated_splits(
    path: Path, rows: Mapping[str, Sequence[Row]], captioned: Sequence[str]
) -> dict[str, Split]:
    splits: dict[str, Split] = {}
    for name, row in ((name, row) for name, own in rows.items() for row in own if row.split):
        split = split_named(row.split)
        if split is None:
            raise InputError(path, f"{row.place}: split {row.split!r} is not train, val or test")
        if splits.setdefault(name, split) != split:
            cause = f"{row.place}: {name} is in both {splits[name]} and {split}"
            raise InputError(path, cause)
    if splits and (bare := next((name for name in captioned if name not in splits), None)):
        raise InputError(path, f"{rows[bare][0].place}: {bare} has no split, though others have")
    return splits


def _seeded_splits(filenames: Sequence[str], seed: int) -> dict[str, Split]:
    """A tenth each for test and val. Ordering by a hash makes the order of rows irrelevant."""
    order = sorted(filenames, key=lambda name: hashlib.sha256(f"{seed}:{name}".encode()).digest())
    held = max(1, len(order) // 10) if len(order) >= 5 else 0
    return {
        name: "test" if rank < held else "val" if rank < 2 * held else "train"
        for rank, name in enumerate(order)
    }
