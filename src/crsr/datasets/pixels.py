"""Images that a table holds itself. Each is kept as a file in the cache, named by its content."""

import hashlib
import io
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image, UnidentifiedImageError

from crsr.files import atomic_path, cache_folder
from crsr.imagery.reading import read_image
from crsr.imagery.tensors import as_array, is_array

_TIFF_MARKS = (b"II", b"MM")
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "JPEG2000", "GIF")


class StoredImage(NamedTuple):
    path: Path
    name: str
    """The file name that the table gives with the pixels, or an empty string."""


def stored(value: Any, place: str) -> Any:
    """A `StoredImage` for a cell that holds pixels; any other value as it is."""
    if isinstance(value, dict) and value.keys() == {"bytes", "path"}:  # Hugging Face's Image
        if not value["bytes"]:
            return value["path"]
        return _store_file(value["bytes"], value["path"] or "", place)
    if isinstance(value, bytes):
        return _store_file(value, "", place)
    if isinstance(value, Image.Image):
        return _store_array(read_image(value, name=place).pixels, place)
    return _store_array(as_array(value), place) if is_array(value) and value.ndim > 1 else value


def _store_file(data: bytes, name: str, place: str) -> StoredImage:
    # Only pictures are kept: a VRT, say, could make GDAL open other files and URLs.
    try:
        is_tiff = data.startswith(_TIFF_MARKS)
        kind = "tif" if is_tiff else Image.open(io.BytesIO(data), formats=_FORMATS).format
    except (UnidentifiedImageError, Image.DecompressionBombError) as error:
        raise ValueError(f"{place}: its image is not a JPEG, PNG or TIFF of usable size") from error
    path = _cache_path(data, str(kind).lower())
    if not (path.exists() and path.stat().st_size == len(data)):
        with atomic_path(path) as staged:
            staged.write_bytes(data)
    return StoredImage(path, name)


def _store_array(array: Any, place: str) -> StoredImage:
    path = _cache_path(repr((array.shape, array.dtype)).encode() + array.tobytes(), "tif")
    if not path.exists():
        import rasterio.shutil

        from crsr.imagery.gdal import open_array

        # Every band is kept, so that `bands` chooses among them as it does for a file.
        with ExitStack() as cleanup, atomic_path(path) as staged:
            rasterio.shutil.copy(open_array(array, place, cleanup), staged, driver="GTiff")
    return StoredImage(path, "")


def _cache_path(content: bytes, suffix: str) -> Path:
    return cache_folder() / "images" / f"{hashlib.sha256(content).hexdigest()[:32]}.{suffix}"
