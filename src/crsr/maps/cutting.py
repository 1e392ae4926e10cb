"""Which grid a scene gets, which of its tiles are mapped, and whether those are too many."""

import datetime
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS

from crsr.errors import UsageError
from crsr.imagery.grids import TileGrid
from crsr.imagery.scene import Scene
from crsr.imagery.sources import Source
from crsr.imagery.tiling import COARSEST_RESOLUTION_M
from crsr.imagery.urls import is_service
from crsr.imagery.zooms import at_best_zoom, count_requests, requests_per_tile
from crsr.maps.aoi import Area
from crsr.maps.selecting import TooManyTiles, select_tiles, split_by_zone
from crsr.maps.settings import MapSettings

MAX_TILES = 10_000_000
"""In one scene."""

_PLACES_TRIED = 4
_METRES_IN_A_DEGREE = 111_000
_parse_crs = cache(CRS.from_wkt)


@dataclass(frozen=True, eq=False)
class Cut:
    """A scene and a grid over it."""

    source: Source
    grid: TileGrid
    crs: CRS | None
    """The grid's."""
    scene_crs: CRS | None
    date: datetime.date | None
    is_remote: bool
    indices: NDArray[np.int64] | None
    """Its tiles, where the area of interest has already decided them."""


class Cutter:
    def __init__(
        self, settings: MapSettings, area_for: Callable[[CRS | None], Area] | None
    ) -> None:
        """`area_for` gives the area of interest, if there is one, for scenes in a CRS."""
        self._settings, self._area_for = settings, area_for
        self._requests = 0

    def cut(self, source: Source, scene: Scene) -> list[Cut]:
        """One cut; or for a scene that spans a continent, one for each zone of the area."""
        is_online = scene.raster.is_service and scene.raster.is_remote
        is_fine = scene.raster.is_service or (scene.resolution_m or 0) <= COARSEST_RESOLUTION_M
        area = (
            self._area_for(_crs_of(scene))
            if self._area_for and (scene.is_vast or is_online)
            else None
        )
        if not (scene.is_vast and is_fine):
            return [self._cut(source, scene, area if is_online else None, is_piece=False)]
        if area is None:
            if is_online:
                raise UsageError(f"{source.name} is a map service; say where to map, with --aoi")
            return [self._cut(source, scene, None, is_piece=False)]
        cuts = []
        for piece in split_by_zone(area):
            if is_service(source.address):
                zoomed = Source.of_file(
                    at_best_zoom(source.address, _places(piece), self._settings.size)
                )
                with Scene.open(zoomed, bands=self._settings.bands) as service:
                    cuts.append(self._cut(zoomed, service, piece, is_piece=True))
            else:
                cuts.append(self._cut(source, scene, piece, is_piece=True))
        return cuts

    def select(self, cut: Cut, area: Area | None) -> NDArray[np.int64]:
        """The tiles that meet the area. The grid is the same with or without one."""
        if cut.indices is not None:
            return cut.indices
        areas = [area] if area else []
        if cut.source.kind == "mosaic":  # A survey along a road fills little of its box.
            boxes = shapely.box(*np.array([part.bounds for part in cut.source.parts]).T)
            areas.append(Area("", shapely.STRtree(boxes), cut.scene_crs))
        try:
            return select_tiles(cut.grid, cut.crs, areas, MAX_TILES)
        except TooManyTiles:
            raise too_many_tiles(cut.source) from None

    def _cut(self, source: Source, scene: Scene, area: Area | None, *, is_piece: bool) -> Cut:
        size, overlap = self._settings.size, self._settings.overlap
        in_metres = size is None or size.unit == "m"
        kind = self._settings.grid or ("ground" if is_piece and in_metres else "scene")
        if kind == "scene" or scene.placement.is_point:
            grid = TileGrid.of(scene, size, overlap)
        else:
            around = outline_of(area) if area and is_piece else None
            grid = TileGrid.on_ground([scene], size, overlap, around=around)
        crs, indices = _parse_crs(grid.crs) if grid.crs else None, None
        if scene.raster.is_service and scene.raster.is_remote:
            indices = self._within_requests(source, scene, grid, crs, area)
        elif is_piece:
            try:
                indices = _select_quickly(grid, crs, area, MAX_TILES)
            except TooManyTiles:
                raise too_many_tiles(source) from None
        return Cut(source, grid, crs, _crs_of(scene), scene.date, scene.raster.is_remote, indices)

    def _within_requests(
        self, source: Source, scene: Scene, grid: TileGrid, crs: CRS | None, area: Area | None
    ) -> NDArray[np.int64]:
        limit = self._settings.max_requests
        refusal = UsageError(
            f"{source.name}: that would take more than {limit:,} requests; give a smaller --aoi "
            "or larger tiles, or raise --max-requests if the service's terms allow it"
        )
        try:
            # Generous, since only the count below is exact.
            most = min(MAX_TILES, math.ceil(2 * limit / requests_per_tile(scene, grid)))
            indices = _select_quickly(grid, crs, area, most)
        except TooManyTiles:
            raise refusal from None
        self._requests += count_requests(scene, grid, indices)
        if self._requests > limit:
            raise refusal
        return indices


def _crs_of(scene: Scene) -> CRS | None:
    return _parse_crs(scene.placement.crs) if scene.placement.crs else None


def _select_quickly(
    grid: TileGrid, crs: CRS | None, area: Area | None, most: int
) -> NDArray[np.int64]:
    """An area's size alone can show that it holds too many tiles."""
    unit = grid.placement.pixel_size_m(*grid.window(len(grid) // 2)[:2])
    if area and unit and crs and crs.is_projected:
        shapes = area.in_degrees()
        furthest = np.abs(shapely.bounds(shapes)[:, 1::2]).max(axis=1).clip(0, 80)
        largest = (
            shapely.area(shapes) * np.cos(np.radians(furthest))
        ).max() * _METRES_IN_A_DEGREE**2
        if (
            min(len(grid), largest / (math.prod(unit) * grid.across.stride * grid.down.stride))
            > most
        ):
            raise TooManyTiles
    return select_tiles(grid, crs, [area] if area else [], most)


def too_many_tiles(source: Source) -> UsageError:
    return UsageError(
        f"{source.name}: that is more than {MAX_TILES:,} tiles; map a part, with --aoi"
    )


def _places(piece: Area) -> NDArray[np.float64]:
    """A few longitudes and latitudes in an area, the first at its middle."""
    shapes = piece.shapes.geometries
    inside = shapely.get_coordinates(
        shapely.point_on_surface(shapes[np.argsort(-shapely.area(shapes))])
    )
    corners = (shapely.get_coordinates(shapes[0]) + inside[0]) / 2
    return np.vstack([inside[:_PLACES_TRIED], corners[:: 1 + len(corners) // (_PLACES_TRIED + 2)]])[
        : _PLACES_TRIED + 1
    ]


def outline_of(piece: Area) -> NDArray[np.float64]:
    west, south, east, north = shapely.total_bounds(piece.shapes.geometries)
    margin = 1e-6  # for a point on the edge between two squares
    knots = np.linspace((west - margin, south - margin), (east + margin, north + margin), 17).T
    return np.dstack(np.meshgrid(knots[0], knots[1].clip(-90, 90))).reshape(-1, 2)
