"""One GDAL dataset as a `Raster`: the right way up, and read again if the network fails."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import rasterio
from numpy.typing import NDArray
from rasterio import Affine
from rasterio.enums import MaskFlags

from crsr.errors import InputError
from crsr.imagery import gdal
from crsr.imagery.bands import Band, choose_bands, find_alpha
from crsr.imagery.dates import date_of
from crsr.imagery.masks import has_data
from crsr.imagery.placement import Placement
from crsr.imagery.raster import Layout, Raster
from crsr.imagery.samples import Lattice, Sample
from crsr.imagery.sidecars import find_sidecar
from crsr.imagery.sources import Part
from crsr.imagery.urls import is_local_file, is_url, without_credentials

log = logging.getLogger(__name__)

_ONLINE_DRIVERS = {"WMS", "WMTS"}
_SERVICE_DRIVERS = {*_ONLINE_DRIVERS, "MBTiles"}
_REFERRING_DRIVERS = {"VRT", "GTI", "STACIT"}  # local files whose pixels may be anywhere
_GLANCE_SIDE = 32


class DatasetRaster(Raster):
    def __init__(
        self,
        connect: Callable[[ExitStack, bool], gdal.Dataset],
        part: Part,
        name: str,
        bands: Sequence[int] | None,
    ) -> None:
        """`connect(cleanup, afresh)` opens the dataset, and again after a read has failed."""
        self._connect, self._part, self._name = connect, part, name
        self._lock, self._cleanup = threading.RLock(), ExitStack()
        try:
            if is_url(part.location):
                gdal.persistently(lambda attempt: self._open(afresh=attempt > 0))
            else:
                self._open(afresh=False)
            with gdal.gdal_errors(name, "its header is damaged", part.location):
                self._read_header(self._dataset, bands)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with self._lock, rasterio.Env():  # Outside one, GDAL prints its messages, URLs and all.
            self._cleanup.close()

    def read(self, lattice: Lattice) -> Sample:
        # GDAL may go band by band. Blocks that have left its cache are then decoded again.
        decoded = (lattice.step / self.overview_for(lattice.step)) ** 2 * self._pixel_bytes
        rows = max(1, int(gdal.BLOCK_CACHE_BYTES / 4 / len(lattice.columns) / decoded))
        with self._lock:
            return Sample.stacked(lattice, [self._read_slice(s) for s in lattice.slices(rows)])

    def _open(self, *, afresh: bool) -> None:
        with ExitStack() as cleanup:
            dataset = self._connect(cleanup, afresh)
            self.close()
            self._dataset, self._cleanup = dataset, cleanup.pop_all()

    def _read_header(self, dataset: gdal.Dataset, wanted: Sequence[int] | None) -> None:
        part, name = self._part, self._name
        self.width, self.height = dataset.width, dataset.height
        self.is_service = dataset.driver in _SERVICE_DRIVERS
        self.is_remote = is_url(part.location) or dataset.driver in _ONLINE_DRIVERS
        self._may_use_network = self.is_remote or dataset.driver in _REFERRING_DRIVERS
        described = _describe_bands(dataset, name)
        self.bands = choose_bands(name, described, wanted, partial(_varies, dataset))
        self._alpha_band = find_alpha(described, self.bands)
        first = described[self.bands[0] - 1]
        if len(self.bands) == 1 and first.tag == "palette":
            self.palette = _read_palette(dataset, first)
        flags = dataset.mask_flag_enums[first.number - 1]
        self._has_mask = MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags
        self._nodata = [_first(dataset.nodatavals[n - 1], part.nodata) for n in self.bands]
        self._white = _white_that_means_black(dataset) if self.palette is None else None
        self._pixel_bytes = sum(np.dtype(dtype).itemsize for dtype in dataset.dtypes)
        scales = part.scales if len(part.scales) == dataset.count else dataset.scales
        offsets = part.offsets if len(part.offsets) == dataset.count else dataset.offsets
        self.calibration = tuple((scales[n - 1] or 1, offsets[n - 1]) for n in self.bands)
        self.overviews = dataset.overviews(first.number)
        self.block_shape = dataset.block_shapes[0]
        self.is_in_strips = self.block_shape[1] >= self.width or dataset.driver == "VRT"
        self.date = date_of(name, dataset.tags(ns="IMAGERY") | dataset.tags())
        self._place(dataset)
        if not self.is_service and self.palette is None:
            has_alpha = self._alpha_band is not None
            self.layout = Layout(first.dtype, self.bands, has_alpha, self.calibration)

    def _place(self, dataset: gdal.Dataset) -> None:
        transform = Affine.identity() if dataset.transform.is_degenerate else dataset.transform
        crs = None
        if not transform.is_identity:
            crs = dataset.crs.to_wkt() if dataset.crs else _read_prj(self._part.location)
        # Stored south-up or east to west, the picture is a mirror image of the ground. With no
        # CRS, such a transform is only that of a window cut from a plain image.
        self._mirrored_axis = None
        if crs and transform.determinant > 0:
            self._mirrored_axis = -1 if transform.a < 0 else -2
            a, b, c, d, e, f = tuple(transform)[:6]
            if self._mirrored_axis == -1:
                transform = Affine(-a, b, c + a * self.width, -d, e, f + d * self.width)
            else:
                transform = Affine(a, -b, c + b * self.height, d, -e, f + e * self.height)
        self.placement = Placement(transform, crs)

    def _read_slice(self, lattice: Lattice) -> Sample:
        def attempt(number: int) -> Sample:
            if number > 0:
                self._open(afresh=True)
            with gdal.gdal_errors(self._name, fault, self._part.location):
                return self._decode(lattice)

        is_online = self.is_service and self.is_remote
        fault = "the server sent no picture" if is_online else "the image is damaged or cut off"
        return gdal.persistently(attempt) if self._may_use_network else attempt(0)

    def _decode(self, lattice: Lattice) -> Sample:
        window = list(lattice.pixel_ranges(self.width, self.height))
        if axis := self._mirrored_axis:
            length = (self.height, self.width)[axis]
            window[axis] = (length - window[axis][1], length - window[axis][0])
        # GDAL is not asked to average: it would weight the colours by a false alpha band.
        area = {"window": tuple(window), "out_shape": lattice.shape}
        numbers = [*self.bands, self._alpha_band] if self._alpha_band else list(self.bands)
        dataset = self._dataset
        if len(set(dataset.dtypes)) == 1:
            bands = dataset.read(numbers, **area)
        else:
            bands = [dataset.read(number, **area) for number in numbers]
        values = np.asarray(bands[: len(self.bands)])
        declared = has_data(values, self._nodata)
        if self._has_mask:
            declared &= dataset.read_masks(self.bands[0], **area) > 0
        if self._white is not None:
            values = self._white - values
        alpha = bands[-1] if self._alpha_band else None
        if axis:
            values, declared = np.flip(values, axis), np.flip(declared, axis)
            alpha = None if alpha is None else np.flip(alpha, axis)
        return Sample(lattice, values, declared, alpha)


def _first(*values: float | None) -> float | None:
    return next((value for value in values if value is not None), None)


def _describe_bands(dataset: gdal.Dataset, name: str) -> list[Band]:
    if dataset.count == 0:
        parts = dataset.subdatasets
        example = f", such as {without_credentials(parts[0])}" if parts else ""
        raise InputError(name, f"it has no bands of its own; name one of its parts{example}")
    if any(dtype.startswith("complex") for dtype in dataset.dtypes):
        raise InputError(name, "it holds complex numbers, as radar does, and not a picture")
    facts = zip(dataset.colorinterp, dataset.descriptions, dataset.dtypes, strict=True)
    return [
        Band(number, tag.name.lower(), description or "", dtype)
        for number, (tag, description, dtype) in enumerate(facts, start=1)
    ]


def _varies(dataset: gdal.Dataset, number: int) -> bool:
    """Whether a band is more than a constant, or a mask of two values, along a few rows."""
    rows = np.unique(np.linspace(0, dataset.height - 1, _GLANCE_SIDE).astype(int)).tolist()
    shape = (1, min(dataset.width, _GLANCE_SIDE**2))
    seen: set[Any] = set()
    for row in sorted(rows, key=lambda row: abs(row - dataset.height / 2)):
        line = dataset.read(number, window=((row, row + 1), (0, dataset.width)), out_shape=shape)
        seen.update(line[np.isfinite(line)].tolist())
        if len(seen) > 2:
            return True
    return False


def _read_palette(dataset: gdal.Dataset, band: Band) -> NDArray[np.uint8] | None:
    try:
        return np.array(list(dataset.colormap(band.number).values()), np.uint8)
    except ValueError:  # tagged as a palette, with no table
        return None


def _white_that_means_black(dataset: gdal.Dataset) -> int | None:
    """For a TIFF that counts darkness, the value to subtract its numbers from."""
    if dataset.tags(ns="IMAGE_STRUCTURE").get("MINISWHITE") != "YES":
        return None
    dtype = np.dtype(dataset.dtypes[0])
    bits = int(dataset.tags(1, ns="IMAGE_STRUCTURE").get("NBITS", 8 * dtype.itemsize))
    return (1 << bits) - 1 if dtype.kind == "u" else 0


def _read_prj(location: str) -> str | None:
    """The CRS in a `.prj` beside the file, as ArcGIS writes one for a world file."""
    prj = find_sidecar(Path(location), ".prj") if is_local_file(location) else None
    if prj is None or not prj.is_file():
        return None
    try:
        crs = pyproj.CRS(prj.read_text("utf-8-sig", errors="replace").strip())
    except (OSError, pyproj.exceptions.CRSError):
        log.warning("%s cannot be read as a CRS; save it as WKT", prj)
        return None
    return str(rasterio.CRS.from_user_input(crs.to_epsg(min_confidence=90) or crs).to_wkt())
