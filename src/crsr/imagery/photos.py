"""Plain 8-bit photographs, which Pillow reads as a viewer would show them.

Anything with a georeference, more bits or more bands is left for GDAL.
"""

import math
import os
import stat
import struct
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, JpegImagePlugin, PngImagePlugin, TiffImagePlugin

from crsr.errors import InputError
from crsr.imagery.archives import archive_of
from crsr.imagery.sidecars import has_masking_sidecar, has_placing_sidecar

MAX_PIXELS = 64_000_000
"""The most that is decoded as one image. Anything larger is a scene, to be read in tiles."""

_MOST_COPIED_PIXELS = 25_000_000  # Pillow holds a WebP or an AVIF four times over as it decodes.
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*")
# Pixel scale, tie points, transformation, GeoTIFF keys, GDAL's metadata and nodata, and RPCs.
_GIS_TAGS = (33550, 33922, 34264, 34735, 42112, 42113, 50844)
_MIN_IS_BLACK = 1
_PNG_BIT_DEPTH_AT = 24
_DAMAGE = (OSError, SyntaxError, ValueError, EOFError, RuntimeError, struct.error)


def read_photo_file(path: str, longest_side: int | None = None) -> NDArray[Any] | None:
    """`read_photo` for a local file. Raises InputError if there is no such file to read."""
    if "\0" in path:  # from a damaged caption file or layer
        raise InputError(path, "no such file: its name holds a null character")
    if archive_of(path):
        return None
    try:
        status = Path(path).stat()
        if stat.S_ISDIR(status.st_mode):
            os.scandir(path).close()
            raise InputError(path, "this is a folder, and no image was taken from it")
        if not stat.S_ISREG(status.st_mode):
            raise InputError(path, "this is not a regular file")
        with Path(path).open("rb") as file:
            if has_placing_sidecar(Path(path)):
                return None
            # Only GDAL reads a sidecar's mask, and only Pillow turns a photograph upright.
            if has_masking_sidecar(Path(path)) and not _is_turned(open_header(path)):
                return None
            return read_photo(file, path, longest_side)
    except OSError as error:
        raise InputError(path, (error.strerror or str(error)).lower()) from error


def read_photo(file: IO[bytes], name: str, longest_side: int | None = None) -> NDArray[Any] | None:
    """A plain photograph's pixels, shrunk to `longest_side`; None for any other kind of file."""
    if not file.read(1):
        raise InputError(name, "the file is empty")
    image = _open_photo(file)
    if image is None or image.width * image.height > MAX_PIXELS:
        return None
    if longest_side:
        image.draft(None, (longest_side // 2, longest_side // 2))
    return photo_pixels(image, name, longest_side)


def check_upload(file: IO[bytes], name: str) -> None:
    """Raises InputError for a photograph whose decoder would take too much of a server's memory."""
    image = _open_photo(file)
    if image and image.format in ("WEBP", "AVIF") and math.prod(image.size) > _MOST_COPIED_PIXELS:
        limit = f"{_MOST_COPIED_PIXELS // 10**6} million pixels"
        raise InputError(name, f"an upload in this format may have {limit}; send a JPEG or a PNG")


def open_header(path: str) -> Image.Image | None:
    """A plain photograph's size and tags, with no pixels; None for any other kind of file."""
    with suppress(*_DAMAGE), Path(path).open("rb") as file:
        if (image := _open_photo(file)) is not None and image.format == "TIFF":
            for directory in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo):  # while the file is open
                image.getexif().get_ifd(directory)
        return image
    return None


def photo_pixels(image: Image.Image, name: str, longest_side: int | None = None) -> NDArray[Any]:
    """Upright [height, width, 3], or 4 if any part is transparent. Deep grey keeps its depth."""
    try:
        image.load()
        if image.mode.startswith(("I", "F")):
            return np.asarray(_upright(image))
        mode = "RGBA" if image.has_transparency_data else "RGB"
        if image.mode != mode:
            image = image.convert(mode)
        if mode == "RGBA" and image.getchannel("A").getextrema() == (255, 255):
            mode = "RGB"
        if longest_side and max(image.size) > longest_side:
            return _shrink(image, mode, -(-max(image.size) // longest_side))
        return np.asarray(_upright(image if image.mode == mode else image.convert(mode)))
    except _DAMAGE as error:
        raise InputError(name, f"the image is damaged or cut off ({error})") from error


def _upright(image: Image.Image) -> Image.Image:
    return ImageOps.exif_transpose(image) if _is_turned(image) else image


def _open_photo(file: IO[bytes]) -> Image.Image | None:
    try:
        file.seek(0)
        opener = _choose_opener(file.read(32), file)
        file.seek(0)
        return opener(file) if opener else None
    except (*_DAMAGE, Image.DecompressionBombError):
        return None  # GDAL may know better, and otherwise names the fault


def _is_turned(image: Image.Image | None) -> bool:
    return image is not None and Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1) != 1


def _shrink(image: Image.Image, bands: str, factor: int) -> NDArray[Any]:
    # Band by band, since a fourth band may be infrared and must not weight the others.
    return np.dstack([np.asarray(_upright(image.getchannel(b)).reduce(factor)) for b in bands])


def _choose_opener(header: bytes, file: IO[bytes]) -> Callable[[IO[bytes]], Image.Image] | None:
    # The plugins are called directly, as `Image.open` warns about scenes that are never decoded.
    if header.startswith(b"\xff\xd8"):
        return JpegImagePlugin.JpegImageFile
    if header.startswith(b"\x89PNG"):
        is_deep = header[_PNG_BIT_DEPTH_AT:].startswith(b"\x10")
        return None if is_deep else PngImagePlugin.PngImageFile
    if header.startswith(_TIFF_SIGNATURES):
        return TiffImagePlugin.TiffImageFile if _is_plain_tiff(header, file) else None
    if header.startswith((b"GIF8", b"BM", b"RIFF")) or header[4:11] == b"ftypavi":
        return lambda file: Image.open(file, formats=("GIF", "BMP", "WEBP", "AVIF"))
    return None


def _is_plain_tiff(header: bytes, file: IO[bytes]) -> bool:
    tags = TiffImagePlugin.ImageFileDirectory_v2(header[:8])
    if tags.next is None or tags.next >= file.seek(0, os.SEEK_END):
        return False
    file.seek(tags.next)
    tags.load(file)
    bands = tags.get(TiffImagePlugin.SAMPLESPERPIXEL, 1)
    is_grey = tags.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == _MIN_IS_BLACK
    return (
        not any(tag in tags for tag in _GIS_TAGS)
        and not tags.next  # a further page may be a mask or an overview
        and max(tags.get(TiffImagePlugin.BITSPERSAMPLE, (1,))) <= 8
        and bands <= (1 if is_grey else 4)
    )
