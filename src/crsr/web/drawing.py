"""Pictures of the imagery: in a square of the plane, or of one tile."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from crsr.errors import InputError
from crsr.maps.layer import Layer
from crsr.web.plane import Plane, overlapping, sides_of
from crsr.web.sources import Sources
from crsr.web.squares import Square
from crsr.web.warping import tile_picture, warp

MAX_SCENES_IN_A_SQUARE = 150
"""Opening more would take too long, so a square with more shows only where their tiles are."""

_KNOTS = 5  # control points across a scene's part of a square
_NO_IMAGERY = (71, 85, 105, 255)


class Painter:
    def __init__(self, layer: Layer, sources: Sources, plane: Plane) -> None:
        self._layer, self._sources, self._plane = layer, sources, plane

    def imagery(self, square: Square, scenes: Sequence[int]) -> Image.Image:
        """`scenes`, the first on top. The tiles of one that cannot be shown are grey."""
        boxes = self._plane.scene_boxes
        is_legible = sides_of(boxes[list(scenes)]) * square.scale >= 2
        picture = square.blank()
        if is_legible.sum() > MAX_SCENES_IN_A_SQUARE:
            is_legible[:] = False
        undrawn = np.array(scenes, np.intp)[~is_legible].tolist()
        for scene in np.array(scenes, np.intp)[is_legible].tolist():
            if picture.getchannel("A").getextrema() == (255, 255):
                return picture
            if (drawn := self._scene(square, scene)) is None:
                drawn = self._grey(square, [scene])
            picture = Image.alpha_composite(drawn, picture)
        return Image.alpha_composite(self._grey(square, undrawn), picture) if undrawn else picture

    def tile(self, row: int, longest: int) -> Image.Image | None:
        """One tile's own pixels, or None if they cannot be had."""
        scene = int(self._sources.of_tile[row])
        if np.isnan(self._plane.boxes[row, 0]) or (placed := self._sources.open(scene)) is None:
            return None
        try:
            return tile_picture(placed, self._layer.polygons([row])[0], longest)
        except InputError as error:
            self._sources.report(scene, error)
            return None

    def _grey(self, square: Square, scenes: Sequence[int]) -> Image.Image:
        rows = overlapping(self._plane.boxes, square.box)
        rows = rows[np.isin(self._sources.of_tile[rows], scenes)]
        picture = square.blank()
        picture.paste(_NO_IMAGERY, mask=Image.fromarray(square.topmost(self._plane, rows) >= 0))
        return picture

    def _scene(self, square: Square, scene: int) -> Image.Image | None:
        picture = square.blank()
        left, top, right, bottom = square.pixel_boxes(self._plane.scene_boxes[[scene]])[0].tolist()
        if left == right or top == bottom:
            return picture
        if (placed := self._sources.open(scene)) is None:
            return None
        size = right - left, bottom - top
        knots = np.dstack(np.meshgrid(*(np.linspace(0, n, _KNOTS) for n in size))).reshape(-1, 2)
        points = np.add(knots, (left, top)) / square.scale + (square.left, square.top)
        origins = placed.to_pixels(self._plane.to_layer(points, scene))
        if not np.isfinite(origins).all():
            return None
        try:
            picture.paste(warp(placed.scene, origins, knots, size), (left, top))
        except InputError as error:
            self._sources.report(scene, error)
            return None
        return picture
