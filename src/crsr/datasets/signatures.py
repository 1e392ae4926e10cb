"""What is kept of an image in order to recognise its copies, and the cache of it."""

import hashlib
import zlib
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tqdm import tqdm

from crsr.errors import InputError
from crsr.files import cache_folder, checksum
from crsr.imagery.reading import read_image
from crsr.parallel import allowed_cores

SIDE = 32
_CACHE_NAME = "signatures-1"  # count up whenever `signature` changes
_DIGEST_BYTES = 32


@dataclass(frozen=True)
class Signature:
    digest: bytes
    """A hash of the decoded pixels."""
    texture: bytes
    """SIDE x SIDE signed bytes: where a thumbnail is lighter or darker than its surroundings."""


def signature(pixels: NDArray[np.uint8]) -> Signature:
    """Sum up an RGB image by its texture, since two deserts share their colour and shading."""
    grey = Image.fromarray(pixels).convert("F").resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    thumbnail = np.asarray(grey)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(thumbnail, 1, mode="edge"), (3, 3))
    detail = thumbnail - windows.mean(axis=(2, 3))
    # Saturating gives every part an equal say, so that a shared logo, road or border is no match.
    texture = np.tanh(detail / max(float(np.median(np.abs(detail))), 0.1))
    digest = hashlib.sha256(repr(pixels.shape).encode() + pixels.tobytes()).digest()
    return Signature(digest, np.rint(127 * texture).astype(np.int8).tobytes())


def read_signatures(
    paths: Iterable[Path], bands: Sequence[int] | None = None
) -> dict[Path, Signature | InputError]:
    """Each file's signature, or why it has none. Only files not seen before are decoded."""
    distinct = list(dict.fromkeys(paths))
    folder = cache_folder() / _CACHE_NAME
    with ThreadPoolExecutor(min(8, allowed_cores())) as pool:
        results = pool.map(lambda path: _read_signature(path, folder, bands), distinct)
        progress = tqdm(results, "checking images", len(distinct), leave=False, disable=None)
        return dict(zip(distinct, progress, strict=True))


def _read_signature(
    path: Path, folder: Path, bands: Sequence[int] | None
) -> Signature | InputError:
    try:
        key = checksum(path) + "".join(f"-{band}" for band in bands or ())
    except OSError as error:
        return InputError(path, error.strerror or "cannot be read")
    cached = folder / key[:2] / key
    # zlib's checksum rejects a damaged or half-written entry, so writing needs no lock.
    with suppress(OSError, zlib.error):
        stored = zlib.decompress(cached.read_bytes())
        return Signature(stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:])
    try:
        fresh = signature(read_image(path, bands=bands).pixels)
    except InputError as error:
        return error
    with suppress(OSError):
        cached.parent.mkdir(parents=True, exist_ok=True)
        cached.write_bytes(zlib.compress(fresh.digest + fresh.texture))
    return fresh
