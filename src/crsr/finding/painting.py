"""From values in a sheet's tiles to the patches of ground where they are above zero."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
import rasterio.features
import shapely
from numpy.typing import NDArray

from crsr.finding.arrays import Ints, components, ranges
from crsr.finding.measures import Floats
from crsr.finding.sheets import Sheet, Spans
from crsr.maps.geometry import Shapes

Values: TypeAlias = NDArray[np.float32]

_BLOCK_CELLS = 1_000_000  # painted at once, so that the work stays in the processor's cache


@dataclass(frozen=True)
class Field:
    """A grid of values over each tile. The thing is where their mean is above zero."""

    candidates: NDArray[np.bool_]
    """For each tile of the layer, whether any of its values may be above zero."""
    values: Callable[[Ints], Values]
    """From rows of candidates to [rows, side, side], from the top left of each picture."""
    elsewhere: float
    """The value all over any other tile."""
    side: int = 1
    steps: int = 1
    """How many times finer than that grid the outlines are drawn, by interpolation."""


class _Axis:
    """The cells along one axis of a sheet, and how its tiles' values add up in them."""

    def __init__(self, spans: Spans, side: int, steps: int) -> None:
        cuts = np.linspace(spans.starts, spans.ends, side * steps + 1).round(6)
        self.edges: Floats = np.unique(cuts)
        self.middles = (self.edges[:-1] + self.edges[1:]) / 2
        span, cell = ranges(*np.searchsorted(self.edges, cuts[[0, -1]]))
        along = (self.middles[cell] - spans.starts[span]) / (spans.ends - spans.starts)[span]
        place = (along * side - 0.5).clip(0, side - 1).round(3)
        before, beyond = np.divmod(place, 1)
        first = span * side + before.astype(np.intp)
        weights = np.r_[1 - beyond, beyond].astype(np.float32)
        terms = np.flatnonzero(weights)
        terms = terms[np.argsort(np.tile(cell, 2)[terms], kind="stable")]
        self.cells, self.sources = np.tile(cell, 2)[terms], np.r_[first, first + 1][terms]
        self.weights = weights[terms]
        self.turns = np.arange(len(terms)) - np.searchsorted(self.cells, self.cells)

    def __len__(self) -> int:
        return len(self.middles)

    def terms_of(self, cells: range) -> slice:
        return slice(*np.searchsorted(self.cells, [cells.start, cells.stop]))

    def spread(self, values: Values, cells: range, first_source: int = 0) -> Values:
        """[sources, n] to [cells, n]: a sparse matrix product, one term of each cell at a time."""
        terms = self.terms_of(cells)
        result = np.zeros((len(cells), values.shape[1]), np.float32)
        for turn in range(self.turns[terms].max() + 1):
            some = terms.start + np.flatnonzero(self.turns[terms] == turn)
            part = values[self.sources[some] - first_source]
            part *= self.weights[some, None]
            if len(some) == len(cells):
                result += part
            else:
                result[self.cells[some] - cells.start] += part
        return result


@dataclass(frozen=True, eq=False)
class Patches:
    """Connected ground in a sheet, held as runs of cells. Polygons are traced only on request."""

    sheet: Sheet
    down: Floats
    across: Floats
    """With `down`, the cells' edges."""
    rows: Ints
    starts: Ints
    stops: Ints
    labels: Ints
    """With the three before it, for each run: its row, its columns, and its patch from 0."""

    @classmethod
    def paint(cls, sheet: Sheet, field: Field) -> Self:
        down, across = (_Axis(s, field.side, field.steps) for s in (sheet.down, sheet.across))
        width, height = len(across) + 1, max(1, _BLOCK_CELLS // len(across))
        found = [np.zeros(0, np.intp)]
        for top in range(0, len(down), height):
            cells = range(top, min(top + height, len(down)))
            if (mask := _paint_rows(sheet, field, down, across, cells)) is not None:
                flips = np.diff(mask, axis=1, prepend=False, append=False)
                found.append(np.flatnonzero(flips) + top * width)
        starts, stops = np.concatenate(found).reshape(-1, 2).T
        # Runs join those of the row below even by a corner, or a slanting runway would fall apart.
        firsts = np.searchsorted(stops, starts + width)
        labels = components(
            len(starts), *ranges(firsts, np.searchsorted(starts, stops + width + 1))
        )
        rows, columns = np.divmod(starts, width)
        return cls(sheet, down.edges, across.edges, rows, columns, columns + stops - starts, labels)

    def __len__(self) -> int:
        return int(self.labels.max(initial=-1)) + 1

    def measure(self) -> tuple[Floats, Floats]:
        """Each patch's area and [n, 2] centroid, in the layer's CRS."""
        left, top, right, bottom = self._run_boxes()
        areas = (right - left) * (bottom - top)
        totals = np.bincount(self.labels, areas).astype(np.float64)
        u, v = (
            np.bincount(self.labels, areas * x / 2) / totals for x in (left + right, top + bottom)
        )
        return totals * self.sheet.unit_area, self.sheet.to_world(u, v)

    def largest(self, values: Values) -> Values:
        """For each patch, the largest of the layer's `values` among the tiles that it lies on."""
        tiles = self.sheet.tiles
        grid = np.append(np.where(tiles >= 0, values[tiles], 0), np.float32(0))
        of_runs = np.maximum.reduceat(grid, np.c_[self._places()].ravel())[::2]
        result = np.zeros(len(self), np.float32)
        np.maximum.at(result, self.labels, of_runs)
        return result

    def tiles(self) -> tuple[Ints, Ints]:
        """Pairs, with repeats, of a patch and the row in the layer of a tile that it lies on."""
        runs, places = ranges(*self._places())
        rows = self.sheet.tiles.ravel()[places]
        return self.labels[runs][rows >= 0], rows[rows >= 0]

    def envelopes(self) -> Shapes:
        """A rectangle of the sheet around each patch."""
        limits = np.full((4, len(self)), np.inf)
        for limit, edges, sign in zip(limits, self._run_boxes(), (1, 1, -1, -1), strict=True):
            np.minimum.at(limit, self.labels, sign * edges)
            limit *= sign
        shapes: Shapes = shapely.polygons(self.sheet.boxes(*limits))
        return shapes

    def trace(self, wanted: Ints) -> Shapes:
        """The polygons of some patches, each named once."""
        numbers = np.zeros(len(self), np.int32)
        numbers[wanted] = np.arange(len(wanted)) + 1
        runs = np.flatnonzero(numbers[self.labels])
        rows, starts, stops = self.rows[runs], self.starts[runs], self.stops[runs]
        # Rows and columns at which nothing changes are left out, so a sparse sheet is quick.
        down, across = np.union1d(rows, rows + 1), np.union1d(starts, stops)
        row = np.searchsorted(down, rows)
        picture = np.zeros((len(down), len(across)), np.int32)
        picture[row, np.searchsorted(across, starts)] = numbers[self.labels[runs]]
        picture[row, np.searchsorted(across, stops)] = -numbers[self.labels[runs]]
        picture.cumsum(axis=1, out=picture)
        parts: list[list[shapely.Polygon]] = [[] for _ in wanted]
        for shape, number in rasterio.features.shapes(picture, picture > 0):
            shell, *holes = map(shapely.linearrings, shape["coordinates"])
            parts[int(number) - 1].append(shapely.polygons(shell, holes or None))
        shapes = np.array([p[0] if len(p) == 1 else shapely.MultiPolygon(p) for p in parts], object)

        def to_world(points: Floats) -> Floats:
            x, y = points.astype(np.intp).T
            return self.sheet.to_world(self.across[across[x]], self.down[down[y]])

        traced: Shapes = shapely.transform(shapes, to_world)
        return traced

    def _places(self) -> tuple[Ints, Ints]:
        """For each run, the range of the sheet's flattened tiles whose middles are nearest."""
        sheet = self.sheet
        row = sheet.down.nearest((self.down[:-1] + self.down[1:]) / 2) * sheet.tiles.shape[1]
        column = sheet.across.nearest((self.across[:-1] + self.across[1:]) / 2)
        return row[self.rows] + column[self.starts], row[self.rows] + column[self.stops - 1] + 1

    def _run_boxes(self) -> tuple[Floats, Floats, Floats, Floats]:
        left, right = self.across[self.starts], self.across[self.stops]
        return left, self.down[self.rows], right, self.down[self.rows + 1]


def _paint_rows(
    sheet: Sheet, field: Field, down: _Axis, across: _Axis, cells: range
) -> NDArray[np.bool_] | None:
    """Where the field is above zero in some rows of cells; None if they meet no candidate."""
    spans = down.sources[down.terms_of(cells)] // field.side
    tiles = sheet.tiles[spans.min() : spans.max() + 1].T if len(spans) else sheet.tiles[:0]
    column, row = np.nonzero((tiles >= 0) & field.candidates[tiles])
    if not len(row):
        return None
    mosaic = np.empty((len(tiles), field.side, tiles.shape[1] * field.side), np.float32)
    mosaic[:] = np.where(tiles >= 0, field.elsewhere, 0).repeat(field.side, axis=1)[:, None]
    by_tile = mosaic.reshape(len(tiles), field.side, -1, field.side)
    by_tile[column, :, row] = field.values(tiles[column, row]).transpose(0, 2, 1)
    wide = across.spread(mosaic.reshape(-1, mosaic.shape[2]), range(len(across)))
    return down.spread(np.ascontiguousarray(wide.T), cells, spans.min() * field.side) > 0
