"""Reading a grid's tiles from a scene, as pictures that resemble the training images."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from crsr.imagery.classmaps import CLASS_MAP, flatness
from crsr.imagery.grids import TileGrid as TileGrid
from crsr.imagery.grids import TileSize as TileSize
from crsr.imagery.picture import Mask, Picture, Pixels, fill_gaps, fit_square
from crsr.imagery.placement import Points
from crsr.imagery.samples import Sample, Window
from crsr.imagery.scene import Scene

PICTURE_SIDE = 224
COARSEST_RESOLUTION_M = 15
"""Imagery with larger pixels is out of domain."""
MIN_VALID_FRACTION = 0.05
"""A tile with less ground than this is empty."""

_MOST_SAMPLES = 16_000_000  # that are read at once for several tiles
_MOST_WASTE = 1.5  # the area read for several tiles, over the sum of their own
_TILES_LOCATED = 1024


@dataclass(frozen=True, eq=False)
class Tile:
    index: int
    row: int
    column: int
    window: Window
    """The scene's pixels that it was read from."""
    corners: NDArray[np.float64]
    """[4, 2], as in `TileGrid.corners`."""
    valid_fraction: float
    picture: Picture | None
    """None for an empty tile."""
    resolution_m: float | None
    """The size of the scene's pixels; of a map service's, those at the zoom that was read."""
    ground: Mask | None = None
    """Where the tile is ground, at any resolution; None if all of it is, or none."""


@dataclass(frozen=True, eq=False)
class Spot:
    """Where a tile lies in a scene."""

    index: int
    corners: Points
    window: Window
    """Inside the scene. It is empty for a tile that lies outside."""
    step: int
    outline: Points | None
    """The corners in the scene's pixels; None if they are those of the window."""


def read_tiles(
    scene: Scene, grid: TileGrid, indices: Iterable[int] | None = None, *, size: int = PICTURE_SIDE
) -> Iterator[Tile]:
    """One `Tile` for each index, whose pixels are the same whichever others are asked for.

    Args:
        scene: What to read.
        grid: The scene's own, or any other: one on the ground, or another scene's. The scene is
            then warped to it, so two scenes give pictures of the very same ground.
        indices: By default, all. Rising ones are fastest.
        size: The side of each picture, in pixels.

    Raises:
        InputError: On reaching a damaged part of the scene.
    """
    spots = locate_tiles(scene, grid, range(len(grid)) if indices is None else indices, size)
    for group in _read_together(scene, spots):
        whole = _enclosing(group)
        sample = scene.sample(whole, group[0].step) if _area(whole) else None
        for spot in group:
            part = sample and sample.crop(scene.lattice(spot.window, spot.step))
            yield _make_tile(scene, grid, spot, part, size)
        del sample, part  # or two rows would be held while the next is read


def locate_tiles(scene: Scene, grid: TileGrid, indices: Iterable[int], size: int) -> Iterator[Spot]:
    """What `read_tiles` would read."""
    remaining = iter(indices)
    while batch := [int(index) for index in islice(remaining, _TILES_LOCATED)]:
        corners = grid.corners(batch)
        if grid.placement == scene.placement and _fits(grid, scene):
            step = _step(scene, *grid.window(0)[2:], size)
            for index, ring in zip(batch, corners, strict=True):
                yield Spot(index, ring, grid.window(index), step, None)
        else:
            outlines = scene.to_pixels(corners, grid.crs)
            for index, ring, outline in zip(batch, corners, outlines, strict=True):
                yield _warped_spot(scene, index, ring, outline, size)


def why_indescribable(scene: Scene, resolution_m: float | None) -> str | None:
    """The `Picture.reason` of every part of a scene; None for a photograph fine enough."""
    if scene.is_class_map:
        return CLASS_MAP
    if resolution_m and resolution_m > COARSEST_RESOLUTION_M:
        return f"too coarse at {resolution_m:,.0f} m a pixel"
    return None


def _fits(grid: TileGrid, scene: Scene) -> bool:
    return sum(grid.across.last) <= scene.width and sum(grid.down.last) <= scene.height


def _step(scene: Scene, width: float, height: float, size: int) -> int:
    return scene.step_for(max(min(width, height), max(width, height) / 2) / size)


def _warped_spot(scene: Scene, index: int, corners: Points, outline: Points, size: int) -> Spot:
    if not np.isfinite(outline).all():
        return Spot(index, corners, Window(0, 0, 0, 0), 1, outline)
    step = _step(scene, *_sides(outline), size)
    limits = (scene.width, scene.height)
    left, top = np.floor(outline.min(axis=0)).clip(0, limits).astype(int).tolist()
    right, bottom = np.ceil(outline.max(axis=0)).clip(0, limits).astype(int).tolist()
    return Spot(index, corners, Window(left, top, right - left, bottom - top), step, outline)


def _sides(outline: Points) -> tuple[float, float]:
    return math.dist(outline[0], outline[3]), math.dist(outline[0], outline[1])


def _read_together(scene: Scene, spots: Iterable[Spot]) -> Iterator[list[Spot]]:
    """A strip is as wide as the scene, and is decoded once. A server is asked seldom, for much."""
    raster = scene.raster
    groups: Iterator[list[Spot]] = ([spot] for spot in spots)
    if raster.is_remote:
        return _joined(_joined(groups, _MOST_WASTE), _MOST_WASTE)  # along rows, then across them
    return _joined(groups, None) if raster.is_in_strips else groups


def _joined(groups: Iterable[list[Spot]], most_waste: float | None) -> Iterator[list[Spot]]:
    """Neighbours as one. With no `most_waste`, neighbours are all that share most of their rows."""
    held: list[Spot] = []
    box, needed = Window(0, 0, 0, 0), 0.0
    for group in groups:
        own, step = _enclosing(group), group[0].step
        both, own_need = _union([box, own]), sum(_area(spot.window) for spot in group)
        if most_waste is None:
            is_near = both.height <= 1.5 * max(own.height, held[0].window.height if held else 0)
        else:
            is_near = _area(both) <= most_waste * (needed + own_need)
        can_join = held and _area(box) and _area(own) and step == held[0].step
        if can_join and is_near and _area(both) / step**2 <= _MOST_SAMPLES:
            held += group
            box, needed = both, needed + own_need
        else:
            if held:
                yield held
            held, box, needed = group, own, own_need
    if held:
        yield held


def _enclosing(group: list[Spot]) -> Window:
    return _union([spot.window for spot in group])


def _union(windows: list[Window]) -> Window:
    left, top = min(w.col_off for w in windows), min(w.row_off for w in windows)
    right = max(w.col_off + w.width for w in windows)
    return Window(left, top, right - left, max(w.row_off + w.height for w in windows) - top)


def _area(window: Window) -> float:
    return window.width * window.height


def _make_tile(scene: Scene, grid: TileGrid, spot: Spot, sample: Sample | None, size: int) -> Tile:
    row, column = grid.position(spot.index)
    valid_fraction, picture, resolution = 0.0, None, _resolution(scene, spot)
    ground = None
    if sample is not None:
        pixels, valid = seen = scene.render(sample)
        if spot.outline is not None:
            pixels, valid = _warp(scene, sample, pixels, valid, spot.outline, size)
        valid_fraction = np.count_nonzero(valid) / valid.size
        if valid_fraction >= MIN_VALID_FRACTION:
            ground = valid if valid_fraction < 1 else None
            picture = Picture(
                f"{scene.name} (row {row}, column {column})",
                fit_square(_halved(fill_gaps(pixels, valid), size, spot.step), size),
                why_indescribable(scene, resolution) or flatness(*seen),
            )
    return Tile(
        spot.index,
        row,
        column,
        spot.window,
        spot.corners,
        float(valid_fraction),
        picture,
        resolution,
        ground,
    )


def _halved(pixels: Pixels, size: int, step: int) -> Pixels:
    """Averaging fours is far quicker than resizing, and as good on pixels already skipped."""
    if step == 1 or min(pixels.shape[:2]) < 2 * size:
        return pixels
    return np.asarray(Image.fromarray(pixels).reduce(2))


def _resolution(scene: Scene, spot: Spot) -> float | None:
    """Measured at the tile, where a scene is so wide that its pixels differ in size."""
    if not (scene.raster.is_service or scene.is_vast):
        return scene.resolution_m
    left, top, width, height = spot.window
    pixel = scene.placement.pixel_size_m(left + width / 2, top + height / 2)
    zoomed_out = scene.raster.overview_for(spot.step) if scene.raster.is_service else 1
    return math.sqrt(math.prod(pixel)) * zoomed_out if pixel else None


def _warp(
    scene: Scene, sample: Sample, pixels: Pixels, valid: Mask, outline: Points, size: int
) -> tuple[Pixels, Mask]:
    """The outline's part of a rendered sample, upright and square, with no detail yet lost."""
    (top, bottom), (left, right) = sample.lattice.pixel_ranges(scene.width, scene.height)
    cell = np.array([right - left, bottom - top]) / valid.shape[::-1]
    quad = (outline - (left, top)) / cell
    side = max(size, round(max(_sides(quad))))
    how = ((side, side), Image.Transform.QUAD, quad.ravel().tolist())
    image = Image.fromarray(fill_gaps(pixels, valid)).transform(*how, Image.Resampling.BILINEAR)
    return np.asarray(image), np.asarray(Image.fromarray(valid).transform(*how))
