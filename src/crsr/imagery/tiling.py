"""Cutting a scene into tiles that resemble the training images."""

import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crsr.errors import InputError, UsageError
from crsr.imagery.classmaps import CLASS_MAP, flatness
from crsr.imagery.picture import Picture, fill_gaps, fit_square
from crsr.imagery.samples import Sample, Window
from crsr.imagery.scene import Scene

log = logging.getLogger(__name__)

DEFAULT_TILE_METRES = 150
MIN_TILE_PIXELS = 96
"""A size in metres is raised until a tile has this many source pixels a side."""
COARSEST_RESOLUTION_M = 15
"""Imagery with larger pixels is out of domain."""
DEFAULT_TILE_PIXELS = 512
"""For scenes whose ground resolution is unknown."""
MIN_VALID_FRACTION = 0.05
"""A tile with less ground than this is empty."""
MAX_OVERLAP = 0.9

_SMALLEST_PIXEL_SIZE = 16
_ABSORBED_REMAINDER = 0.25  # of a stride; a last tile that new would all but repeat its neighbour
_STRIP_SAMPLES = 16_000_000  # the most that is read at once from a row of tiles
_METRES = {"m": 1, "km": 1000, "ft": 0.3048}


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
class TileGrid:
    """Tiles that cover a scene and stay inside it, numbered row by row from 0."""

    row_spans: tuple[tuple[int, int], ...]
    """The first pixel and the height of each row of tiles."""
    column_spans: tuple[tuple[int, int], ...]
    transform: Any

    @classmethod
    def of(cls, scene: Scene, size: TileSize | None = None, overlap: float = 0.0) -> "TileGrid":
        """`size` None is the default for the scene; `overlap` is a share of the tile's side."""
        if not 0 <= overlap <= MAX_OVERLAP:
            raise UsageError(f"the overlap is a fraction from 0 to {MAX_OVERLAP}; got {overlap}")
        width, height = _tile_pixels(scene, size)
        rows, columns = _spans(scene.height, height, overlap), _spans(scene.width, width, overlap)
        return cls(rows, columns, scene.transform)

    @property
    def rows(self) -> int:
        return len(self.row_spans)

    @property
    def columns(self) -> int:
        return len(self.column_spans)

    def __len__(self) -> int:
        return self.rows * self.columns

    def position(self, index: int) -> tuple[int, int]:
        """A tile's row and column."""
        return divmod(index, self.columns)

    def window(self, index: int) -> Window:
        row, column = self.position(index)
        (top, height), (left, width) = self.row_spans[row], self.column_spans[column]
        return Window(left, top, width, height)

    def corners(self, indices: ArrayLike) -> NDArray[np.float64]:
        """[..., 4, 2]: each tile's corners as (x, y) in the scene's CRS, anticlockwise."""
        row, column = np.divmod(np.asarray(indices, np.int64), self.columns)
        rows, columns = np.array(self.row_spans)[row], np.array(self.column_spans)[column]
        x = columns[..., :1] + columns[..., 1:] * np.array([0, 1, 1, 0])
        y = rows[..., :1] + rows[..., 1:] * np.array([0, 0, 1, 1])
        t = self.transform
        ring = np.stack([t.a * x + t.b * y + t.c, t.d * x + t.e * y + t.f], axis=-1)
        return ring if t.determinant > 0 else ring[..., ::-1, :]


@dataclass(frozen=True, eq=False)
class Tile:
    index: int
    row: int
    column: int
    window: Window
    corners: NDArray[np.float64]
    """[4, 2], as in `TileGrid.corners`."""
    valid_fraction: float
    picture: Picture | None
    """None for an empty tile."""


def read_tiles(
    scene: Scene, grid: TileGrid, indices: Iterable[int] | None = None, *, size: int = 224
) -> Iterator[Tile]:
    """One `Tile` for each index (by default, all), with a picture `size` pixels square.

    A tile's pixels are the same whichever others are asked for. Rising indices are fastest.
    Raises InputError on reaching a damaged part of the file.
    """
    reason = why_indescribable(scene)
    first = grid.window(0)
    step = scene.step_for(max(min(first.width, first.height), max(first[2:]) / 2) / size)
    # A strip is as wide as the scene, so its tiles are read together and it is decoded once.
    tile_samples = first.width * first.height / step**2
    together = max(1, int(_STRIP_SAMPLES / tile_samples)) if scene.is_in_strips else 1

    def group_of(index: int) -> tuple[int, int]:
        row, column = grid.position(index)
        return row, column - column % together

    for (row, column), group in groupby(range(len(grid)) if indices is None else indices, group_of):
        start = grid.window(row * grid.columns + column)
        end = grid.window(row * grid.columns + min(column + together, grid.columns) - 1)
        sample = scene.sample(start._replace(width=end.col_off + end.width - start.col_off), step)
        for index in group:
            part = scene.lattice(grid.window(index), step)
            yield _make_tile(scene, grid, int(index), sample.crop(part), size, reason)
        del sample  # or two rows would be held while the next is read


def why_indescribable(scene: Scene) -> str | None:
    """The `Picture.reason` of every part of a scene; None for a photograph fine enough."""
    if scene.is_class_map:
        return CLASS_MAP
    if scene.resolution_m and scene.resolution_m > COARSEST_RESOLUTION_M:
        return f"too coarse at {scene.resolution_m:,.0f} m a pixel"
    return None


def _make_tile(
    scene: Scene, grid: TileGrid, index: int, sample: Sample, size: int, reason: str | None
) -> Tile:
    row, column = grid.position(index)
    pixels, valid = scene.render(sample)
    valid_fraction = np.count_nonzero(valid) / valid.size
    picture = None
    if valid_fraction >= MIN_VALID_FRACTION:
        picture = Picture(
            f"{scene.name} (row {row}, column {column})",
            fit_square(fill_gaps(pixels, valid), size),
            reason or flatness(pixels, valid),
        )
    window, corners = grid.window(index), grid.corners(index)
    return Tile(index, row, column, window, corners, float(valid_fraction), picture)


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
    if size is not None and metres > size.value:
        message = "%s: %s is under %d of its pixels; its tiles are %.0fm"
        log.warning(message, scene.name, size, MIN_TILE_PIXELS, metres)
    return round(metres / across), round(metres / down)


def _spans(length: int, side: int, overlap: float) -> tuple[tuple[int, int], ...]:
    """(start, size) along one axis. The last tile steps back from the edge, or grows to meet it."""
    side = min(side, length)
    stride = max(1, round(side * (1 - overlap)))
    spans = [(start, side) for start in range(0, length - side + 1, stride)]
    remainder = length - sum(spans[-1])
    if remainder > _ABSORBED_REMAINDER * stride:
        spans.append((length - side, side))
    else:
        spans[-1] = (spans[-1][0], side + remainder)
    return tuple(spans)
