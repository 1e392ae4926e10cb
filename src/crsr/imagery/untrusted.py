"""Opening a stranger's raster, so that nothing in it or beside it can reach another file or URL."""

import math
import os
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path

import numpy as np
from rasterio.io import DatasetReader, MemoryFile

from crsr.errors import InputError
from crsr.imagery.archives import archive_of, gdal_name, members
from crsr.imagery.gdal import Dataset, gdal_errors
from crsr.imagery.sources import NeedsTrust
from crsr.imagery.urls import is_local_file

MAX_UPLOAD_DECODED_BYTES = 512 << 20

# Formats that hold their own pixels. A VRT, for one, would fetch them from wherever it says.
_UPLOAD_DRIVERS = ["GTiff", "PNG", "JPEG", "JP2OpenJPEG"]
_FILE_DRIVERS = [*_UPLOAD_DRIVERS, "WEBP", "BMP", "GIF", "MBTiles"]
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_RASTER_SIDECARS = (".ovr", ".msk", ".aux")


def open_upload(data: bytes, name: str, cleanup: ExitStack) -> Dataset:
    """Raises InputError for what is no plain image, or decodes to too much."""
    with gdal_errors(name, "it cannot be opened"):
        file = cleanup.enter_context(MemoryFile(data))
    dataset = _open_self_contained(file.name, name, _UPLOAD_DRIVERS)
    cleanup.callback(dataset.close)
    # Reading a block takes several times its size, and one strip may be the whole image.
    decoded = sum(
        max(math.prod(dataset.shape), 4 * math.prod(block)) * _bytes_per_value(dtype)
        for block, dtype in zip(dataset.block_shapes, dataset.dtypes, strict=True)
    )
    if decoded > MAX_UPLOAD_DECODED_BYTES:
        limit = MAX_UPLOAD_DECODED_BYTES >> 20
        raise InputError(name, f"it decodes to more than {limit} MB; use `crsr map` on it")
    return dataset


def open_file(location: str, name: str) -> Dataset:
    """Raises NeedsTrust for anything but a local file that holds its own pixels."""
    if not is_local_file(location):
        raise NeedsTrust.for_address(name)
    path = Path(location)
    # GDAL opens overviews and masks in whatever format they turn out to be.
    folder = archive_of(location) or path.parent
    for sidecar in _raster_sidecars(folder, folder.stat().st_mtime_ns):
        if sidecar.name.lower().startswith(f"{path.stem.lower()}."):
            if not _is_tiff(sidecar):
                raise _may_refer_elsewhere(name, sidecar)
            _open_plain(sidecar, name).close()
    return _open_plain(path, name)


def _open_self_contained(path: str, name: str, drivers: list[str]) -> Dataset:
    with gdal_errors(name, "it cannot be opened"):
        dataset = DatasetReader(path, driver=drivers)
        # GDAL would open the file that this metadata names as soon as pixels were asked for.
        if dataset.tags(ns="OVERVIEWS"):
            dataset.close()
            raise InputError(name, "it may not refer to another file for its overviews")
    return dataset


def _open_plain(path: Path, name: str) -> Dataset:
    try:
        return _open_self_contained(gdal_name(os.fspath(path)), name, _FILE_DRIVERS)
    except InputError as error:
        raise _may_refer_elsewhere(name, path) from error


@lru_cache(maxsize=64)
def _raster_sidecars(folder: Path, changed_at: int) -> list[Path]:
    """Listed again whenever the folder, or the archive, has changed."""
    paths = folder.iterdir() if folder.is_dir() else members(folder)
    return [path for path in paths if path.suffix.lower() in _RASTER_SIDECARS]


def _is_tiff(path: Path) -> bool:
    # GDAL takes a path with XML in it for that XML.
    if "<" in os.fspath(path) or not path.is_file() or path.is_symlink():
        return False
    with path.open("rb") as file:
        return file.read(4) in _TIFF_SIGNATURES


def _may_refer_elsewhere(name: str, path: Path) -> NeedsTrust:
    return NeedsTrust(name, f"{path.name} is not a plain image, and could refer to other files")


def _bytes_per_value(dtype: str) -> int:
    return 4 if dtype == "complex_int16" else np.dtype(dtype).itemsize  # NumPy lacks that one
