"""Telling photographs from class maps, masks and blanks, which have nothing to caption."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from crsr.imagery.picture import Mask, Pixels

CLASS_MAP, BLANK = "a class map", "blank"

_MOST_CLASSES = 64
_FEWEST_TONES = 16  # that a photograph has
_ROWS_EXAMINED = 64
_FLAT_SHARE = 0.8
# Smooth sand or water also repeats its colours, but moves between them in small steps.
_SHARP_STEP = 24
_GREY = 0x010101


def flatness(pixels: Pixels, valid: Mask | None = None) -> str | None:
    """BLANK for one colour, CLASS_MAP for patches of a few, and None for a photograph."""
    stride = max(1, len(pixels) // _ROWS_EXAMINED)
    rows = pixels[::stride].astype(np.int16)
    ground = np.ones(rows.shape[:2], bool) if valid is None else valid[::stride]
    change = np.abs(np.diff(rows, axis=1))
    steps = np.maximum(np.maximum(change[..., 0], change[..., 1]), change[..., 2])
    steps = steps[ground[:, 1:] & ground[:, :-1]]
    edges = steps[steps > 0]
    if len(edges) > (1 - _FLAT_SHARE) * len(steps):
        return None
    colours, areas = np.unique(rows[ground] @ np.array([1 << 16, 1 << 8, 1]), return_counts=True)
    if len(colours) <= 1:
        everything = pixels.reshape(-1, 3) if valid is None else pixels[valid]
        return BLANK if (everything == everything[:1]).all() else None  # a boat between the rows
    # Not quite all: shrinking blends the colours along the edges.
    has_few_colours = np.sort(areas)[-_MOST_CLASSES:].sum() >= 0.95 * areas.sum()
    has_hard_edges = len(edges) > 0 and np.median(edges) >= _SHARP_STEP
    # Class numbers saved as they are count up from 0 or 1, and look black.
    is_numbered = colours[0] <= _GREY and not (colours % _GREY).any() and len(areas) < _FEWEST_TONES
    return CLASS_MAP if is_numbered or (has_few_colours and has_hard_edges) else None


def is_class_band(band: NDArray[Any], valid: Mask, has_palette: bool) -> bool:
    """Whether a scene's one band holds class numbers, even speckled ones, and not brightness."""
    count = len(np.unique(band[valid]))
    if count > _MOST_CLASSES or count == 0:
        return False
    if has_palette or count < _FEWEST_TONES:
        return True
    same = (band[:, 1:] == band[:, :-1])[valid[:, 1:] & valid[:, :-1]]
    return bool(same.sum() >= _FLAT_SHARE * len(same))
