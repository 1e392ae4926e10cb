"""Where tiles lie: on a scene's own pixels, or on squares that are fixed to the ground."""

import logging
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pyproj
from numpy.typing import ArrayLike, NDArray
from rasterio import Affine

from crsr.errors import InputError, UsageError
from crsr.imagery.cropping import ground_box
from crsr.imagery.placement import LON_LAT, Placement, Points, moved, utm_at
from crsr.imagery.samples import Window
from crsr.imagery.scene import Scene

log = logging.getLogger(__name__)

DEFAULT_TILE_METRES = 150
MIN_TILE_PIXELS = 96
"""A size in metres is raised until a tile has this many source pixels a side."""
DEFAULT_TILE_PIXELS = 512
"""For scenes whose ground resolution is unknown."""
MAX_OVERLAP = 0.9

_SMALLEST_PIXEL_SIZE = 16
_ABSORBED_REMAINDER = 0.25  # of a stride; a last tile that new would all but repeat its neighbour
_METRES = {"m": 1, "km": 1000, "ft": 0.3048}
_RING = np.array([(0, 0), (0, 1), (1, 1), (1, 0)])
_HAIR = 1e-6  # of a stride; a scene that only borders a square gets no tile there


@dataclass(frozen=True)
class TileSize:
    value: float
    unit: Literal["m", "px"]

    @classmethod
    def parse(cls, text: str) -> "TileSize":
        """From `150m`, `0.5km`, `500ft` or `256px`. Raises UsageError."""
        match = re.fullmatch(r"(\d{1,9}(?:\.\d*)?|\.\d+) *(m|km|ft|px)", text.strip().lower())
        if match is None or float(match[1]) == 0:
            raise UsageError(f"a tile size needs its unit, as in 150m or 256px; got {text!r}")
        if match[2] != "px":
            return cls(float(match[1]) * _METRES[match[2]], "m")
        if not match[1].isdecimal() or int(match[1]) < _SMALLEST_PIXEL_SIZE:
            raise UsageError(
                f"a tile has {_SMALLEST_PIXEL_SIZE} or more whole pixels; got {text!r}"
            )
        return cls(int(match[1]), "px")

    def __str__(self) -> str:
        return f"{self.value:.10g}{self.unit}"


@dataclass(frozen=True)
class Axis:
    """Evenly spaced spans, of which only the last may differ. None is stored, however many."""

    first: float
    stride: float
    side: float
    count: int
    last: tuple[float, float]
    """Its start and its size."""

    @classmethod
    def inside(cls, start: int, length: int, side: int, overlap: float) -> Self:
        """Whole pixels. The last span steps back from the edge, or grows to meet it."""
        side = min(side, length)
        stride = max(1, round(side * (1 - overlap)))
        steps, remainder = divmod(length - side, stride)
        if remainder > _ABSORBED_REMAINDER * stride:
            return cls(start, stride, side, steps + 2, (start + length - side, side))
        return cls(start, stride, side, steps + 1, (start + steps * stride, side + remainder))

    @classmethod
    def over(cls, low: float, high: float, side: float, overlap: float) -> Self:
        """Those that meet `low` to `high`, of all that start at a multiple of the stride."""
        stride = side * (1 - overlap)
        first, last = (
            math.floor((low - side) / stride + _HAIR) + 1,
            math.ceil(high / stride - _HAIR) - 1,
        )
        count = max(1, last - first + 1) if high >= low else 0
        return cls(first * stride, stride, side, count, ((first + count - 1) * stride, side))

    def spans(self, numbers: NDArray[np.int64]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Starts and sizes."""
        is_last = numbers == self.count - 1
        starts = np.where(is_last, self.last[0], self.first + numbers * self.stride)
        return starts, np.where(is_last, self.last[1], self.side)


@dataclass(frozen=True)
class TileGrid:
    """Tiles, numbered row by row from 0. `read_tiles` reads them from any scene of their place."""

    down: Axis
    across: Axis
    placement: Placement
    """From the units of the axes, which are a scene's pixels or metres, to the grid's CRS."""

    @classmethod
    def of(cls, scene: Scene, size: TileSize | None = None, overlap: float = 0.0) -> Self:
        """Tiles of whole pixels that cover a scene and stay inside it.

        Args:
            scene: What to cut.
            size: A tile's side. None is the default for the scene.
            overlap: The share of its side that a tile has in common with the next.

        Raises:
            UsageError: The overlap is out of range.
            InputError: The size is in metres, and the scene's pixels have no known size.
        """
        check_overlap(overlap)
        rows, columns = slice(0, scene.height), slice(0, scene.width)
        if scene.placement.is_point:
            width, height = scene.width, scene.height
        else:
            width, height = _tile_pixels(scene, size)
            if scene.is_chip and size is None:  # It is seen as `crsr caption` sees it.
                rows, columns = ground_box(*scene.render(scene.sample(scene.window, 1)))
        return cls(
            Axis.inside(rows.start, rows.stop - rows.start, height, overlap),
            Axis.inside(columns.start, columns.stop - columns.start, width, overlap),
            scene.placement,
        )

    @classmethod
    def on_ground(
        cls,
        scenes: Sequence[Scene],
        size: TileSize | None = None,
        overlap: float = 0.0,
        *,
        around: ArrayLike | None = None,
    ) -> Self:
        """North-up squares at multiples of their size in UTM, over the ground that scenes share.

        Any flight over a place gets the same squares, whatever its extent and CRS. They lie in the
        zone of that ground's middle. The grid is empty if the scenes lie apart.

        Args:
            scenes: One or more. The coarsest doubles the side until it has enough pixels in it.
            size: A tile's side, in metres. None is the default.
            overlap: The share of its side that a tile has in common with the next.
            around: Longitudes and latitudes to cover, in place of the scenes' own extent.

        Raises:
            UsageError: The size is in pixels, or the overlap is out of range.
            InputError: A scene has no place on the Earth.
        """
        check_overlap(overlap)
        if size is not None and size.unit == "px":
            raise UsageError(f"a grid on the ground needs a size such as 150m; got {size}")
        outlines = (
            [np.asarray(around, float)] if around is not None else list(map(_outline, scenes))
        )
        middle = _middle(min(outlines, key=lambda outline: np.ptp(outline[:, 1])))
        crs = utm_at(*middle)
        in_metres = [moved(outline, LON_LAT, crs) for outline in outlines]
        west, south = np.max([points.min(axis=0) for points in in_metres], axis=0).tolist()
        east, north = np.min([points.max(axis=0) for points in in_metres], axis=0).tolist()
        side = _ground_side(scenes, size, middle)
        if not math.isfinite(west + south + east + north):  # a scene on the far side of the world
            west = south = 1.0
            east = north = 0.0
        axes = Axis.over(-north, -south, side, overlap), Axis.over(west, east, side, overlap)
        return cls(*axes, Placement(Affine(1, 0, 0, 0, -1, 0), crs))

    @property
    def crs(self) -> str | None:
        """As WKT."""
        return self.placement.crs

    @property
    def rows(self) -> int:
        return self.down.count

    @property
    def columns(self) -> int:
        return self.across.count

    def __len__(self) -> int:
        return self.rows * self.columns

    def position(self, index: int) -> tuple[int, int]:
        """A tile's row and column."""
        return divmod(index, self.columns)

    def window(self, index: int) -> Window:
        """A tile in the grid's own units, which for `TileGrid.of` are the scene's pixels."""
        row, column = np.divmod(np.array([index]), self.columns)
        (top, height), (left, width) = self.down.spans(row), self.across.spans(column)
        return Window(left.item(), top.item(), width.item(), height.item())

    def corners(self, indices: ArrayLike, last: ArrayLike | None = None) -> Points:
        """[..., 4, 2]: each tile's corners as (x, y) in the grid's CRS.

        They are the top left, bottom left, bottom right and top right of the tile's picture, which
        on a map is anticlockwise. With `last`, they are those of the block from each tile to that.
        """
        starts = self._units(indices)
        ends = starts if last is None else self._units(last)
        low, high = starts[0][..., None, :], (ends[0] + ends[1])[..., None, :]
        return self.placement.to_world(np.where(_RING, high, low))

    def _units(self, indices: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
        row, column = np.divmod(np.asarray(indices, np.int64), self.columns)
        (top, height), (left, width) = self.down.spans(row), self.across.spans(column)
        return np.stack([left, top], axis=-1), np.stack([width, height], axis=-1)


def check_overlap(overlap: float) -> None:
    if not 0 <= overlap <= MAX_OVERLAP:
        raise UsageError(f"the overlap is a fraction from 0 to {MAX_OVERLAP}; got {overlap}")


def _tile_pixels(scene: Scene, size: TileSize | None) -> tuple[int, int]:
    """A tile's width and height. They differ where pixels are not square on the ground."""
    if size is not None and size.unit == "px":
        return int(size.value), int(size.value)
    if scene.pixel_size_m is None:
        if size is not None:
            raise InputError(
                scene.name, "its pixels have no known size; give the tile size in pixels, as 256px"
            )
        side = max(scene.width, scene.height) if scene.is_chip else DEFAULT_TILE_PIXELS
        return side, side
    across, down = scene.pixel_size_m
    metres = max(size.value if size else DEFAULT_TILE_METRES, MIN_TILE_PIXELS * max(across, down))
    _warn_if_raised(scene, size, metres)
    return round(metres / across), round(metres / down)


def _ground_side(scenes: Sequence[Scene], size: TileSize | None, place: Points) -> float:
    """Doubling, so that scenes of about one resolution agree and coarser squares nest."""
    side = float(size.value if size else DEFAULT_TILE_METRES)
    for scene in scenes:
        pixel = scene.placement.pixel_size_m(*scene.to_pixels(place, LON_LAT)) or scene.pixel_size_m
        before = side
        while pixel and side < MIN_TILE_PIXELS * max(pixel):
            side *= 2
        if side > before:
            _warn_if_raised(scene, size, side)
    return side


def _warn_if_raised(scene: Scene, size: TileSize | None, metres: float) -> None:
    if size is not None and metres > size.value:
        message = "%s: %s is under %d of its pixels; its tiles are %.0fm"
        log.warning(message, scene.name, size, MIN_TILE_PIXELS, metres)


def _outline(scene: Scene) -> Points:
    """Longitudes and latitudes all over a scene, since its edges may curve in another CRS."""
    knots = np.meshgrid(np.linspace(0, scene.width, 9), np.linspace(0, scene.height, 9))
    try:
        if scene.pixel_size_m:
            places = scene.placement.to_world(np.dstack(knots).reshape(-1, 2), LON_LAT)
            if len(places := places[np.isfinite(places).all(axis=1)]):
                return places
    except pyproj.exceptions.ProjError:
        pass
    raise InputError(scene.name, "it has no extent on the Earth, so a ground grid cannot be laid")


def _middle(places: Points) -> Points:
    # A mean of directions, so that ground across the antimeridian stays in one piece.
    longitude = np.degrees(np.angle(np.exp(1j * np.radians(places[:, 0])).mean()))
    return np.array([longitude, places[:, 1].mean()])
