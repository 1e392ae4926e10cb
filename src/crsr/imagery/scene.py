"""A raster of any size, type and number of bands, read window by window as RGB."""

import datetime
import math
import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import rasterio
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from crsr.imagery.finding import one_source
from crsr.imagery.opening import Opener, array_raster, upload_raster
from crsr.imagery.picture import Mask, Pixels, fill_gaps
from crsr.imagery.placement import Points
from crsr.imagery.raster import Raster
from crsr.imagery.samples import Lattice, Sample, Window
from crsr.imagery.sources import Source
from crsr.imagery.survey import Survey

CHIP_SIDE = 1024
"""An image with no georeference and no side longer than this is a chip: one view, not a scene."""
VAST_METRES = 2_000_000

# Reading three pixels across for each one shown averages away noise; more only costs time.
_OVERSAMPLING = 3


class Scene:
    """Open imagery, from one file or many. Use it in a `with` block; threads may share it.

    `placement` takes (column, row) to coordinates in `crs`, as `transform` does for anything but
    a tilted camera. With no georeference that is the identity and `crs` is None; a world file
    alone gives a transform and no CRS. A scene stored as a mirror image is turned the right way.
    """

    def __init__(self, raster: Raster, name: str) -> None:
        self.raster, self.name = raster, name
        self.width, self.height, self.window = raster.width, raster.height, raster.window
        self.bands = raster.bands
        self.date: datetime.date | None = raster.date
        self.placement, self.transform = raster.placement, raster.placement.transform
        self.crs = rasterio.CRS.from_wkt(self.placement.crs) if self.placement.crs else None
        self.is_georeferenced: bool = not self.transform.is_identity
        has_no_scale = not self.is_georeferenced or self.placement.is_point
        self.is_chip = has_no_scale and max(self.width, self.height) <= CHIP_SIDE
        self.pixel_size_m = self.placement.pixel_size_m(self.width / 2, self.height / 2)
        """True metres across and down the middle pixel, or None."""
        has_no_collar = self.is_chip or raster.is_service or raster.palette is not None
        self._survey = Survey(raster, find_collar=not has_no_collar)

    @classmethod
    def open(
        cls,
        source: str | os.PathLike[str] | Source,
        *,
        bands: Sequence[int] | None = None,
        trusted: bool = True,
        placed: bool = True,
    ) -> Self:
        """Open one scene.

        Args:
            source: A file, a URL, a folder or archive of band files, a STAC item, a map service,
                or what `find_scenes` gave.
            bands: The numbers of red, green and blue, or of one band for grey.
            trusted: If False, only local files that hold their own pixels are opened.
            placed: If False, GPS tags, control points and RPCs are ignored.

        Raises:
            InputError: It cannot be read, or is not one scene. `NeedsTrust` is a kind of it.
        """
        if not isinstance(source, Source):
            source = one_source(os.fspath(source), trusted=trusted)
        return cls(Opener(bands, trusted, placed).open(source), source.name)

    @classmethod
    def from_array(
        cls, array: NDArray[Any], name: str, *, bands: Sequence[int] | None = None
    ) -> Self:
        return cls(array_raster(array, name, bands), name)

    @classmethod
    def from_upload(cls, data: bytes, name: str, *, bands: Sequence[int] | None = None) -> Self:
        return cls(upload_raster(data, name, bands), name)

    def close(self) -> None:
        self.raster.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def resolution_m(self) -> float | None:
        """The side, in true metres, of a square with a pixel's area."""
        return math.sqrt(math.prod(self.pixel_size_m)) if self.pixel_size_m else None

    @property
    def is_vast(self) -> bool:
        """Whether it spans so much of the globe that no one tile size in pixels suits it."""
        return (self.resolution_m or 0) * max(self.width, self.height) > VAST_METRES

    @property
    def is_class_map(self) -> bool:
        return len(self.bands) == 1 and not self.is_chip and self._survey.findings.is_class_map

    def to_pixels(self, points: ArrayLike, crs: str | None = None) -> Points:
        """The (column, row) of each (x, y) in `crs`, which by default is the scene's own."""
        return self.placement.to_pixels(points, crs, near=(self.width / 2, self.height / 2))

    def read(self, window: Window, out_shape: tuple[int, int]) -> tuple[Pixels, Mask]:
        """A window resized to (rows, columns), and where it is ground.

        The window may have fractional edges, and reach outside the scene.
        """
        rows, top, bottom = _overlap(window.row_off, window.height, self.height, out_shape[0])
        columns, left, right = _overlap(window.col_off, window.width, self.width, out_shape[1])
        rgb, valid = np.zeros((*out_shape, 3), np.uint8), np.zeros(out_shape, bool)
        size = valid[rows, columns].shape[::-1]
        if 0 in size:
            return rgb, valid
        step = self.step_for(min(window.height / out_shape[0], window.width / out_shape[1]))
        sample = self.sample(Window(left, top, right - left, bottom - top), step)
        pixels, ground = self.render(sample)
        (y0, y1), (x0, x1) = sample.lattice.pixel_ranges(self.width, self.height)
        x = np.interp([left, right], [x0, x1], [0, ground.shape[1]]).tolist()
        y = np.interp([top, bottom], [y0, y1], [0, ground.shape[0]]).tolist()
        box = (x[0], y[0], x[1], y[1])
        image = Image.fromarray(fill_gaps(pixels, ground))
        rgb[rows, columns] = np.asarray(image.resize(size, Image.Resampling.BICUBIC, box))
        valid[rows, columns] = Image.fromarray(ground).resize(size, Image.Resampling.NEAREST, box)
        return rgb, valid

    def step_for(self, reduction: float) -> int:
        """How many pixels to advance between samples, for a picture this many times smaller."""
        return max(math.ceil(reduction / _OVERSAMPLING), self.raster.overview_for(reduction))

    def lattice(self, window: Window, step: int) -> Lattice:
        return Lattice.covering(window, step, self.width, self.height)

    def sample(self, window: Window, step: int) -> Sample:
        """Every `step`-th pixel of a window inside the scene, from an overview if one fits."""
        return self.raster.sample(window, step)

    def render(self, sample: Sample) -> tuple[Pixels, Mask]:
        """A sample in 8-bit colour, and where it is ground."""
        values, valid = sample.values, self._survey.ground(sample)
        if (palette := self.raster.palette) is not None:
            colours = palette.take(values[0].astype(np.intp), axis=0, mode="clip")
            return np.ascontiguousarray(colours[..., :3]), valid & (colours[..., 3] > 0)
        values = self.raster.calibrated(values)
        if values.dtype != np.uint8 and (stretch := self._survey.findings.stretch):
            values = stretch.apply(values)
        return np.stack([*values] * (3 // len(values)), axis=-1), valid


def _overlap(start: float, length: float, limit: int, cells: int) -> tuple[slice, float, float]:
    """Of `cells` spread over a span, those that lie on 0..limit, and the span that they cover."""
    cell = length / cells
    first, stop = (min(max(round((edge - start) / cell), 0), cells) for edge in (0, limit))
    return slice(first, stop), max(0, start + first * cell), min(limit, start + stop * cell)
