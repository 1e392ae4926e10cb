"""Squares of the plane, and which tile or shape lies at each of their pixels."""

import io
import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image
from rasterio import Affine, features

from crsr.web.plane import SIDE, Box, Floats, Plane, Rows, sides_of

_SMALLEST_POLYGON = 12  # pixels; a smaller tile is drawn as its box, which is far quicker


class Square(NamedTuple):
    """A square of the plane, and how many pixels across it is drawn."""

    left: float
    top: float
    side: float
    pixels: int

    @classmethod
    def of_map(cls, zoom: int, x: int, y: int) -> "Square":
        """A web map's tile, at twice its size on screen for the sake of dense displays."""
        side = SIDE / 2**zoom
        return cls(x * side, y * side, side, 2 * SIDE)

    @property
    def box(self) -> Box:
        return self.left, self.top, self.left + self.side, self.top + self.side

    @property
    def scale(self) -> float:
        return self.pixels / self.side

    def grown(self, pixels: int) -> "Square":
        by = pixels / self.scale
        return Square(self.left - by, self.top - by, self.side + 2 * by, self.pixels + 2 * pixels)

    def to_pixels(self, points: Floats) -> Floats:
        return (points - (self.left, self.top)) * self.scale

    def pixel_boxes(self, boxes: Floats) -> Rows:
        """The whole pixels of the square that each box touches."""
        low, high = np.floor(self.to_pixels(boxes[:, :2])), np.ceil(self.to_pixels(boxes[:, 2:]))
        return np.hstack([low, high]).clip(0, self.pixels).astype(np.intp)

    def blank(self) -> Image.Image:
        return Image.new("RGBA", (self.pixels, self.pixels))

    def numbered(self, shapes: Iterable[shapely.Geometry], numbers: Iterable[int]) -> Rows:
        """At each pixel, the number of the last shape there, or -1."""
        pixels = np.full((self.pixels, self.pixels), -1, np.int32)
        place = Affine(1 / self.scale, 0, self.left, 0, 1 / self.scale, self.top)
        if pairs := [pair for pair in zip(shapes, numbers, strict=False) if pair[0].area]:
            features.rasterize(pairs, out=pixels, transform=place)
        return pixels.astype(np.intp)

    def topmost(self, plane: Plane, rows: Rows) -> Rows:
        """At each pixel, the last of `rows` whose tile lies there, or -1."""
        is_large = sides_of(plane.boxes[rows]) * self.scale >= _SMALLEST_POLYGON
        large, small = np.flatnonzero(is_large), np.flatnonzero(~is_large)
        places = self.numbered(plane.outlines(rows[large]), large.tolist())
        left, top, right, bottom = self.pixel_boxes(plane.boxes[rows[small]]).T
        widths, heights = right - left, bottom - top
        steps = range(heights.max(initial=0)), range(widths.max(initial=0))
        for down, across in itertools.product(*steps):
            reach = np.flatnonzero((down < heights) & (across < widths))
            at = (top[reach] + down) * self.pixels + left[reach] + across
            np.maximum.at(places.reshape(-1), at, small[reach])
        return np.append(rows, -1)[places]


def encode(picture: Image.Image | NDArray[np.uint8]) -> tuple[bytes, str]:
    """An RGBA picture's bytes and media type: JPEG, unless some of it is clear."""
    picture = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
    encoded = io.BytesIO()
    if picture.getchannel("A").getextrema() == (255, 255):
        picture.convert("RGB").save(encoded, "JPEG", quality=88)
        return encoded.getvalue(), "image/jpeg"
    picture.save(encoded, "PNG", compress_level=1)
    return encoded.getvalue(), "image/png"
