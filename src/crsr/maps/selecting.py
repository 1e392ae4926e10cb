"""Which tiles of a grid meet an area, at a cost that follows the area and not the grid."""

from collections.abc import Iterator, Sequence

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS

from crsr.imagery.grids import TileGrid
from crsr.maps.aoi import Area
from crsr.maps.geometry import LON_LAT, Shapes, is_on_earth

_TESTED_AT_ONCE = 16_384
_TILES_IN_A_LEAF = 8  # across
_LARGEST_MOVABLE_M = 500_000  # A larger block may not survive reprojection, so it is just split.
_MOST_BLOCKS = 300_000
_ZONE_DEGREES = 6


class TooManyTiles(Exception):
    pass


def tile_shapes(grid: TileGrid, indices: NDArray[np.int64]) -> Shapes:
    """Polygons, whose rings start at the top left of their pictures; or a camera's point."""
    corners = grid.corners(indices)
    shapes: Shapes = (
        shapely.points(corners[:, 0]) if grid.placement.is_point else shapely.polygons(corners)
    )
    return shapes


def select_tiles(
    grid: TileGrid, crs: CRS | None, areas: Sequence[Area], most: int
) -> NDArray[np.int64]:
    """In rising order, the tiles that meet all the areas. Raises TooManyTiles beyond `most`."""
    if not areas or not len(grid):
        if len(grid) > most:
            raise TooManyTiles
        return np.arange(len(grid), dtype=np.int64)
    chosen, count = [np.zeros(0, np.int64)], 0
    for indices in _candidates(grid, crs, areas, most):
        shapes = tile_shapes(grid, indices)
        if grid.placement.is_point:
            shapes = shapely.buffer(shapes, 0.01, cap_style="square")
        chosen.append(indices[_meet_all(areas, shapes, crs)])
        if (count := count + len(chosen[-1])) > most:
            raise TooManyTiles
    return np.sort(np.concatenate(chosen))


def split_by_zone(area: Area) -> list[Area]:
    """The area in degrees, in pieces that one UTM grid each can cover."""
    shapes = area.in_degrees()
    west, _, east, _ = shapely.total_bounds(shapes)
    pieces = [shapes]
    if east - west > _ZONE_DEGREES:
        edges = range(-180, 180, _ZONE_DEGREES)
        zones = (shapely.box(edge, -90, edge + _ZONE_DEGREES, 90) for edge in edges)
        pieces = [shapely.intersection(shapes, zone) for zone in zones]
        # A polygon that only borders a zone leaves a line in it.
        pieces = [
            piece[shapely.get_dimensions(piece) == shapely.get_dimensions(shapes)]
            for piece in pieces
        ]
    pieces = [shapely.get_parts(piece[~shapely.is_empty(piece)]) for piece in pieces]
    return [Area(area.name, shapely.STRtree(piece), LON_LAT) for piece in pieces if len(piece)]


def _meet_all(areas: Sequence[Area], shapes: Shapes, crs: CRS | None) -> NDArray[np.bool_]:
    met = np.ones(len(shapes), bool)
    for area in areas:
        if met.any():
            met[met] = area.meets(shapes[met], crs)
    return met


def _candidates(
    grid: TileGrid, crs: CRS | None, areas: Sequence[Area], most: int
) -> Iterator[NDArray[np.int64]]:
    """Square blocks of tiles are quartered, and those that are clear of an area dropped."""
    if len(grid) <= _TESTED_AT_ONCE // 16:
        yield np.arange(len(grid), dtype=np.int64)
        return
    side = 1 << (max(grid.rows, grid.columns) - 1).bit_length()
    blocks = np.zeros((1, 2), np.int64)  # the row and column of each one's first tile
    tile_metres = _tile_metres(grid, crs)
    while side > _TILES_IN_A_LEAF:
        side //= 2
        blocks = _spread(grid, blocks, side, 2)
        if side * tile_metres <= _LARGEST_MOVABLE_M:
            last = np.minimum(blocks + side, (grid.rows, grid.columns)) - 1
            outlines = shapely.polygons(
                grid.corners(blocks @ (grid.columns, 1), last @ (grid.columns, 1))
            )
            # In another CRS its edges bow, but by less than this margin.
            outlines = shapely.buffer(outlines, shapely.length(outlines) / 100, join_style="mitre")
            blocks = blocks[_meet_all(areas, outlines, crs)]
            # Each tile lies within the margin of at most four blocks.
            if len(blocks) > min(4 * most, _MOST_BLOCKS):
                raise TooManyTiles
    for some in np.array_split(blocks, len(blocks) * side**2 // _TESTED_AT_ONCE + 1):
        yield _spread(grid, some, 1, side) @ (grid.columns, 1)


def _spread(grid: TileGrid, starts: NDArray[np.int64], step: int, count: int) -> NDArray[np.int64]:
    """`count` x `count` positions from each start, `step` apart, that are inside the grid."""
    offsets = step * np.indices((count, count)).reshape(2, -1).T
    positions = (starts[:, None] + offsets).reshape(-1, 2)
    return np.asarray(positions[(positions < (grid.rows, grid.columns)).all(axis=1)])


def _tile_metres(grid: TileGrid, crs: CRS | None) -> float:
    middle = grid.window(grid.rows // 2 * grid.columns + grid.columns // 2)
    unit = grid.placement.pixel_size_m(*middle[:2]) if is_on_earth(crs) else None
    return max(unit[0] * middle.width, unit[1] * middle.height) if unit else 0
