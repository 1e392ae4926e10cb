"""The rows and columns that tiles were cut in, recovered from their corners."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import shapely

from crsr.finding.arrays import Ints
from crsr.finding.measures import Floats

TOLERANCE = 2e-3
"""How far a corner may lie from its place in a sheet, as a share of a tile's side."""

_LEAST_STRIDE = 0.015  # of a side; the greatest overlap leaves 0.1, and a quarter of it at an edge
_MOST_PLACES = 16  # for each tile; a sparser sheet, such as a corridor, is cut up


class Spans(NamedTuple):
    """Where the rows, or the columns, begin and end, in order. They may overlap or leave gaps."""

    starts: Floats
    ends: Floats

    @classmethod
    def fit(cls, starts: Floats, ends: Floats) -> tuple[Self, Ints]:
        """The spans of some tiles, and the one that each tile is in."""
        numbers, firsts = _clusters(starts, _LEAST_STRIDE)
        lasts = np.bincount(numbers, ends) / np.bincount(numbers)
        # A tile's end and the next one's start become one number, or they would not touch.
        edge_numbers, edges = _clusters(np.concatenate([firsts, lasts]), TOLERANCE)
        return cls(*np.split(edges[edge_numbers], 2)), numbers

    @property
    def middles(self) -> Floats:
        return (self.starts + self.ends) / 2

    def nearest(self, places: Floats) -> Ints:
        """The span whose middle is nearest to each place."""
        return np.searchsorted((self.ends[:-1] + self.starts[1:]) / 2, places)


@dataclass(frozen=True, eq=False)
class Sheet:
    """Tiles of one scene that lie in rows and columns. Its units are about one tile's side."""

    tiles: Ints
    """[rows, columns]: each tile's row in the layer, or -1 where there is none."""
    down: Spans
    across: Spans
    frame: Floats
    """[4, 2]: the point `(u, v)` lies at `(1, u, v, uv) @ frame` in the layer's CRS."""

    def to_world(self, across: Floats, down: Floats) -> Floats:
        """[..., 2]: points of the sheet in the layer's CRS."""
        u, v = across[..., None], down[..., None]
        origin, right, below, twist = self.frame
        points: Floats = origin + u * right + v * below + u * v * twist
        return points

    def boxes(self, left: Floats, top: Floats, right: Floats, bottom: Floats) -> Floats:
        """[n, 4, 2]: the corners, in the layer's CRS, of rectangles of the sheet."""
        return self.to_world(np.c_[left, left, right, right], np.c_[top, bottom, bottom, top])

    def tiles_near(self, shape: shapely.Geometry) -> Ints:
        """The rows of the tiles that meet a shape's bounds in the sheet, or nearly do."""
        if self.tiles.size == 1:
            return self.tiles.ravel()
        u, v = np.linalg.solve(
            self.frame[1:3].T, (shapely.get_coordinates(shape) - self.frame[0]).T
        )
        rows, columns = (
            (spans.ends >= places.min() - _LEAST_STRIDE)
            & (spans.starts <= places.max() + _LEAST_STRIDE)
            for spans, places in ((self.down, v), (self.across, u))
        )
        tiles: Ints = self.tiles[np.ix_(rows, columns)]
        return tiles[tiles >= 0]

    @property
    def outline(self) -> shapely.Polygon:
        """A polygon that holds all its tiles."""
        (left, right), (top, bottom) = self.across, self.down
        return shapely.Polygon(self.boxes(left[:1], top[:1], right[-1:], bottom[-1:])[0])

    @property
    def unit_area(self) -> float:
        """The area of one square unit of the sheet, in those of the layer's CRS."""
        _, right, below, twist = self.frame
        return abs(float(np.linalg.det([right + twist / 2, below + twist / 2])))


def sheets_of(rows: Ints, corners: Floats) -> Iterator[Sheet]:
    """Sheets that between them hold each of a scene's tiles once.

    A scene in its own CRS gives one. One that was reprojected, or shot at a slant, has curved rows,
    and is halved until they are straight enough.

    Args:
        rows: The tiles' rows in the layer.
        corners: [tiles, 4, 2], as `picture_corners` gives them.
    """
    top_left, bottom_left, bottom_right, top_right = corners.mean(axis=0)
    right, below = top_right - top_left, bottom_left - top_left
    if len(rows) == 1:
        whole = Spans(np.zeros(1), np.ones(1))
        frame = np.array([top_left, right, below, bottom_right - top_right - below])
        yield Sheet(rows[None], whole, whole, frame)
        return
    # Tiles that an editor has turned about may cancel in the mean; they then fail the fit below.
    to_sheet = np.linalg.pinv(np.array([right, below]))
    u, v = to_sheet.T @ (corners - top_left).transpose(2, 1, 0).reshape(2, -1)
    u, v = u.reshape(4, -1), v.reshape(4, -1)
    across, column = Spans.fit(u[0], u[2])
    down, row = Spans.fit(v[0], v[2])
    shape = len(down.starts), len(across.starts)
    errors = (
        u[:2] - across.starts[column],
        u[2:] - across.ends[column],
        v[::3] - down.starts[row],
        v[1:3] - down.ends[row],
    )
    is_straight = all(np.abs(error).max() <= TOLERANCE for error in errors)
    is_ordered = all(
        (np.diff(a.ends) > 0).all() and (a.ends > a.starts).all() for a in (down, across)
    )
    if is_straight and is_ordered and shape[0] * shape[1] <= _MOST_PLACES * len(rows):
        tiles = np.full(shape, -1)
        tiles[row, column] = rows
        if np.count_nonzero(tiles >= 0) == len(rows):
            yield Sheet(tiles, down, across, np.array([top_left, right, below, (0, 0)]))
            return
    longer = u[0] if np.ptp(u[0]) > np.ptp(v[0]) else v[0]
    for half in np.array_split(np.argsort(longer, kind="stable"), 2):
        yield from sheets_of(rows[half], corners[half])


def _clusters(values: Floats, gap: float) -> tuple[Ints, Floats]:
    """Each value's group, where groups lie more than `gap` apart, and the groups' means."""
    ordered = np.sort(values)
    numbers = np.searchsorted(ordered[1:][np.diff(ordered) > gap], values, side="right")
    return numbers, np.bincount(numbers, values) / np.bincount(numbers)
