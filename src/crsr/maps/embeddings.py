"""Tiles' vectors and arrays, and the columns in which they travel to the `.crsr` file."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

STORED = "crsr:"
"""Starts the name of each column that goes to the `.crsr` file and not into the layer, where a
user may well have a `scale` of their own."""
ARRAY = "array:"


@dataclass(frozen=True)
class Embeddings:
    """Unit vectors in a quarter of the space: row i is `codes[i] * scales[i]`."""

    codes: NDArray[np.int8]
    scales: NDArray[np.float32]

    @classmethod
    def quantise(cls, vectors: NDArray[np.float32]) -> Self:
        codes = np.rint(vectors * (127 / np.abs(vectors).max(axis=1, keepdims=True)))
        return cls(codes.astype(np.int8), (1 / np.linalg.norm(codes, axis=1)).astype(np.float32))

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.codes[rows], self.scales[rows])

    def similarity(self, vector: NDArray[np.float32]) -> NDArray[np.float32]:
        """Each row's cosine with a unit vector."""
        # einsum widens the codes a few at a time; `@` would first copy them all to float32.
        products: NDArray[np.float32] = np.einsum("nd,d->n", self.codes, vector.astype(np.float32))
        return products * self.scales

    def appended_to(self, table: pa.Table) -> pa.Table:
        """`table`, with these as columns that `write_layer` will store."""
        table = table.append_column(f"{STORED}embedding", _fixed_lists(self.codes))
        return table.append_column(f"{STORED}scale", [self.scales])


def with_arrays(table: pa.Table, arrays: Mapping[str, NDArray[np.uint8]]) -> pa.Table:
    """`table`, with each [rows, length] array as a column that `write_layer` will store."""
    for name, values in arrays.items():
        table = table.append_column(f"{STORED}{ARRAY}{name}", _fixed_lists(values))
    return table


def without_stored(table: pa.Table) -> pa.Table:
    return table.select([name for name in table.column_names if not name.startswith(STORED)])


def _fixed_lists(rows: NDArray[Any]) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])
