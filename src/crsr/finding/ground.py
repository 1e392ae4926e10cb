"""How a layer's tiles lie on the ground: in rows, beside each other, and over each other."""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow.compute as pc
import shapely
from numpy.typing import NDArray
from pyproj import CRS

from crsr.finding.arrays import Ints
from crsr.finding.corners import picture_corners
from crsr.finding.measures import Floats, hectares, hectares_per_unit
from crsr.finding.sheets import TOLERANCE, Sheet, Spans, sheets_of
from crsr.maps.geometry import Shapes
from crsr.maps.layer import Layer


@dataclass(frozen=True, eq=False)
class Ground:
    """Every tile that has a shape is in one of `sheets`, or in `loose`."""

    crs: CRS | None
    sheets: list[Sheet]
    loose: Ints
    """The rows of tiles whose shape is not four-cornered."""
    loose_shapes: Shapes
    scenes: Ints
    """For each tile, the number of its scene. Later dates have lower numbers."""
    side: float
    """That of a usual tile, in the units of `crs`."""

    @classmethod
    def of(cls, layer: Layer) -> "Ground":
        """It is worked out once for each open layer."""
        if layer not in _KNOWN:
            _KNOWN[layer] = _survey(layer)
        return _KNOWN[layer]

    @property
    def gap(self) -> float:
        """Shapes of two sheets that lie nearer than this are taken to touch."""
        return 2 * TOLERANCE * self.side

    @cached_property
    def outlines(self) -> Shapes:
        """One for each sheet, and then the loose tiles' shapes."""
        return np.array([*(sheet.outline for sheet in self.sheets), *self.loose_shapes], object)

    @cached_property
    def outline_scenes(self) -> Ints:
        firsts = [sheet.tiles.max() for sheet in self.sheets]
        return self.scenes[np.array([*firsts, *self.loose], np.intp)]

    def touching(self, shapes: Shapes, scenes: Ints) -> tuple[Ints, Ints]:
        """The pairs of `shapes` that touch or overlap, each once with the earlier one first."""
        ones, others = shapely.STRtree(shapes).query(shapes, "dwithin", self.gap)
        keep = ones < others
        if self.crs is None:  # Each picture has pixel coordinates of its own.
            keep &= scenes[ones] == scenes[others]
        return ones[keep], others[keep]

    def tiles_near(self, shape: shapely.Geometry) -> Ints:
        """Rows that include those of all the tiles which meet a shape, and few others."""
        near = self._tree.query(shape, "dwithin", self.gap)
        rows = [self.loose[near[near >= len(self.sheets)] - len(self.sheets)]]
        rows += [self.sheets[number].tiles_near(shape) for number in near[near < len(self.sheets)]]
        return np.sort(np.concatenate(rows))

    @cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.outlines)

    def largest_beside(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        """For each tile, the largest of the values of the eight around it, or 0 if it has none."""
        result = np.zeros_like(values)
        for sheet in self.sheets:
            if sheet.tiles.size > 1:
                present = sheet.tiles >= 0
                grid = np.pad(np.where(present, values[sheet.tiles], 0), 1)
                sides = np.maximum(grid[:, :-2], grid[:, 2:])
                threes = np.maximum(sides, grid[:, 1:-1])
                around = np.maximum(np.maximum(threes[:-2], threes[2:]), sides[1:-1])
                result[sheet.tiles[present]] = around[present]
        return result

    def own_areas(self, counted: NDArray[np.bool_]) -> tuple[Floats, Floats]:
        """Each tile's part of the ground that the `counted` ones cover: in CRS units, and hectares.

        Overlapping tiles of a scene share their ground evenly. Where scenes overlap, it goes to the
        latest. So the parts add up to the whole, once.
        """
        areas, centres = np.zeros(len(counted)), np.zeros((len(counted), 2))
        for sheet in self.sheets:
            present = (sheet.tiles >= 0) & counted[sheet.tiles]
            row, column = np.nonzero(present)
            rows = sheet.tiles[present]
            areas[rows] = sheet.unit_area * _shared_out(sheet, present)[present]
            centres[rows] = sheet.to_world(sheet.across.middles[column], sheet.down.middles[row])
        in_hectares = np.zeros(len(counted))
        in_hectares[areas > 0] = areas[areas > 0] * hectares_per_unit(centres[areas > 0], self.crs)
        areas[self.loose] = shapely.area(self.loose_shapes) * counted[self.loose]
        in_hectares[self.loose] = np.where(
            counted[self.loose], hectares(self.loose_shapes, self.crs), 0
        )
        shown = self._not_under_others(counted)
        return areas * shown, in_hectares * shown

    def _not_under_others(self, counted: NDArray[np.bool_]) -> Floats:
        """The share of each tile that no counted tile of an earlier outline covers."""
        shown = np.ones(len(counted))
        uppers, lowers = self.touching(self.outlines, self.outline_scenes)
        shared = shapely.area(shapely.intersection(self.outlines[uppers], self.outlines[lowers]))
        overlap = shared > self.gap * self.side
        uppers, lowers = uppers[overlap], lowers[overlap]
        tiles = {n: self._tiles_of(n, counted) for n in np.union1d(uppers, lowers)}
        covered = {n: shapely.union_all(tiles[n][1]) for n in np.unique(uppers)}
        for lower in np.unique(lowers):
            rows, shapes = tiles[lower]
            above = shapely.union_all([covered[upper] for upper in uppers[lowers == lower]])
            shapely.prepare(above)
            is_hidden = shapely.covers(above, shapes)
            cut = ~is_hidden & shapely.intersects(above, shapes)
            left = shapely.area(shapely.difference(shapes[cut], above))
            shown[rows[is_hidden]], shown[rows[cut]] = 0, left / shapely.area(shapes[cut])
        return shown

    def _tiles_of(self, outline: int, counted: NDArray[np.bool_]) -> tuple[Ints, Shapes]:
        if outline >= len(self.sheets):
            one = np.array([outline - len(self.sheets)])
            one = one[counted[self.loose[one]]]
            return self.loose[one], self.loose_shapes[one]
        sheet = self.sheets[outline]
        row, column = np.nonzero((sheet.tiles >= 0) & counted[sheet.tiles])
        (left, right), (top, bottom) = sheet.across, sheet.down
        corners = sheet.boxes(left[column], top[row], right[column], bottom[row])
        return sheet.tiles[row, column], shapely.polygons(corners)


_KNOWN = WeakKeyDictionary[Layer, Ground]()


def _survey(layer: Layer) -> Ground:
    corners, scenes = picture_corners(layer), _scene_numbers(layer)
    is_whole = np.isfinite(corners.reshape(-1, 8).sum(axis=1))
    whole = np.flatnonzero(is_whole)
    whole = whole[np.argsort(scenes[whole], kind="stable")]
    groups = np.split(whole, np.flatnonzero(np.diff(scenes[whole])) + 1) if len(whole) else []
    sheets = [sheet for rows in groups for sheet in sheets_of(rows, corners[rows])]
    loose = np.flatnonzero(~is_whole)
    shapes = shapely.make_valid(layer.polygons(loose), method="structure")
    has_place = np.isfinite(shapely.bounds(shapes)).all(axis=1)
    side = float(np.sqrt(np.median([sheet.unit_area for sheet in sheets]))) if sheets else 0.0
    return Ground(layer.crs, sheets, loose[has_place], shapes[has_place], scenes, side)


def _scene_numbers(layer: Layer) -> Ints:
    sources = layer.column("source").cast("string").fill_null("").combine_chunks()
    numbers: Ints = pc.dictionary_encode(sources).indices.to_numpy()
    _, firsts = np.unique(numbers, return_index=True)
    dates = layer.column("date", "date").take(firsts)
    ranks: Ints = np.argsort(pc.array_sort_indices(dates, order="descending").to_numpy())
    return ranks[numbers]


def _shared_out(sheet: Sheet, present: NDArray[np.bool_]) -> Floats:
    """[rows, columns]: each tile's area, with what it has in common with others shared evenly."""
    (heights, tops, bottoms), (widths, lefts, rights) = _pieces(sheet.down), _pieces(sheet.across)
    # Summed-area tables: first of how many tiles lie on each piece, then of each one's share of it.
    steps = np.zeros((len(heights) + 1, len(widths) + 1))
    corners = [(tops, lefts, 1), (tops, rights, -1), (bottoms, lefts, -1), (bottoms, rights, 1)]
    for down, across, sign in corners:
        steps[np.ix_(down, across)] += sign * present
    depth = steps.cumsum(axis=0).cumsum(axis=1)[:-1, :-1]
    shares = np.outer(heights, widths) / np.maximum(depth, 1)
    sums = np.pad(shares.cumsum(axis=0).cumsum(axis=1), (1, 0))
    areas: Floats = np.sum([sign * sums[np.ix_(d, a)] for d, a, sign in corners], axis=0)
    return areas


def _pieces(spans: Spans) -> tuple[Floats, Ints, Ints]:
    """The lengths between all the spans' edges, and the edges at which each starts and ends."""
    edges = np.union1d(*spans)
    return np.diff(edges), np.searchsorted(edges, spans.starts), np.searchsorted(edges, spans.ends)
