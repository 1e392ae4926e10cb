"""One whole image, from a file, a URL, an upload or memory, as a `Picture`."""

import io
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from crsr.errors import InputError
from crsr.imagery.classmaps import flatness
from crsr.imagery.cropping import ground_box
from crsr.imagery.finding import one_source
from crsr.imagery.photos import MAX_PIXELS, check_upload, photo_pixels, read_photo, read_photo_file
from crsr.imagery.picture import ImageSource, Picture, fill_gaps
from crsr.imagery.tensors import unwrapped

# GDAL is imported only for what needs it, so that a plain photograph does not wait for it.
if TYPE_CHECKING:
    from crsr.imagery.scene import Scene

LONGEST_SIDE = 2048
"""Larger images are shrunk as they are read, since the model sees far fewer pixels than this."""
MAX_TILES_ACROSS = 6
"""A georeferenced image wider than this many default tiles is too much for one sentence."""


def read_image(
    source: ImageSource, *, bands: Sequence[int] | None = None, name: str = "<image>"
) -> Picture:
    """Read an image as RGB, or raise InputError. `name` is for images that have no path."""
    source = unwrapped(source)
    if isinstance(source, Picture):
        return source
    if isinstance(source, bytes):
        return read_upload(source, name, bands=bands)
    if isinstance(source, Image.Image):
        return _from_array(photo_pixels(source, name, LONGEST_SIDE), name, bands)
    if isinstance(source, np.ndarray):
        return _from_array(source, name, bands)
    if not isinstance(source, str | os.PathLike):
        raise InputError(name, f"expected a path, image or array, got {type(source).__name__}")
    found = one_source(path := os.fspath(source))
    is_on_disk = found.is_plain_file and found.is_local
    if is_on_disk and (photo := read_photo_file(path, LONGEST_SIDE)) is not None:
        return _from_array(photo, path, bands)

    from crsr.imagery.scene import Scene

    with Scene.open(found, bands=bands, placed=False) as scene:
        return _from_scene(scene)


def read_upload(data: bytes, name: str, *, bands: Sequence[int] | None = None) -> Picture:
    """Read a stranger's bytes. Nothing in them, or in `name`, can open a file or a URL."""
    check_upload(io.BytesIO(data), name)
    if (photo := read_photo(io.BytesIO(data), name, LONGEST_SIDE)) is not None:
        return _from_array(photo, name, bands)

    from crsr.imagery.scene import Scene

    with Scene.from_upload(data, name, bands=bands) as scene:
        return _from_scene(scene)


def _from_array(array: NDArray[Any], name: str, bands: Sequence[int] | None) -> Picture:
    is_rgb = array.dtype == np.uint8 and array.shape[2:] == (3,) and array.size > 0
    if is_rgb and bands is None and not np.ma.isMaskedArray(array):
        _check_pixel_count(name, array.shape[1], array.shape[0])
        array = np.ascontiguousarray(array[ground_box(array)])
        return Picture(name, array, flatness(array))

    from crsr.imagery.scene import Scene

    with Scene.from_array(array, name, bands=bands) as scene:
        return _from_scene(scene)


def _from_scene(scene: "Scene") -> Picture:
    from crsr.imagery.tiling import TileGrid, why_indescribable

    if scene.raster.is_service and scene.raster.is_remote:
        raise InputError(scene.name, "this is a map service; `crsr map --aoi` describes a part")
    _check_pixel_count(scene.name, scene.width, scene.height)
    reason = why_indescribable(scene, scene.resolution_m)
    if reason is None and scene.pixel_size_m:
        grid = TileGrid.of(scene)
        if max(grid.rows, grid.columns) > MAX_TILES_ACROSS:
            across, down = scene.pixel_size_m
            size = f"{scene.width * across / 1000:.1f} x {scene.height * down / 1000:.1f} km"
            raise _too_large(scene.name, size)
    step = -(-max(scene.width, scene.height) // LONGEST_SIDE)
    pixels, valid = scene.render(scene.sample(scene.window, step))
    if not valid.any():
        raise InputError(scene.name, "there is no ground in it: every pixel is nodata or blank")
    box = ground_box(pixels, valid)
    pixels, valid = np.ascontiguousarray(pixels[box]), valid[box]
    return Picture(scene.name, fill_gaps(pixels, valid), reason or flatness(pixels, valid))


def _check_pixel_count(name: str, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise _too_large(name, f"{width:,} x {height:,} pixels (the limit is {MAX_PIXELS:,})")


def _too_large(name: str, size: str) -> InputError:
    return InputError(
        name, f"a scene of {size} is too large for one caption; `crsr map` describes it in tiles"
    )
