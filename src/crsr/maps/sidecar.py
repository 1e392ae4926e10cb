"""The `.crsr` file beside a layer, which holds its tiles' embeddings and arrays, and its metadata.

It is a file of its own because GeoPandas and QGIS rewrite a layer from its rows alone. A tile's id
is a hash of its pixels and the model, so any such file that has the id has the right values.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crsr.errors import InputError
from crsr.maps.embeddings import STORED
from crsr.maps.schema import METADATA_KEY, parse_metadata

SUFFIX = ".crsr"


def sidecar_of(layer: Path) -> Path:
    return layer.with_name(layer.name + SUFFIX)


def write_sidecar(path: Path, tables: Iterator[pa.Table], metadata: dict[str, Any]) -> None:
    def stored(table: pa.Table) -> pa.Table:
        names = ["tile_id", *(name for name in table.column_names if name.startswith(STORED))]
        plain = [name.removeprefix(STORED) for name in names]
        return table.select(names).rename_columns(plain).combine_chunks()

    tables = map(stored, tables)
    first = next(tables)
    schema = first.schema.with_metadata({METADATA_KEY: json.dumps(metadata)})
    with path.open("wb") as file, pa.ipc.new_file(file, schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


class Sidecar:
    """A `.crsr` file, of which only the metadata and the tile ids are in memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._reading(), pa.OSFile(str(path)) as file:
            self.schema: pa.Schema = pa.ipc.open_file(file).schema
            self.metadata = parse_metadata(self.schema.metadata[METADATA_KEY.encode()], path)
            self.tile_ids = pa.chunked_array(self._batches("tile_id"), pa.string())

    def locate(self, tile_ids: pa.ChunkedArray) -> NDArray[np.int32]:
        """Each id's row in this file, or -1."""
        if tile_ids.equals(self.tile_ids):  # As in any layer that nobody has edited.
            return np.arange(len(tile_ids), dtype=np.int32)
        rows: NDArray[np.int32] = pc.index_in(tile_ids, self.tile_ids).fill_null(-1).to_numpy()
        return rows

    def blank(self, column: str, rows: int) -> NDArray[Any]:
        """Zeros in the shape and type of so many rows of a column."""
        with self._reading():
            kind = self.schema.field(column).type
        values = pa.array([], getattr(kind, "value_type", kind)).to_numpy()
        return np.zeros((rows, kind.list_size) if kind.num_fields else rows, values.dtype)

    def copy_rows(self, column: str, rows: NDArray[np.int32], into: NDArray[Any]) -> None:
        """Set `into[i]` to this file's row `rows[i]`, wherever that is not -1."""
        order = np.argsort(rows, kind="stable")
        in_order, start = rows[order], 0
        with self._reading():
            for batch in self._batches(column):
                values = (batch.flatten() if into.ndim > 1 else batch).to_numpy()
                values = values.reshape(len(batch), *into.shape[1:])
                first, last = np.searchsorted(in_order, [start, start + len(batch)])
                into[order[first:last]] = values[in_order[first:last] - start]
                start += len(batch)

    def _batches(self, column: str) -> Iterator[pa.Array]:
        """One column, for which no other is read from the disk."""
        only = pa.ipc.IpcReadOptions(included_fields=[self.schema.names.index(column)])
        with pa.OSFile(str(self.path)) as file:
            reader = pa.ipc.open_file(file, options=only)
            for number in range(reader.num_record_batches):
                # Copied out, or a column would hold on to a buffer the size of its whole batch.
                yield pa.concat_arrays([reader.get_batch(number)[0]])

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, KeyError, TypeError, ValueError) as error:
            raise InputError(self.path, f"cannot be read as embeddings ({error})") from error


class Share(NamedTuple):
    """The part of a layer whose values are in one file."""

    sidecar: Sidecar
    rows: NDArray[np.int32]
    """Each tile's row in that file, or -1."""


def find_shares(layer: Path, tile_ids: pa.ChunkedArray, encoder: str | None = None) -> list[Share]:
    """Where a layer's tiles are stored. Only files of one encoder count: the first that has any."""
    missing, shares = np.ones(len(tile_ids), bool), list[Share]()
    for sidecar in _sidecars_near(layer):
        rows = np.where(missing, sidecar.locate(tile_ids), -1)
        if (missing.any() and (rows < 0).all()) or encoder not in (
            None,
            sidecar.metadata["encoder"],
        ):
            continue
        encoder = sidecar.metadata["encoder"]
        shares.append(Share(sidecar, rows))
        missing &= rows < 0
        if not missing.any():
            break
    if not shares:
        raise InputError(
            layer,
            f"the embeddings of its tiles are in no {SUFFIX} file beside it; put "
            f"{sidecar_of(layer).name}, which `crsr map` wrote with it, in the same folder",
        )
    return shares


def found_in(shares: Sequence[Share]) -> NDArray[np.bool_]:
    found: NDArray[np.bool_] = np.any([share.rows >= 0 for share in shares], axis=0)
    return found


def gather(shares: Sequence[Share], column: str) -> NDArray[Any]:
    """One stored column, in the layer's order."""
    values = shares[0].sidecar.blank(column, len(shares[0].rows))
    for sidecar, rows in shares:
        sidecar.copy_rows(column, rows, values)
    return values


def _sidecars_near(layer: Path) -> Iterator[Sidecar]:
    """The layer's own file, then its neighbours': it may have been renamed, converted or merged."""
    own = sidecar_of(layer)
    if own.exists():
        yield Sidecar(own)
    for path in sorted(set(layer.parent.glob(f"*{SUFFIX}")) - {own}):
        with suppress(InputError):  # Another layer's trouble.
            yield Sidecar(path)
