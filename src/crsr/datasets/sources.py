"""Whatever a user names as a dataset or as predictions, as one table."""

import hashlib
import os
import re
from pathlib import Path
from typing import Any, TypeAlias

from crsr.datasets.dataset import split_named
from crsr.datasets.fields import Wanted
from crsr.datasets.frames import read_parquet, read_samples
from crsr.datasets.table import Table
from crsr.datasets.text_files import read_text_table
from crsr.errors import InputError

# The libraries that make frames and samples are not installed with crsr, so their types are Any.
Source: TypeAlias = str | os.PathLike[str] | Any
"""A file, a folder, a DataFrame, or samples."""

# The first of these kinds that a folder holds is read. The hub's layouts go two folders deep.
_LAYOUTS = (
    [f"{'*/' * n}metadata.{kind}" for n in range(3) for kind in ("csv", "jsonl", "parquet")],
    [f"{'*/' * n}*.parquet" for n in range(3)],
    ["*.csv"],
)
_SHARD = re.compile(r"-\d+-of-\d+.*")


def read_table(source: Source, wanted: Wanted) -> Table:
    """Raises `InputError`, or `UsageError` for an object that is no table."""
    if not isinstance(source, str | os.PathLike):
        return read_samples(source, wanted)
    path = Path(source)
    return _read_folder(path, wanted) if path.is_dir() else _read_file(path, wanted)


def _read_file(path: Path, wanted: Wanted) -> Table:
    return (read_parquet if path.suffix.lower() == ".parquet" else read_text_table)(path, wanted)


def _read_folder(folder: Path, wanted: Wanted) -> Table:
    layouts = (_files(folder, patterns) for patterns in _LAYOUTS)
    if not (files := next(filter(None, layouts), None)):
        cause = "a folder with no metadata.csv, metadata.jsonl, Parquet or CSV files"
        raise InputError(folder, f"{cause}; name the caption file")
    tables = [_read_file(folder / file, wanted) for file in files]
    for table in tables:
        # Predictions or notes that lie beside a dataset must not become part of it.
        if table.lines or (table.records and {*table.names} != {*tables[0].names}):
            cause = f"its columns are not those of {files[0]}; name one caption file"
            raise InputError(table.path, cause)
    records = [
        record._replace(
            place=f"{file.as_posix()}, {record.place}",
            split=record.split or _split_of(file),
            folder=file.parent.as_posix() if file.stem == "metadata" else "",
        )
        for file, table in zip(files, tables, strict=True)
        for record in table.records
    ]
    digest = hashlib.sha256("".join(table.checksum for table in tables).encode())
    return Table(folder, digest.hexdigest(), records)


def _files(folder: Path, patterns: list[str]) -> list[Path]:
    found = {path.relative_to(folder) for pattern in patterns for path in folder.glob(pattern)}
    return sorted(path for path in found if not any(part[0] == "." for part in path.parts))


def _split_of(file: Path) -> str:
    """From `train/metadata.csv`, `data/test-00000-of-00002.parquet` or `val.csv`."""
    names = (*file.parent.parts, _SHARD.sub("", file.stem))
    return next(filter(None, map(split_named, names)), "")
