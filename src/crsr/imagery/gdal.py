"""Opening files, URLs and arrays as GDAL datasets, with errors a user can act on."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeAlias
from urllib.parse import quote
from uuid import uuid4

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio._err import CPLE_BaseError
from rasterio.enums import ColorInterp
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from crsr.errors import InputError
from crsr.imagery import remote
from crsr.imagery.archives import gdal_name
from crsr.imagery.masks import looks_like_alpha
from crsr.imagery.urls import is_http, is_local_file, without_addresses

Dataset: TypeAlias = Any  # rasterio ships no types

BLOCK_CACHE_BYTES = 128 << 20

_SETTINGS = {
    # Without these two, the missing half of a cut-off JPEG or PNG comes back as blank ground.
    "GDAL_ERROR_ON_LIBJPEG_WARNING": True,
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,
    # Overviews made on the fly from JPEG blocks take memory outside the block cache, and keep it.
    "GTIFF_IMPLICIT_JPEG_OVR": False,
}
# The user's own values of these win.
_DEFAULTS = {
    "GDAL_HTTP_TIMEOUT": remote.TIMEOUT,
    "GDAL_HTTP_MAX_RETRY": remote.RETRIES,
    "GDAL_HTTP_RETRY_DELAY": remote.RETRY_DELAY,
}

# Both are set once for the process, since neither can be scoped to one thread.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)
if "GDAL_CACHEMAX" not in os.environ:  # GDAL's own default is 5% of the machine's memory
    rasterio.env.set_gdal_config("GDAL_CACHEMAX", BLOCK_CACHE_BYTES)


def setting(name: str) -> str:
    """One of GDAL's settings, from the environment or a `rasterio.Env`, or else our default."""
    return str(rasterio.env.get_gdal_config(name, normalize=False) or _DEFAULTS.get(name, ""))


@contextmanager
def gdal_errors(name: str, fault: str, location: str = "") -> Iterator[None]:
    """Run GDAL calls, and report a failure as `fault` with no address or credential in it."""
    try:
        with rasterio.Env(**_SETTINGS, **{key: setting(key) for key in _DEFAULTS}):
            yield
    except (RasterioError, CPLE_BaseError, UnicodeError) as error:
        cause: BaseException = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        detail = " ".join(without_addresses(str(cause), location).split()).rstrip(".")
        if "not recognized as" in detail:
            raise InputError(name, "this is not an image in a format that can be read") from None
        raise InputError(name, f"{fault} ({detail})") from None


def persistently(attempt: Callable[[int], remote.Result]) -> remote.Result:
    """`remote.with_retries`, as often as GDAL's own settings say."""

    def traced(number: int) -> remote.Result:
        if number == 0:  # Here GDAL repeats a refused request itself, which spares the others.
            return attempt(number)
        with rasterio.Env(CPL_DEBUG=True, GDAL_HTTP_MAX_RETRY="0"):
            return attempt(number)

    try:
        retries, delay = (
            int(setting("GDAL_HTTP_MAX_RETRY")),
            float(setting("GDAL_HTTP_RETRY_DELAY")),
        )
    except ValueError:
        retries, delay = remote.RETRIES, remote.RETRY_DELAY
    return remote.with_retries(traced, retries, delay)


def open_dataset(location: str, name: str, *, afresh: bool = False) -> Dataset:
    """A file, a URL, or one of GDAL's own names. `afresh` is for a URL that has just failed."""
    path = gdal_name(location) if is_local_file(location) else location
    if is_http(url := location.removeprefix("/vsicurl/")):
        # `empty_dir` spares the server a dozen requests for sidecar files.
        options = "" if setting("GDAL_DISABLE_READDIR_ON_OPEN") else "empty_dir=yes&"
        url = url.partition("#")[0]
        if afresh:
            # A URL that is signed for GET may refuse HEAD. And GDAL remembers failures and half
            # replies by URL, of which the fragment is never sent.
            options, url = f"{options}use_head=no&", f"{url}#{uuid4().hex}"
        path = f"/vsicurl?{options}url={quote(url, safe='')}"
    with gdal_errors(name, "it cannot be opened", location):
        return rasterio.open(path)


def open_array(array: NDArray[Any], name: str, cleanup: ExitStack) -> Dataset:
    """[height, width], [height, width, bands] or [bands, height, width]; it may be masked."""
    if array.ndim not in (2, 3) or array.size == 0 or array.dtype.kind not in "buif":
        raise InputError(name, f"an array of {array.dtype} with shape {array.shape} is no image")
    if array.ndim == 2:
        array = array[None]
    elif array.shape[2] <= max(4, array.shape[0]):
        array = array.transpose(2, 0, 1)
    bands = np.ma.getdata(array)
    if bands.dtype != np.uint8:
        bands = bands.astype(np.float32)
    count, height, width = bands.shape
    dataset = rasterio.open("", "w+", "MEM", width, height, count, dtype=bands.dtype)
    cleanup.callback(dataset.close)
    dataset.transform = rasterio.Affine.identity()
    dataset.write(bands)
    if np.ma.is_masked(array):
        dataset.write_mask(~np.ma.getmaskarray(array).all(axis=0))
    if count == 3 or (count == 4 and (bands.dtype == np.uint8 or looks_like_alpha(bands[3]))):
        rgba = [ColorInterp.red, ColorInterp.green, ColorInterp.blue, ColorInterp.alpha]
        dataset.colorinterp = rgba[:count]
    return dataset
