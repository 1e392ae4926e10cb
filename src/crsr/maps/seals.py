"""Proof that this user mapped a file, which a layer from anyone else cannot forge.

A layer's word alone does not get a photograph shown from outside its folder, or a stranger's could
name private ones. So `map` seals the path of each such file with a key that stays in the cache.
"""

import hmac
import os
import secrets
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from crsr.files import atomic_path, cache_folder
from crsr.imagery.urls import is_local_file

SEALS = "seals"
"""Their name in a layer's metadata."""


def seal_record(locations: Iterable[str], folder: Path) -> dict[str, list[str]]:
    """Metadata for a layer in `folder` that was made from the files at `locations`."""
    files, folder = {Path(at).resolve() for at in locations if is_local_file(at)}, folder.resolve()
    if outside := [file for file in files if not file.is_relative_to(folder)]:
        with suppress(OSError):  # With no key the layer is still whole, and needs --trust-sources.
            key = _own_key() or _make_key()
            return {SEALS: sorted(_seal(file, key) for file in outside)}
    return {}


class Seals:
    """Says whether a resolved path is `in` those that a layer's metadata has sealed."""

    def __init__(self, recorded: object) -> None:
        self._seals = set(map(str, recorded)) if isinstance(recorded, list) else set()
        self._key = _own_key() if self._seals else None

    def __contains__(self, file: Path) -> bool:
        return self._key is not None and _seal(file, self._key) in self._seals


def _seal(file: Path, key: bytes) -> str:
    return hmac.digest(key, os.fsencode(file), "sha256").hex()[:20]


def _key_path() -> Path:
    return cache_folder() / "seal.key"


def _own_key() -> bytes | None:
    with suppress(OSError):
        return _key_path().read_bytes() or None
    return None


def _make_key() -> bytes:
    with FileLock(f"{_key_path()}.lock"):
        if key := _own_key():  # Another job has just made it.
            return key
        with atomic_path(_key_path()) as draft:
            draft.touch(mode=0o600)
            draft.write_bytes(key := secrets.token_bytes(32))
        return key
