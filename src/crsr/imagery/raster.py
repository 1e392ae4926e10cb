"""A grid of raw numbers with a place, whether it lies in one file or in many."""

import datetime
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crsr.errors import InputError
from crsr.imagery.placement import Placement
from crsr.imagery.samples import Lattice, Sample, Window


class Layout(NamedTuple):
    """Equal for two files whose numbers mean the same."""

    dtype: str
    bands: tuple[int, ...]
    has_alpha: bool
    calibration: tuple[tuple[float, float], ...]


class Raster(ABC):
    """Threads may share one."""

    width: int
    height: int
    placement: Placement
    bands: tuple[int, ...]
    """The numbers of the bands that are read: three, or one."""
    date: datetime.date | None = None
    overviews: Sequence[int] = ()
    block_shape: tuple[int, int] = (256, 256)
    palette: NDArray[np.uint8] | None = None
    """[entries, 4]: red, green, blue and alpha."""
    calibration: tuple[tuple[float, float], ...] = ()
    """The scale and the offset of each band that is read."""
    layout: Layout | None = None
    """None for what cannot join a mosaic."""
    is_in_strips = False
    """Whether reading a window may decode the raster's whole width, as a VRT's sources can."""
    is_remote = False
    is_photograph = False
    """Whether only its camera's GPS places it."""
    is_service = False
    """Whether it is a pyramid of map tiles, which has no edge of its own to count tiles from."""

    @abstractmethod
    def read(self, lattice: Lattice) -> Sample:
        """The pixel at the middle of each cell, from an overview if one fits."""

    @abstractmethod
    def close(self) -> None: ...

    def take_faults(self) -> Mapping[int, InputError]:
        """The parts that could not be read since the last call, and left gaps, by their numbers."""
        return {}

    def part_at(self, column: float, row: float) -> int:
        """The number of the part that shows a pixel, where they lie side by side."""
        return 0

    @property
    def window(self) -> Window:
        return Window(0, 0, self.width, self.height)

    def sample(self, window: Window, step: int) -> Sample:
        """Every `step`-th pixel of a window inside the raster."""
        return self.read(Lattice.covering(window, step, self.width, self.height))

    def overview_for(self, step: float) -> int:
        return max([1, *(factor for factor in self.overviews if factor <= step)])

    def calibrated(self, values: NDArray[Any]) -> NDArray[Any]:
        """Raw [bands, height, width] in the units that the file means."""
        kinds = set(self.calibration)
        # What bytes share cannot change the balance of their colours, so they stay as they are.
        is_for_show = values.dtype == np.uint8 and len(kinds) == 1 and self.calibration[0][0] > 0
        if kinds <= {(1, 0)} or is_for_show:
            return values
        scales, offsets = np.array(self.calibration).T[..., None, None]
        with np.errstate(over="ignore", invalid="ignore"):  # nodata may be NaN or -3.4e38
            return np.asarray(values * scales + offsets, np.float32)
