"""Pictures of squares of the plane: the imagery there, and the grid of tiles over it."""

import io
import itertools
import math
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from crsr.errors import InputError
from crsr.imagery.samples import Window
from crsr.maps.layer import Layer
from crsr.web.plane import SIDE, Box, Floats, Plane, Rows, overlapping, rings_of, sides_of
from crsr.web.sources import PlacedScene, Sources

MAX_SCENES_IN_A_SQUARE = 150
"""Opening more would take too long, so a square with more shows only where their tiles are."""

_MESH_CELLS = 4  # across a scene's part of a square; a projection is as good as linear in one
_SMALLEST_OUTLINE = 24  # pixels; a finer grid would hide the imagery
_MOST_OUTLINES = 5000
_NO_IMAGERY = (71, 85, 105, 255)
_LINE = (255, 255, 255, 120)
_OUT_OF_DOMAIN_FILL = (249, 115, 22, 44)
_OUT_OF_DOMAIN_LINE = (249, 115, 22, 230)


class Square(NamedTuple):
    """A square of the plane, and how many pixels across it is drawn."""

    left: float
    top: float
    side: float
    pixels: int

    @classmethod
    def of_map(cls, zoom: int, x: int, y: int) -> "Square":
        """One of the map's squares, at twice its size on screen for the sake of dense displays."""
        side = SIDE / 2**zoom
        return cls(x * side, y * side, side, 2 * SIDE)

    @property
    def box(self) -> Box:
        return self.left, self.top, self.left + self.side, self.top + self.side

    @property
    def scale(self) -> float:
        return self.pixels / self.side

    def to_pixels(self, points: Floats) -> Floats:
        return (points - (self.left, self.top)) * self.scale

    def pixel_boxes(self, boxes: Floats) -> Rows:
        """The whole pixels of the square that each box touches."""
        low, high = np.floor(self.to_pixels(boxes[:, :2])), np.ceil(self.to_pixels(boxes[:, 2:]))
        return np.hstack([low, high]).clip(0, self.pixels).astype(np.intp)

    def blank(self, mode: str = "RGBA") -> Image.Image:
        return Image.new(mode, (self.pixels, self.pixels))


class Painter:
    def __init__(self, layer: Layer, sources: Sources, plane: Plane) -> None:
        self._sources, self._plane = sources, plane
        self._in_domain = layer.column("in_domain", "boolean").fill_null(True).to_numpy()

    def imagery(self, square: Square, only_scene: int | None = None) -> Image.Image:
        """The scenes, later ones on top. Tiles whose scene cannot be shown are grey."""
        scenes = overlapping(self._plane.scene_boxes, square.box).tolist()
        scenes = scenes if only_scene is None else [only_scene]
        picture, drawn = square.blank(), []
        if len(scenes) <= MAX_SCENES_IN_A_SQUARE:
            drawn = [scene for scene in scenes if self._draw_scene(picture, square, scene)]
        if len(drawn) == len(scenes):
            return picture
        rows = overlapping(self._plane.boxes, square.box)
        rows = rows[~np.isin(self._sources.of_tile[rows], drawn)]
        ground = square.blank()
        ground.paste(_NO_IMAGERY, mask=self._cover(square, rows))
        return Image.alpha_composite(ground, picture)

    def grid(self, square: Square) -> Image.Image:
        """The outlines of tiles large enough to tell apart, and a tint on those out of domain."""
        picture, rows = square.blank(), overlapping(self._plane.boxes, square.box)
        picture.paste(_OUT_OF_DOMAIN_FILL, mask=self._cover(square, rows[~self._in_domain[rows]]))
        rows, pen = rows[self._is_distinct(square, rows)], ImageDraw.Draw(picture)
        for chosen, colour in (
            (self._in_domain[rows], _LINE),
            (~self._in_domain[rows], _OUT_OF_DOMAIN_LINE),
        ):
            for ring in self._rings(square, rows[chosen]):
                pen.line(ring, colour, width=2)
        return picture

    def _is_distinct(self, square: Square, rows: Rows) -> NDArray[np.bool_]:
        is_large = sides_of(self._plane.boxes[rows]) * square.scale >= _SMALLEST_OUTLINE
        return is_large if is_large.sum() <= _MOST_OUTLINES else np.zeros_like(is_large)

    def _rings(self, square: Square, rows: Rows) -> list[list[float]]:
        # Deep in a zoom, a large tile's corners would be too far off for whole-number drawing.
        reach = shapely.box(*square.box).buffer(square.side / 8, join_style="mitre")
        near = shapely.intersection(shapely.make_valid(self._plane.outlines(rows)), reach)
        return [square.to_pixels(ring).round().ravel().tolist() for ring in rings_of(near)]

    def _cover(self, square: Square, rows: Rows) -> Image.Image:
        """A mask of the tiles. Small ones count as their boxes, which are summed all at once."""
        is_distinct = self._is_distinct(square, rows)
        left, top, right, bottom = square.pixel_boxes(self._plane.boxes[rows[~is_distinct]]).T
        steps = np.zeros((square.pixels + 1,) * 2, np.int32)
        for y, x, step in (
            (top, left, 1),
            (top, right, -1),
            (bottom, left, -1),
            (bottom, right, 1),
        ):
            np.add.at(steps, (y, x), np.int32(step))
        mask = Image.fromarray(steps.cumsum(0).cumsum(1)[:-1, :-1] > 0).convert("L")
        for ring in self._rings(square, rows[is_distinct]):
            ImageDraw.Draw(mask).polygon(ring, 255)
        return mask

    def _draw_scene(self, picture: Image.Image, square: Square, scene: int) -> bool:
        box = self._plane.scene_boxes[[scene]]
        if sides_of(box)[0] * square.scale < 2:
            return False
        left, top, right, bottom = square.pixel_boxes(box)[0].tolist()
        if left == right or top == bottom:
            return True
        if (placed := self._sources.open(scene)) is None:
            return False
        xs, ys = (
            np.unique(np.linspace(start, end, _MESH_CELLS + 1).round().astype(int))
            for start, end in ((left, right), (top, bottom))
        )
        knots = np.dstack(np.meshgrid(xs, ys))
        points = knots.reshape(-1, 2) / square.scale + (square.left, square.top)
        origins = placed.to_pixels(self._plane.to_layer(points, scene)).reshape(knots.shape)
        if not np.isfinite(origins).all():
            return False
        try:
            picture.alpha_composite(_warp(placed, origins, xs - left, ys - top), (left, top))
        except InputError as error:
            self._sources.report(scene, error)
            return False
        return True


def _warp(placed: PlacedScene, origins: Floats, xs: Rows, ys: Rows) -> Image.Image:
    """A picture whose pixel (xs[j], ys[i]) is the scene's pixel origins[i, j]."""
    size = int(xs[-1]), int(ys[-1])
    low, high = origins.min(axis=(0, 1)), origins.max(axis=(0, 1))
    footprint = shapely.Polygon(origins[[0, 0, -1, -1], [0, -1, -1, 0]])
    reduction = math.sqrt(footprint.area / math.prod(size)) or 1
    columns, rows = np.rint((high - low) / reduction).clip(1, 2 * max(size)).astype(int).tolist()
    rgb, valid = placed.scene.read(Window(*low.tolist(), *(high - low).tolist()), (rows, columns))
    source = Image.fromarray(np.dstack([rgb, valid * np.uint8(255)]))
    at = (origins - low) / (high - low) * (columns, rows)
    mesh = [
        (
            (xs[j], ys[i], xs[j + 1], ys[i + 1]),
            at[[i, i + 1, i + 1, i], [j, j, j + 1, j + 1]].ravel().tolist(),
        )
        for i, j in itertools.product(range(len(ys) - 1), range(len(xs) - 1))
    ]
    return source.transform(size, Image.Transform.MESH, mesh, Image.Resampling.BILINEAR)


def encode(picture: Image.Image) -> tuple[bytes, str]:
    """A picture's bytes and media type: JPEG, unless some of it is clear."""
    encoded = io.BytesIO()
    if picture.getchannel("A").getextrema() == (255, 255):
        picture.convert("RGB").save(encoded, "JPEG", quality=88)
        return encoded.getvalue(), "image/jpeg"
    picture.save(encoded, "PNG", compress_level=1)
    return encoded.getvalue(), "image/png"
