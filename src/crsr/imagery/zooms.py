"""Which zoom of a map service suits a tile size, and how many requests some tiles will take."""

import math
import re
from collections.abc import Iterable, Sequence

from crsr.errors import InputError
from crsr.imagery.grids import DEFAULT_TILE_METRES, TileGrid, TileSize
from crsr.imagery.placement import LON_LAT, Points
from crsr.imagery.samples import Window
from crsr.imagery.scene import Scene
from crsr.imagery.services import FINEST_ZOOM, with_zoom, zoom_of
from crsr.imagery.tiling import PICTURE_SIDE, locate_tiles
from crsr.imagery.urls import service_kind, without_credentials

# Each zoom takes four times the requests of the last, which a few pixels more are not worth.
_ENOUGH_PIXELS = 0.85 * PICTURE_SIDE
_MEASURED_ZOOM = 12
_ZOOMS_TRIED = (0, -1, -2, -3, -4, -5, -6, 1, 2, 3)  # from the one that suits


def at_best_zoom(address: str, places: Points, size: TileSize | None) -> str:
    """A service's address with the zoom that suits `size`, or the nearest that it has at `places`.

    Those are longitudes and latitudes. Raises InputError if it has no tile at any of them.
    """
    kind, (asked, coarser_too, side) = service_kind(address), zoom_of(address)
    if kind == "WMTS":  # It lists its own zooms, and each read takes the one that fits.
        return address
    metres = size.value if size and size.unit == "m" else DEFAULT_TILE_METRES
    with Scene.open(with_zoom(address, _MEASURED_ZOOM, side=side)) as scene:
        pixel = scene.placement.pixel_size_m(*scene.to_pixels(places[0], LON_LAT))
    if pixel is None:
        raise InputError(without_credentials(address), "it does not reach the area")
    best = _MEASURED_ZOOM + math.ceil(math.log2(_ENOUGH_PIXELS * max(pixel) / metres))
    best = min(max(best, 0), asked if asked is not None else FINEST_ZOOM)
    zooms = [best + step for step in _ZOOMS_TRIED if 0 <= best + step <= FINEST_ZOOM]
    zooms = zooms if coarser_too or asked is None else [asked]
    if kind == "WMS":
        return with_zoom(address, zooms[0], coarser_too=coarser_too)
    for zoom in zooms:
        found = with_zoom(address, zoom, coarser_too=coarser_too and zoom <= best, side=side)
        try:
            if _has_tiles(found, places):
                return found
        except InputError as error:
            # Only a tile itself tells how large the service's tiles are.
            if (true := re.search(r"Incorrect size (\d+) x \1", error.cause)) and int(
                true[1]
            ) != side:
                finest = FINEST_ZOOM - 2 if asked is None else asked
                resized = with_zoom(address, finest, coarser_too=coarser_too, side=int(true[1]))
                return at_best_zoom(resized, places, size)
            if "answered 400" not in error.cause:  # as some do to a zoom that they lack
                raise InputError(without_credentials(address), error.cause) from None
    cause = f"it has no tile in the area at zooms {min(zooms)} to {max(zooms)}"
    raise InputError(without_credentials(address), cause)


def count_requests(scene: Scene, grid: TileGrid, indices: Iterable[int]) -> int:
    """How many of a service's own tiles lie under some of a grid's."""
    blocks = set[tuple[int, int, int]]()
    for spot in locate_tiles(scene, grid, indices, PICTURE_SIDE):
        left, top, width, height = spot.window
        factor = scene.raster.overview_for(spot.step)
        down, across = (side * factor for side in scene.raster.block_shape)
        for row in _cells(top, height, down):
            blocks.update((factor, row, column) for column in _cells(left, width, across))
    return len(blocks)


def requests_per_tile(scene: Scene, grid: TileGrid) -> float:
    """On average, where tiles lie side by side."""
    [spot] = locate_tiles(
        scene, grid, [grid.rows // 2 * grid.columns + grid.columns // 2], PICTURE_SIDE
    )
    side = max(spot.window.width, 1) / scene.raster.overview_for(spot.step)
    return (side * grid.across.stride / grid.across.side) ** 2 / math.prod(scene.raster.block_shape)


def _cells(start: float, length: float, side: int) -> Sequence[int]:
    return range(int(start // side), math.ceil((start + length) / side))


def _has_tiles(address: str, places: Points) -> bool:
    with Scene.open(address) as scene:
        pixels = scene.to_pixels(places, LON_LAT).clip(0, scene.width - 1).astype(int).tolist()
        samples = (scene.sample(Window(x, y, 1, 1), 1) for x, y in pixels)
        return any(sample.alpha is None or sample.alpha.any() for sample in samples)
