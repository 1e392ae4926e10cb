"""The part of a picture that is ground: inside any frame, and clear of ragged margins."""

from typing import TypeAlias

import numpy as np

from crsr.imagery.classmaps import flatness
from crsr.imagery.picture import Mask, Pixels

Box: TypeAlias = tuple[slice, slice]
"""Rows and columns."""

_THINNEST_FRAME = 0.02  # of the side; the model does not notice less
_FRAME_LEVELS = 12  # JPEG ripples a frame by this much, near the picture
_FRINGE_PIXELS = 3
_SMALLEST_SIDE = 16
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
    top, bottom = _frame_depth(pixels), len(pixels) - _frame_depth(pixels[::-1])
    across = pixels[top : max(top + 1, bottom)].swapaxes(0, 1)
    return np.s_[top:bottom, _frame_depth(across) : len(across) - _frame_depth(across[::-1])]


def _frame_depth(pixels: Pixels) -> int:
    """How many of the first rows are a band of one colour, perhaps with writing on it."""
    colour = pixels[0, pixels.shape[1] // 2].astype(np.int16)
    if (pixels[0] == colour).all(axis=1).mean() < 0.5:
        return 0
    distances = np.abs(pixels[:, :: 1 + pixels.shape[1] // 256] - colour).max(axis=2)
    near = (distances <= _FRAME_LEVELS).mean(axis=1)
    exact_so_far = np.cumsum((distances == 0).mean(axis=1)) / np.arange(1, len(pixels) + 1)
    after = np.append(near[_FRINGE_PIXELS:], np.ones(_FRINGE_PIXELS))[: len(near)]
    # Water and sand are smooth too, but are not one exact colour, nor end along a straight line.
    [ends] = np.nonzero((near >= 0.98) & (exact_so_far >= 0.7) & (after < 0.75))
    depth = int(ends[-1]) + 1 if len(ends) else 0
    return depth if depth >= _THINNEST_FRAME * len(pixels) else 0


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
