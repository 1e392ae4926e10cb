"""The part of a picture that is ground: inside any frame, and clear of ragged margins."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from crsr.imagery.classmaps import flatness
from crsr.imagery.picture import Mask, Pixels

Box: TypeAlias = tuple[slice, slice]
"""Rows and columns."""

_THINNEST_FRAME = 0.02  # of the side; the model does not notice less
_FRAME_LEVELS = 20  # JPEG ripples a frame by this much, near the picture
_FRINGE_PIXELS = 3
_SMALLEST_SIDE = 32
_CELLS_ACROSS = 128
_CLEAN_EDGE = 0.9
_GROUND_KEPT = 0.7


def ground_box(pixels: Pixels, valid: Mask | None = None) -> Box:
    """What to keep of a picture. It is all of it, unless a smaller part is a photograph."""
    whole = np.s_[0 : pixels.shape[0], 0 : pixels.shape[1]]
    box = _inside_frame(pixels) if valid is None or valid.all() else _clear_of_gaps(valid)
    if box == whole or min(pixels[box].shape[:2]) < _SMALLEST_SIDE:
        return whole
    return whole if flatness(pixels[box], None if valid is None else valid[box]) else box


def _inside_frame(pixels: Pixels) -> Box:
    """A frame is a band of one colour along one side or more, perhaps with writing on it."""
    height, width = pixels.shape[:2]
    sides = pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]
    flat = (side for side in sides if (side == side[len(side) // 2]).all(axis=1).mean() >= 0.5)
    if (side := next(flat, None)) is None:
        return np.s_[0:height, 0:width]
    colour = side[len(side) // 2]
    steps = np.maximum(pixels, colour) - np.minimum(pixels, colour)
    distances = np.maximum(np.maximum(steps[..., 0], steps[..., 1]), steps[..., 2])
    is_other = distances > _FRAME_LEVELS
    rows = _busy_lines(is_other)
    columns = _busy_lines(is_other[rows].T)
    on_frame = is_other[rows, columns]
    if min(on_frame.shape) < _SMALLEST_SIDE or on_frame.mean() < 0.5:  # boats on a calm sea
        return np.s_[0:height, 0:width]
    return _unless_ground(distances[:, columns], rows), _unless_ground(distances[rows].T, columns)


def _busy_lines(is_other: Mask) -> slice:
    """From the first to the last row with much in it that is not the frame's colour."""
    shares = is_other.mean(axis=1)
    [busy] = np.nonzero(shares >= 0.6 * shares.max())
    return slice(int(busy[0]), int(busy[-1]) + 1)


def _unless_ground(distances: NDArray[np.uint8], rows: slice) -> slice:
    """`rows`, but reaching the edge again wherever what lies outside them is no frame."""

    def is_frame(outwards: NDArray[np.uint8]) -> bool:
        beyond = outwards[_FRINGE_PIXELS:]
        if len(outwards) < _THINNEST_FRAME * len(distances) or not len(beyond):
            return False
        # Water and sand are smooth too, but are not one exact colour, nor end along a line.
        return bool((beyond == 0).mean() >= 0.5 and (beyond[0] <= _FRAME_LEVELS).mean() >= 0.95)

    start = rows.start if is_frame(distances[: rows.start][::-1]) else 0
    return slice(start, rows.stop if is_frame(distances[rows.stop :]) else len(distances))


def _clear_of_gaps(valid: Mask) -> Box:
    """Cut away the emptiest edge, again and again, while most of the ground stays."""
    rows, columns = np.flatnonzero(valid.any(axis=1)), np.flatnonzero(valid.any(axis=0))
    if not len(rows):
        return np.s_[0:0, 0:0]
    edges = [int(rows[0]), int(rows[-1]) + 1, int(columns[0]), int(columns[-1]) + 1]
    step = -(-max(valid.shape) // _CELLS_ACROSS)
    to_spare = (1 - _GROUND_KEPT) * np.count_nonzero(valid)
    while True:
        inside = valid[edges[0] : edges[1], edges[2] : edges[3]]
        strips = [inside[:step], inside[-step:], inside[:, :step], inside[:, -step:]]
        worst = int(np.argmin([strip.mean() for strip in strips]))
        to_spare -= np.count_nonzero(strips[worst])
        if strips[worst].mean() >= _CLEAN_EDGE or to_spare < 0:
            return np.s_[edges[0] : edges[1], edges[2] : edges[3]]
        edges[worst] += -step if worst % 2 else step
