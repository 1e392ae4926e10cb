"""What is drawn over the imagery: the tiles' colours, or the regions that a query found.

Each pixel follows the scene that shows there, so nothing is drawn over another scene's picture.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from numpy.typing import NDArray
from PIL import ImageColor

from crsr.maps.layer import Layer
from crsr.maps.styles import Style
from crsr.web.answers import Answer
from crsr.web.plane import Plane, Rows, sides_of
from crsr.web.squares import Square
from crsr.web.stack import Stack

Pixels = NDArray[np.uint8]
"""[height, width, 4]"""

_MARGIN = 3  # pixels drawn beyond a square, so that lines run on into the next
_SMALLEST_OUTLINED = 24  # pixels; a finer grid would hide the imagery
_FADING_FROM = 128  # pixels; whoever looks closer at a tile than this wants to see the ground
_CLEAR, _SHADE, _MATCH = (0, 0, 0, 0), (16, 22, 29, 140), (253, 224, 71, 255)


class Colouring:
    """The tiles in the colours of a `Style`."""

    def __init__(self, layer: Layer, style: Style, plane: Plane, stack: Stack) -> None:
        self._style, self._plane, self._stack = style, plane, stack
        self._swatches = _swatches_of(layer, style)
        self._colours = np.array([ImageColor.getrgb(s.colour) for s in style.legend], np.uint8)

    def legend(self) -> list[dict[str, Any]]:
        """The swatches that some tile has. `query` finds the thing that one stands for."""
        counts = np.bincount(self._swatches, minlength=len(self._style.legend)).tolist()
        is_tag = self._style.column == "label"
        return [
            {"title": title, "colour": colour, "tiles": count}
            | {"query": title if is_tag and value else None}
            for (value, title, colour), count in zip(self._style.legend, counts, strict=True)
            if count
        ]

    def draw(self, square: Square, top: int | None) -> Pixels:
        square = square.grown(_MARGIN)
        tiles = self._stack.tiles_in(square.box, top)
        rows = square.topmost(self._plane, tiles)
        side = np.median(sides_of(self._plane.boxes[tiles])) * square.scale if len(tiles) else 0
        opacity = self._style.opacity * min(1, _FADING_FROM / (side or 1))
        alpha = np.full(rows.shape, round(255 * opacity), np.uint8)
        if side >= _SMALLEST_OUTLINED:
            alpha[_differs_nearby(rows, 1 + int(side > _FADING_FROM))] = 220
        return _cropped(np.dstack([self._colours[self._swatches[rows]], alpha * (rows >= 0)]))


def spotlight(
    answer: Answer, square: Square, top: int | None, plane: Plane, stack: Stack
) -> Pixels:
    """A shade on all but the regions that were found, and a line round those."""
    square = square.grown(_MARGIN)
    tiles = stack.tiles_in(square.box, top, answer.lit)
    rows = square.topmost(plane, tiles)
    is_lit = answer.lit[rows] & (rows >= 0)
    is_close = is_lit.any() and (
        sides_of(plane.boxes[tiles]).max() * square.scale >= _SMALLEST_OUTLINED
    )
    if is_close and answer.findings.outlined:
        shapes = shapely.clip_by_rect(answer.outlines_in(square.box), *square.grown(1).box)
        is_lit &= square.numbered(shapes, range(len(shapes))) >= 0
    is_edge = _differs_nearby(is_lit, _MARGIN) & ~is_lit
    kinds = np.where(is_edge, 2, (rows >= 0) & ~is_lit)
    # Inside too, or a region that fills its scene would have no line on the squares that are drawn.
    kinds[_differs_nearby(is_lit, 1)] = 2
    return _cropped(np.array([_CLEAR, _SHADE, _MATCH], np.uint8)[kinds])


def _swatches_of(layer: Layer, style: Style) -> Rows:
    if style.column is None:
        return np.zeros(len(layer), np.intp)
    values = pc.dictionary_encode(layer.tiles[style.column].combine_chunks(), "encode")
    swatches = np.array(style.swatches_of(pa.table({style.column: values.dictionary})), np.intp)
    indices: Rows = values.indices.to_numpy()
    return swatches[indices]


def _differs_nearby(values: NDArray[Any], reach: int) -> NDArray[np.bool_]:
    """Where a pixel differs from one that is up to `reach` across or down from it."""
    differs = np.zeros(values.shape, bool)
    for step in range(1, reach + 1):
        for turned, marked in ((values, differs), (values.T, differs.T)):
            change = turned[step:] != turned[:-step]
            marked[step:] |= change
            marked[:-step] |= change
    return differs


def _cropped(pixels: Pixels) -> Pixels:
    return pixels[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
