"""A layer's imagery as a few pictures, which together stay within a number of bytes."""

import base64
import io
import math
from typing import NamedTuple

import numpy as np
from PIL import Image
from tqdm import tqdm

from crsr.web.drawing import Painter
from crsr.web.plane import Box, Floats, Plane, sides_of
from crsr.web.sources import Sources
from crsr.web.squares import Square

_MOST_TILE_PIXELS = 448  # Across a tile: twice what the model saw.
_SQUARE_PIXELS = 512
_BYTES_A_PIXEL = 0.3  # Of aerial imagery as WebP in base 64. It only plans; `_data_url` enforces.
_QUALITIES = (75, 50)


class Snapshot(NamedTuple):
    box: Box
    """Its place in the plane."""
    url: str


def take_snapshots(plane: Plane, sources: Sources, painter: Painter, budget: int) -> list[Snapshot]:
    """Squares that together lie under all the tiles, of `budget` bytes at most."""
    tile_pixels = min(_MOST_TILE_PIXELS, math.sqrt(budget / _BYTES_A_PIXEL / len(plane.boxes)))
    order = np.argsort(sources.of_tile, kind="stable")
    scenes = np.split(plane.boxes[order], np.flatnonzero(np.diff(sources.of_tile[order])) + 1)
    while True:
        squares = [(n, s) for n, boxes in enumerate(scenes) for s in _squares(boxes, tile_pixels)]
        pixels = sum(square.pixels**2 for _, square in squares)
        if pixels * _BYTES_A_PIXEL <= budget or tile_pixels < 8:
            break
        tile_pixels *= 0.9  # Scattered tiles take more than their own area.
    snapshots = []
    for scene, square in tqdm(squares, "drawing", unit="picture", disable=None, leave=False):
        picture = painter.imagery(square, [scene])
        if drawn := picture.getchannel("A").getbbox():
            url = _data_url(picture.crop(drawn), budget * square.pixels**2 / pixels)
            box = np.array(drawn) / square.scale + (square.left, square.top) * 2
            snapshots.append(Snapshot(tuple(box.tolist()), url))
            budget -= len(url)  # What one picture saves, the later ones may use.
        pixels -= square.pixels**2
    return snapshots


def _squares(boxes: Floats, tile_pixels: float) -> list[Square]:
    """The cells, of a grid over one scene, that hold any part of a tile."""
    boxes = boxes[sides_of(boxes) > 0]
    if not len(boxes):
        return []
    scale = tile_pixels / float(np.median(sides_of(boxes)))
    origin = boxes[:, :2].min(axis=0)
    across = float((boxes[:, 2:].max(axis=0) - origin).max()) * scale
    pixels = math.ceil(across / math.ceil(across / _SQUARE_PIXELS))
    side = pixels / scale
    first = np.floor((boxes[:, :2] - origin) / side).astype(int)
    stop = np.ceil((boxes[:, 2:] - origin) / side - 1e-6).astype(int)
    cells = {
        (y, x)
        for left, top, right, bottom in np.hstack([first, stop]).tolist()
        for y in range(top, bottom)
        for x in range(left, right)
    }
    return [
        Square(origin[0] + x * side, origin[1] + y * side, side, pixels) for y, x in sorted(cells)
    ]


def _data_url(picture: Image.Image, most_bytes: float) -> str:
    """The best picture that fits: first at a lower quality, and then smaller."""
    while True:
        for quality in _QUALITIES:
            picture.save(encoded := io.BytesIO(), "WEBP", quality=quality, method=2)
            url = "data:image/webp;base64," + base64.b64encode(encoded.getvalue()).decode()
            if len(url) <= most_bytes or max(picture.size) <= 4:
                return url
        picture = picture.resize([math.ceil(side * 0.75) for side in picture.size])
