"""The flat fill round a scene's ground, which files often fail to declare as nodata."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from rasterio import features

from crsr.imagery.picture import Mask
from crsr.imagery.samples import Lattice, Sample

_SMALLEST_COLLAR = 0.001  # as a share of the thumbnail
# JPEG smears a collar's edge by this many grey levels, over this many pixels.
_FRINGE_LEVELS = 16
_FRINGE_PIXELS = 8
_SHORTEST_RUN = 0.1  # of a window's side; less fill than that does not sway a caption
_SHARE_OF_A_SIDE = 0.25
_LONGEST_ROOF = 512  # pixels
# How far the ground beside a fill is from its colour, as a share of the way from black to white.
# Calm water and smooth sand fade into their neighbours, and burnt-out snow does so more steeply.
_SHARP_EDGE, _SHARP_EDGE_OF_WHITE = 0.03, 0.12
_FLAT_SHARE = 0.8
_SIDES: tuple[Any, ...] = (np.s_[..., 0, :], np.s_[..., -1, :], np.s_[..., :, 0], np.s_[..., :, -1])


def may_hold_collar(values: NDArray[Any], valid: Mask) -> bool:
    """A quick test. A collar comes in from outside, across the window's rim or from a gap."""
    if not valid.all() and np.count_nonzero(_is_black(values) & valid) >= _FRINGE_PIXELS:
        return True
    for side in _SIDES:
        line = values[side]
        changes = np.flatnonzero((line[:, 1:] != line[:, :-1]).any(axis=0) | ~valid[side][1:])
        longest_run = np.diff(changes, prepend=-1, append=line.shape[1] - 1).max()
        is_black = np.count_nonzero(_is_black(line) & valid[side]) >= _FRINGE_PIXELS
        if is_black or longest_run >= max(_FRINGE_PIXELS, _SHORTEST_RUN * line.shape[1]):
            return True
    return False


@dataclass(frozen=True)
class Collar:
    """Roughly where the fills lie in a scene or a region of it, on a thumbnail's lattice."""

    fills: tuple[tuple[NDArray[Any], Mask], ...]
    """Each one's colour and cells."""
    lattice: Lattice

    @classmethod
    def find(cls, thumbnail: Sample, valid: Mask, cut_sides: tuple[bool, ...]) -> Self:
        """`cut_sides` says whether the scene goes on beyond the top, bottom, left and right."""
        values = thumbnail.values
        reach = max(2, _FRINGE_PIXELS // thumbnail.lattice.step)
        rim = np.ones(valid.shape, bool)
        rim[1:-1, 1:-1] = False
        black = _patches(_is_black(values) | ~valid, touching=rim) & valid
        fills = [(np.zeros(len(values), values.dtype), black)]
        for colour in _colours_on_the_rim(values, valid & ~black):
            same = _is_near(values, colour, 0) & valid
            patch = _patches(same, touching=_anchors(same, cut_sides, thumbnail.lattice.step))
            if patch.any() and _ends_as_a_fill(
                values, valid & ~black, patch, reach, any(cut_sides)
            ):
                fills.append((colour, patch))
        found = tuple((colour, _grow(patch, reach)) for colour, patch in fills if patch.any())
        return cls(found, thumbnail.lattice)

    def covers(
        self, values: NDArray[Any], rows: NDArray[np.int64], columns: NDArray[np.int64]
    ) -> Mask:
        """Exactly which of these pixels, from those rows and columns of the scene, are collar."""
        down, across = self.lattice.cells_of(rows, columns)
        covered = np.zeros(values.shape[1:], bool)
        for colour, cells in self.fills:
            if (near := cells[down][:, across]).any():
                covered |= near & _is_near(values, colour, _FRINGE_LEVELS)
        return covered


def _colours_on_the_rim(values: NDArray[Any], valid: Mask) -> Iterator[NDArray[Any]]:
    """Those that are repeated along it, the commonest few first."""
    rim = np.concatenate([values[side][:, valid[side]] for side in _SIDES], axis=1)
    colours, counts = np.unique(rim, axis=1, return_counts=True)
    for index in np.argsort(-counts, kind="stable")[:3]:
        if counts[index] >= _FRINGE_PIXELS:
            yield colours[:, index]


def _anchors(same: Mask, cut_sides: tuple[bool, ...], step: int) -> Mask:
    """Where a fill may start. A flat roof at the edge holds no corner, nor much of a side."""
    anchors = np.zeros(same.shape, bool)
    for side, is_cut in zip(_SIDES, cut_sides, strict=True):
        enough = min(_SHARE_OF_A_SIDE * len(same[side]), _LONGEST_ROOF / step)
        anchors[side] |= is_cut or np.count_nonzero(same[side]) >= enough
    anchors[[0, 0, -1, -1], [0, -1, 0, -1]] = True
    return anchors


def _ends_as_a_fill(
    values: NDArray[Any], valid: Mask, patch: Mask, reach: int, is_region: bool
) -> bool:
    """Whether a flat patch ends sharply, at ground that is not itself made of flat patches."""
    colour, rest = values[:, patch][:, :1].astype(np.float64), valid & ~patch
    is_bytes = values.dtype == np.uint8
    if not (beside := _grow(patch, reach) & rest).any():
        return is_region or (is_bytes and colour.min() >= 254)
    repeats = (values[..., 1:] == values[..., :-1]).all(axis=0)[rest[:, 1:]]
    if repeats.size and repeats.mean() >= _FLAT_SHARE:  # a class map
        return False
    low, high = (0, 255) if is_bytes else np.percentile(values[:, rest], [1, 99])
    distances = np.abs(values[:, beside] - colour).max(axis=0)
    if colour.min() >= high - 1:
        return bool(np.median(distances) > _SHARP_EDGE_OF_WHITE * (high - low))
    return bool(np.percentile(distances, 25) > _SHARP_EDGE * (high - low))


def _is_black(values: NDArray[Any]) -> Mask:
    return np.asarray((values <= 1 if values.dtype == np.uint8 else values == 0).all(axis=0))


def _is_near(values: NDArray[Any], colour: NDArray[Any], levels: int) -> Mask:
    """Only 8-bit data has been through JPEG; any other must match exactly."""
    colour = colour[:, None, None]
    if values.dtype != np.uint8 or not levels:
        return np.asarray((values == colour).all(axis=0))
    return np.asarray((np.maximum(values, colour) - np.minimum(values, colour) <= levels).all(0))


def _patches(blank: Mask, touching: Mask) -> Mask:
    """The connected parts of `blank` that are of some size and reach `touching`."""
    smallest = int(_SMALLEST_COLLAR * blank.size)
    if not (blank & touching).any() or np.count_nonzero(blank) < smallest:
        return np.zeros_like(blank)
    large = blank.astype(np.uint8)
    if smallest > 1:
        large = features.sieve(large, smallest)
    outlines = [outline for outline, _ in features.shapes(large, mask=large)]
    if not outlines:
        return np.zeros_like(blank)
    numbered = zip(outlines, range(1, len(outlines) + 1), strict=True)
    labels = features.rasterize(numbered, blank.shape, dtype="int32")
    return np.asarray(blank & (labels > 0) & np.isin(labels, labels[touching]))


def _grow(mask: Mask, reach: int) -> Mask:
    grown = mask.copy()
    for _ in range(reach):
        for side in (grown, grown[::-1], grown.T, grown.T[::-1]):
            side[1:] |= side[:-1].copy()
    return grown
