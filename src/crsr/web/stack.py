"""A layer's scenes as the map has them: named apart, one over another, and marked when small."""

import re
from collections import Counter
from typing import Any, TypeAlias

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from crsr.maps.layer import Layer
from crsr.reports.html import readable
from crsr.web.plane import Box, Plane, Rows, around, centres_of, overlapping, sides_of
from crsr.web.sources import Sources

Lit: TypeAlias = NDArray[np.bool_] | None
"""For each tile, whether it matches a query."""

_LISTED = 200
_SPECK = 16  # pixels; a scene smaller than this on screen gets a marker
_APART = 40  # pixels between markers


class Stack:
    """The latest scene lies on top. Each method takes `top`, a scene to raise above them all."""

    def __init__(self, layer: Layer, sources: Sources, plane: Plane) -> None:
        self._layer, self._plane, self.of_tile = layer, plane, sources.of_tile
        self._first_rows = np.unique(sources.of_tile, return_index=True)[1]
        dates = layer.column("date", "date").take(self._first_rows)
        self._heights = np.argsort(pc.array_sort_indices(dates, null_placement="at_start"))
        self.names = [
            readable(f"{name} ({date})" if date else name)
            for name, date in zip(distinct_names(sources.names), dates.to_pylist(), strict=True)
        ]

    def heights(self, scenes: NDArray[np.integer], top: int | None) -> Rows:
        return np.where(scenes == top, len(self.names), self._heights[scenes])

    def scenes_in(self, box: Box, top: int | None) -> list[int]:
        """From the top down."""
        scenes = overlapping(self._plane.scene_boxes, box)
        return list(scenes[np.argsort(-self.heights(scenes, top))].tolist())

    def tiles_in(self, box: Box, top: int | None, lit: Lit = None) -> Rows:
        """From the bottom up. Within a scene, the rows for which `lit` is true come last."""
        rows = overlapping(self._plane.boxes, box)
        return rows[np.argsort(self._levels(rows, top, lit), kind="stable")]

    def tile_at(
        self, x: float, y: float, top: int | None, lit: Lit = None, *, centred: bool = False
    ) -> int | None:
        """The tile that the map shows at a point; if `centred`, that scene's best centred on it."""
        rows = self._plane.tiles_at(x, y)
        if not len(rows):
            return None
        levels = self._levels(rows, top, lit)
        rows = rows[levels == levels.max()]
        # Tiles of one colour each are drawn one over another, and matches as one region.
        return int(rows[0] if centred or lit is not None else rows.max())

    def is_hidden(self, row: int, top: int | None) -> bool:
        """Whether another scene shows at the middle of a tile."""
        x, y = centres_of(self._plane.boxes[[row]])[0]
        if self.scenes_in((x, y, x, y), top)[:1] in ([], [self.of_tile[row]]):
            return False
        shown = self.tile_at(x, y, top)
        return shown is not None and bool(self.of_tile[shown] != self.of_tile[row])

    def describe(self, scene: int) -> dict[str, Any]:
        box = self._plane.scene_boxes[[scene]]
        # A photograph that is placed only by a point has nothing on the map to click.
        tile = None if sides_of(box)[0] else self._layer.tiles["tile_id"][self._first_rows[scene]]
        facts = {"number": scene, "name": self.names[scene], "box": box[0].tolist()}
        return facts | {"tile": tile and tile.as_py()}

    def in_view(self, box: Box, zoom: float, top: int | None) -> dict[str, Any]:
        """The scenes for a menu, the one that the view is of, and markers for those too small."""
        boxes, middle = self._plane.scene_boxes, centres_of(np.array([box]))[0]
        near = overlapping(boxes, box)
        is_speck = sides_of(boxes[near]) * 2**zoom < _SPECK
        under = self.scenes_in((*middle, *middle), top)
        under = [scene for scene in under if scene not in near[is_speck]]
        sees_all = around(np.array([box, self._plane.bounds])) == box
        # A view of everything is of no one scene, unless that one hides another.
        here = under[0] if len(under) > sees_all else None
        listed = np.flatnonzero(np.isfinite(boxes[:, 0]))
        if len(listed) > _LISTED:
            nearest = near[np.argsort(np.hypot(*(centres_of(boxes[near]) - middle).T))]
            listed = np.union1d(nearest[:_LISTED], under[:1]).astype(np.intp)
        return {
            "listed": [self.describe(scene) for scene in listed.tolist()],
            "here": here,
            "markers": [self._marker(scenes) for scenes in self._groups(near[is_speck], zoom)],
        }

    def _levels(self, rows: Rows, top: int | None, lit: Lit) -> Rows:
        levels: Rows = 2 * self.heights(self.of_tile[rows], top) + (0 if lit is None else lit[rows])
        return levels

    def _groups(self, scenes: Rows, zoom: float) -> list[Rows]:
        """Scenes that lie near the first of their group, which lies apart from other firsts."""
        places = centres_of(self._plane.scene_boxes[scenes]) * 2**zoom
        groups = []
        while len(scenes):
            is_near = np.abs(places - places[0]).max(axis=1) < _APART
            groups.append(scenes[is_near])
            scenes, places = scenes[~is_near], places[~is_near]
        return groups

    def _marker(self, scenes: Rows) -> dict[str, Any]:
        boxes = self._plane.scene_boxes[scenes]
        group = {"count": len(scenes), "at": centres_of(boxes)[0].tolist(), "box": around(boxes)}
        return self.describe(int(scenes[0])) | group


def distinct_names(sources: list[str]) -> list[str]:
    """Each file's name, with as many of its folders as tell it from the others."""
    parts = [re.split(r"[/\\]", source.rstrip("/\\")) for source in sources]
    names, undecided = list(sources), list(range(len(sources)))
    for depth in range(1, max(map(len, parts), default=0) + 1):
        endings = {number: "/".join(parts[number][-depth:]) for number in undecided}
        uses = Counter(endings.values())
        undecided = [number for number, ending in endings.items() if uses[ending] > 1]
        for number, ending in endings.items():
            names[number] = ending or "no source"
    return names
