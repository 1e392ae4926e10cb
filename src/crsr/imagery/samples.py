"""A raster's raw numbers, read at every so-many pixels."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crsr.imagery.picture import Mask


class Window(NamedTuple):
    """A rectangle in a scene's pixels. It has the field names of rasterio's, which also serves."""

    col_off: float
    row_off: float
    width: float
    height: float


@dataclass(frozen=True)
class Lattice:
    """A block of cells, each `step` pixels square and counted from the scene's corner.

    Every read is snapped to these cells, so a tile's pixels do not depend on what was read with it.
    """

    rows: range
    columns: range
    step: int

    @classmethod
    def covering(cls, window: Window, step: int, width: int, height: int) -> "Lattice":
        def cells(start: float, length: float, limit: int) -> range:
            stop = min(math.ceil((start + length) / step), max(1, limit // step))
            return range(min(int(start // step), stop - 1), stop)

        rows = cells(window.row_off, window.height, height)
        return cls(rows, cells(window.col_off, window.width, width), step)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    def slices(self, rows: int) -> list["Lattice"]:
        """From top to bottom, with at most this many rows each."""
        starts = range(0, len(self.rows), rows)
        return [Lattice(self.rows[i : i + rows], self.columns, self.step) for i in starts]

    def pixel_ranges(self, width: int, height: int) -> tuple[tuple[int, int], tuple[int, int]]:
        """The scene's rows and columns, as (start, stop)."""
        return (
            (self.rows.start * self.step, min(self.rows.stop * self.step, height)),
            (self.columns.start * self.step, min(self.columns.stop * self.step, width)),
        )

    def cells_of(
        self, rows: NDArray[np.int64], columns: NDArray[np.int64]
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The nearest of its rows of cells to each of the scene's rows, and so for columns."""
        return (
            (rows // self.step - self.rows.start).clip(0, len(self.rows) - 1),
            (columns // self.step - self.columns.start).clip(0, len(self.columns) - 1),
        )

    def centres(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The scene's row for each row of cells, and its column for each column."""
        rows, columns = (np.arange(cells.start, cells.stop) for cells in (self.rows, self.columns))
        return rows * self.step + self.step // 2, columns * self.step + self.step // 2


@dataclass(frozen=True)
class Sample:
    lattice: Lattice
    values: NDArray[Any]
    """[1 or 3, rows, columns], in the file's own type."""
    declared: Mask
    """Valid according to the file's nodata value and mask."""
    alpha: NDArray[Any] | None
    """The band tagged as alpha, which may yet prove to be infrared."""

    @classmethod
    def stacked(cls, lattice: Lattice, parts: list["Sample"]) -> "Sample":
        """The samples of a lattice's slices, as one."""
        if len(parts) == 1:
            return parts[0]
        values = np.concatenate([part.values for part in parts], axis=1)
        alphas = [part.alpha for part in parts if part.alpha is not None]
        declared = np.concatenate([part.declared for part in parts])
        return cls(lattice, values, declared, np.concatenate(alphas) if alphas else None)

    def crop(self, part: Lattice) -> "Sample":
        top = part.rows.start - self.lattice.rows.start
        left = part.columns.start - self.lattice.columns.start
        cells = np.s_[..., top : top + len(part.rows), left : left + len(part.columns)]
        alpha = None if self.alpha is None else self.alpha[cells]
        return Sample(part, self.values[cells], self.declared[cells], alpha)

    def picked(
        self, lattice: Lattice, rows: NDArray[np.int64], columns: NDArray[np.int64]
    ) -> "Sample":
        """The cells that hold these of the raster's pixels, as a sample of another lattice."""
        down, along = self.lattice.cells_of(rows, columns)

        def pick(array: NDArray[Any]) -> NDArray[Any]:
            return array.take(down, axis=-2).take(along, axis=-1)

        alpha = None if self.alpha is None else pick(self.alpha)
        return Sample(lattice, pick(self.values), pick(self.declared), alpha)
