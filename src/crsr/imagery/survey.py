"""What is decided once for a whole scene, at a cost that does not grow with the scene."""

import itertools
import threading
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crsr.imagery.classmaps import is_class_band
from crsr.imagery.collars import Collar, may_hold_collar
from crsr.imagery.masks import looks_like_alpha
from crsr.imagery.picture import Mask
from crsr.imagery.raster import Raster
from crsr.imagery.samples import Sample, Window
from crsr.imagery.stretch import Stretch

SURVEY_SIDE = 1024
MOST_DECODED_PIXELS = 64_000_000
"""If a thumbnail would take more, a scene is judged by patches, and its collar region by region."""
REGION_SIDE = 4096

_PATCHES_ACROSS, _PATCH_SIDE = 12, 64
_FEWEST_PATCHES = 8
_REGIONS_KEPT = 64


@dataclass(frozen=True)
class Findings:
    alpha_is_real: bool
    stretch: Stretch | None
    """None for 8-bit data, which is left as it is."""
    is_class_map: bool
    collar: Collar | None


class Survey:
    """Reads nothing until it is asked. Threads may share it."""

    def __init__(self, raster: Raster, *, find_collar: bool) -> None:
        self._raster, self._find_collar = raster, find_collar
        self._lock = threading.RLock()
        self._collar_of = lru_cache(_REGIONS_KEPT)(self._find_collar_of)
        overview = raster.overview_for(_thumbnail_step(raster.window))
        self._is_small = raster.width * raster.height / overview**2 <= MOST_DECODED_PIXELS

    @property
    def findings(self) -> Findings:
        with self._lock:
            return self._findings

    def ground(self, sample: Sample) -> Mask:
        """Where a sample is ground."""
        valid = self._opaque(sample)
        if not (self._find_collar and may_hold_collar(sample.values, valid)):
            return valid
        rows, columns = sample.lattice.centres()
        if self._is_small:
            collar = self.findings.collar
            return valid & ~collar.covers(sample.values, rows, columns) if collar else valid
        valid = valid.copy()
        # A file in strips is decoded across its whole width anyway.
        across = columns * 0 if self._raster.is_in_strips else columns
        for (row, down), (column, along) in itertools.product(_regions(rows), _regions(across)):
            with self._lock:
                collar = self._collar_of(row, column)
            values = sample.values[:, down, along]
            valid[down, along] &= ~collar.covers(values, rows[down], columns[along])
        return valid

    def _opaque(self, sample: Sample) -> Mask:
        if sample.alpha is None or sample.alpha.all():
            return sample.declared
        is_real = self._raster.is_service or self.findings.alpha_is_real
        return sample.declared & (sample.alpha > 0) if is_real else sample.declared

    @cached_property
    def _findings(self) -> Findings:
        raster = self._raster
        patches = None if self._is_small else self._patches()
        sample = patches or raster.sample(raster.window, _thumbnail_step(raster.window))
        values, valid, collar = sample.values, sample.declared, None
        alpha_is_real = False
        if sample.alpha is not None and (alpha_is_real := looks_like_alpha(sample.alpha)):
            valid = valid & (sample.alpha > 0)
        if self._find_collar and not patches:
            collar = Collar.find(sample, valid, (False,) * 4)
            valid = valid & ~collar.covers(values, *sample.lattice.centres())
        is_class_map = len(values) == 1 and is_class_band(
            values[0], valid, raster.palette is not None
        )
        values = raster.calibrated(values)
        stretch = None if values.dtype == np.uint8 else Stretch.fit(values[:, valid])
        return Findings(alpha_is_real, stretch, is_class_map, collar)

    def _patches(self) -> Sample | None:
        """Squares from all over the scene, one below another; None if too few are of ground."""
        raster, middles = self._raster, (np.arange(_PATCHES_ACROSS) + 0.5) / _PATCHES_ACROSS
        side = min(_PATCH_SIDE, raster.width, raster.height)
        lefts, tops = ((middles * (n - side)).astype(int) for n in (raster.width, raster.height))
        corners = itertools.product(tops.tolist(), lefts.tolist())
        squares = [raster.sample(Window(left, top, side, side), 1) for top, left in corners]
        # One that lies in a collar, or across its edge, has a whole side of one colour.
        ground = [s for s in squares if s.declared.any() and not _has_a_flat_side(s.values)]
        return Sample.stacked(ground[0].lattice, ground) if len(ground) >= _FEWEST_PATCHES else None

    def _find_collar_of(self, row: int, column: int) -> Collar:
        """A fill must cross the margin round the region, which is more than a roof can do."""
        raster, margin = self._raster, REGION_SIDE // 8
        top, left = (max(0, n * REGION_SIDE - margin) for n in (row, column))
        bottom = min(raster.height, (row + 1) * REGION_SIDE + margin)
        right = min(raster.width, (column + 1) * REGION_SIDE + margin)
        right = raster.width if raster.is_in_strips else right
        step = max(1, REGION_SIDE // 512)
        thumbnail = raster.sample(Window(left, top, right - left, bottom - top), step)
        cut_sides = (top > 0, bottom < raster.height, left > 0, right < raster.width)
        return Collar.find(thumbnail, self._opaque(thumbnail), cut_sides)


def _thumbnail_step(window: Window) -> int:
    return int(-(-max(window.width, window.height) // SURVEY_SIDE))


def _regions(pixels: NDArray[np.int64]) -> list[tuple[int, slice]]:
    """The regions that some rising rows or columns lie in, and which of them lie in each."""
    numbers, starts = np.unique(pixels // REGION_SIDE, return_index=True)
    stops = [*starts[1:], len(pixels)]
    return [(int(n), slice(a, b)) for n, a, b in zip(numbers, starts, stops, strict=True)]


def _has_a_flat_side(values: NDArray[Any]) -> bool:
    sides = values[:, 0], values[:, -1], values[:, :, 0], values[:, :, -1]
    return any((side == side[:, :1]).all() for side in sides)
