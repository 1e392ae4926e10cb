"""Parquet files, DataFrames and samples in memory as tables. No library of theirs is imported."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from crsr.datasets.dataset import split_named
from crsr.datasets.fields import Wanted
from crsr.datasets.pixels import StoredImage, stored
from crsr.datasets.table import Record, Table
from crsr.errors import InputError, UsageError
from crsr.files import checksum
from crsr.imagery.tensors import is_array

_BATCH_ROWS = 64  # A row may hold a whole image.


def read_parquet(path: Path, wanted: Wanted) -> Table:
    """Raises `InputError`."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            rows = (row for batch in file.iter_batches(_BATCH_ROWS) for row in batch.to_pylist())
            return Table(path, checksum(path), list(_records(rows, wanted)))
    except (OSError, pa.ArrowException) as error:
        raise InputError(path, f"cannot be read as Parquet: {error}") from error
    except ValueError as error:
        raise InputError(path, str(error)) from error


def read_samples(source: Any, wanted: Wanted) -> Table:
    """A DataFrame, a sequence of dictionaries, or a dictionary of those by split."""
    path = Path(f"<{type(source).__name__}>")
    is_grouped = isinstance(source, Mapping)
    if is_grouped and not all(isinstance(key, str) and split_named(key) for key in source):
        raise UsageError("a dictionary of samples needs the keys train, val or test")
    try:
        records = [
            record._replace(split=split, place=f"{split} {record.place}".strip())
            for split, group in (source.items() if is_grouped else [("", source)])
            for record in _records(_rows(group), wanted)
        ]
    except ValueError as error:
        raise InputError(path, str(error)) from error
    return Table(path, _content_checksum(records), records)


def _rows(source: Any) -> Iterable[Any]:
    rows: Iterable[Any]
    if hasattr(source, "iloc"):  # pandas, where the images' names may be the index
        index = source.index.name
        frame = source.reset_index() if index and index not in source.columns else source
        rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    elif hasattr(source, "to_dicts"):  # Polars
        rows = source.to_dicts()
    elif hasattr(source, "to_pylist"):  # Arrow
        rows = source.to_pylist()
    elif isinstance(source, Iterable):
        rows = source
    elif hasattr(source, "__len__") and hasattr(source, "__getitem__"):  # PyTorch and torchgeo
        rows = (source[number] for number in range(len(source)))
    else:
        raise UsageError(f"expected a file, a DataFrame or samples, got {type(source).__name__}")
    return rows


def _records(rows: Iterable[Any], wanted: Wanted) -> Iterator[Record]:
    for number, row in enumerate(rows, 1):
        place = f"row {number}"
        if not isinstance(row, Mapping):
            raise ValueError(f"{place}: expected a dictionary with an image and a caption")
        values = {
            str(name): _plain(stored(value, place) if wanted.is_image(str(name)) else value)
            for name, value in row.items()
        }
        yield Record(place, values)


def _plain(value: Any) -> Any:
    """Python's own types. Masks and other pixels that are not the image are let go."""
    if is_array(value):
        return value.tolist() if value.ndim < 2 else None
    if isinstance(value, bytes) or (isinstance(value, dict) and "bytes" in value):
        return None
    return list(value) if type(value) is tuple else value


def _content_checksum(records: Iterable[Record]) -> str:
    """Equal for equal samples, in any process and with any cache folder."""
    digest = hashlib.sha256()
    for record in records:
        for name, value in record.values.items():
            if isinstance(value, StoredImage):
                value = value.path.name
            if isinstance(value, str | int | float | list | Path):
                digest.update(ascii((record.split, name, str(value))).encode())
    return digest.hexdigest()
