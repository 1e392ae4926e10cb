"""Several rasters read as one: a file for each band, or files that lie side by side."""

import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import shapely
from rasterio import Affine

from crsr.errors import InputError
from crsr.imagery.placement import Placement
from crsr.imagery.raster import Raster
from crsr.imagery.samples import Lattice, Sample, Window
from crsr.imagery.sources import Part
from crsr.parallel import ordered_map

_OPEN_FILES = 64


def bounds_of(raster: Raster) -> tuple[float, float, float, float]:
    """West, south, east and north, of a raster that is not rotated."""
    corners = raster.placement.to_world([(0, raster.height), (raster.width, 0)])
    west, south, east, north = corners.ravel().tolist()
    return west, south, east, north


class BandStack(Raster):
    """On the pixels of the finest band."""

    def __init__(self, name: str, rasters: Sequence[Raster], numbers: Sequence[int]) -> None:
        self._rasters, self.bands = rasters, tuple(numbers)
        finest = max(rasters, key=lambda raster: raster.width)
        self.width, self.height, self.placement = finest.width, finest.height, finest.placement
        self.overviews, self.date = finest.overviews, finest.date
        self.is_in_strips, self.is_remote = finest.is_in_strips, finest.is_remote
        self.calibration = tuple(raster.calibration[0] for raster in rasters)
        for raster in rasters:
            corners = raster.placement.to_world([(0, 0), (raster.width, raster.height)])
            found = self.placement.to_pixels(corners, raster.placement.crs, near=(0, 0))
            slack = 1.5 * self.width / raster.width
            if np.abs(found - [(0, 0), (self.width, self.height)]).max() > slack:
                raise InputError(name, "its band files do not cover the same ground")

    def read(self, lattice: Lattice) -> Sample:
        read = partial(_laid_on, lattice, self.window)
        # Each band's server is waited for at the same time.
        bands = list(
            ordered_map(read, self._rasters, 3) if self.is_remote else map(read, self._rasters)
        )
        # Deep shadow may be 0, the usual nodata, in one band alone.
        declared = np.logical_and.reduce([b.declared | (b.values[0] == 0) for b in bands])
        declared &= np.logical_or.reduce([band.declared for band in bands])
        return Sample(lattice, np.concatenate([band.values for band in bands]), declared, None)

    def close(self) -> None:
        for raster in self._rasters:
            raster.close()


class Mosaic(Raster):
    """On the pixels of the first file. Where files overlap, the first that has ground shows."""

    def __init__(self, parts: Sequence[Part], open_part: Callable[[Part], Raster]) -> None:
        self._parts, self._open_part = parts, open_part
        self._open: OrderedDict[int, Raster] = OrderedDict()
        self._faults: dict[int, InputError] = {}
        self._lock = threading.RLock()
        first = self._raster(0)
        if first.layout is None:
            raise InputError(parts[0].location, "it cannot be part of a mosaic")
        self.bands, self.calibration, self.date = first.bands, first.calibration, first.date
        self.overviews = first.overviews
        self._dtype, self._has_alpha = first.layout.dtype, first.layout.has_alpha
        bounds = np.array([p.bounds or bounds_of(self._raster(n)) for n, p in enumerate(parts)])
        across, down = first.placement.transform.a, first.placement.transform.e
        west, north = bounds[:, 0].min(), bounds[:, 3].max()
        self.placement = Placement(Affine(across, 0, west, 0, down, north), first.placement.crs)
        # Left, top, right and bottom. Whole pixels close the hairline gaps that rounding leaves.
        boxes = (bounds[:, [0, 3, 2, 1]] - (west, north, west, north)) / (
            across,
            down,
            across,
            down,
        )
        self._boxes = boxes.round().astype(np.int64)
        self._index = shapely.STRtree(shapely.box(*self._boxes.T))
        self.width, self.height = self._boxes[:, 2:].max(axis=0).tolist()

    def take_faults(self) -> Mapping[int, InputError]:
        faults, self._faults = self._faults, {}
        return faults

    def part_at(self, column: float, row: float) -> int:
        return int(self._index.query_nearest(shapely.Point(column, row)).min())

    def read(self, lattice: Lattice) -> Sample:
        values = np.zeros((len(self.bands), *lattice.shape), self._dtype)
        declared, is_settled = np.zeros((2, *lattice.shape), bool)
        alpha = np.zeros(lattice.shape, self._dtype) if self._has_alpha else None
        rows, columns = lattice.centres()
        reach = shapely.box(columns[0], rows[0], columns[-1] + 1, rows[-1] + 1)
        for number in sorted(self._index.query(reach).tolist()):
            left, top, right, bottom = self._boxes[number].tolist()
            down = slice(*np.searchsorted(rows, [top, bottom]).tolist())
            along = slice(*np.searchsorted(columns, [left, right]).tolist())
            cells = replace(lattice, rows=lattice.rows[down], columns=lattice.columns[along])
            if is_settled[down, along].all():
                continue
            try:
                with self._lock:
                    place = Window(left, top, right - left, bottom - top)
                    piece = _laid_on(cells, place, self._raster(number))
            except InputError as error:  # One bad file does not cost the rest of the survey.
                self._faults.setdefault(number, error)
                continue
            taken = piece.declared & ~is_settled[down, along]
            np.copyto(values[:, down, along], piece.values, where=taken, casting="unsafe")
            declared[down, along] |= taken
            # A file's black or white corner, or its clear one, gives way to a neighbour's ground.
            is_ground = piece.values.any(axis=0) & ~(piece.values == 255).all(axis=0)
            if alpha is not None and piece.alpha is not None:
                np.copyto(alpha[down, along], piece.alpha, where=taken, casting="unsafe")
                is_ground &= piece.alpha > 0
            is_settled[down, along] |= taken & is_ground
        return Sample(lattice, values, declared, alpha)

    def close(self) -> None:
        with self._lock:
            while self._open:
                self._open.popitem()[1].close()

    def _raster(self, number: int) -> Raster:
        if number not in self._open:
            if len(self._open) >= _OPEN_FILES:
                self._open.popitem(last=False)[1].close()
            self._open[number] = self._open_part(self._parts[number])
        self._open.move_to_end(number)
        return self._open[number]


def _laid_on(lattice: Lattice, place: Window, raster: Raster) -> Sample:
    """A sample of a larger grid, from a raster that is stretched over `place` in that grid."""
    if place == raster.window:
        return raster.read(lattice)
    rows, columns = lattice.centres()
    scale = raster.width / place.width
    rows = ((rows - place.row_off + 0.5) * raster.height / place.height).astype(np.int64)
    columns = ((columns - place.col_off + 0.5) * scale).astype(np.int64)
    span = Window(columns[0], rows[0], columns[-1] + 1 - columns[0], rows[-1] + 1 - rows[0])
    sample = raster.sample(span, max(1, math.floor(lattice.step * scale + 0.1)))
    return sample.picked(lattice, rows, columns)
