"""Checksums, the cache folder, and writes that either finish or leave nothing."""

import getpass
import hashlib
import json
import logging
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import cache
from pathlib import Path

from crsr.errors import UsageError

log = logging.getLogger(__name__)

STALE_DAYS = 30
# Only these are ever deleted: `CRSR_CACHE` may name a folder that holds other things too.
_DERIVED = re.compile(r"(views/\w{16}/\w\w/|stages/[a-z]+-|graphs/|images/)[0-9a-f]{32}[-.][\w.]+")

# What lies beside an image or a layer, under its name, and is part of it.
_COMPANION = re.compile(
    r"\.(\w\ww|\w+fw|\w+gw|wld|prj|aux|aux\.xml|ovr|msk|hdr|rpb|imd|dbf|shx|cpg|crsr)",
    re.IGNORECASE,
)


def checksum(path: Path) -> str:
    """The SHA-256 of a file, in hex."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def refuse_to_replace(path: Path, overwrite: bool) -> None:
    """Stop before a user's file or folder is lost. A device or a pipe has nothing to lose."""
    if not overwrite and (path.is_file() or path.is_dir()):
        raise UsageError(f"{path} already exists; choose another name, or pass --overwrite")


def protect_inputs(output: str | os.PathLike[str], inputs: Iterable[object]) -> None:
    """Refuse an output that would replace an input, whatever `--overwrite` says.

    That is the input under any name, a file that belongs to it (its world file, or a file in an
    input that is a folder), or a folder that holds it. `inputs` that are not paths are passed over.
    """
    if not (Path(output).is_file() or Path(output).is_dir()):
        return
    target = Path(output).resolve()
    for given in inputs:
        if not isinstance(given, str | os.PathLike) or not os.access(given, os.F_OK):
            continue
        source = Path(given).resolve()
        ending = target.name.removeprefix(source.name).removeprefix(source.stem)
        if source.samefile(target):
            relation = "is"
        elif source.is_relative_to(target):
            relation = "holds"
        elif target.is_relative_to(source) or (
            target.parent == source.parent and _COMPANION.fullmatch(ending)
        ):
            relation = "is part of"
        else:
            continue
        raise UsageError(f"{output} {relation} the input {given}; write to another name")


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a path at which to write a file or a new folder; on success it becomes `target`."""
    target.parent.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=f".{target.name}.", dir=target.parent))
    try:
        yield staging / target.name
        if target.is_file():  # A private file stays private.
            shutil.copymode(target, staging / target.name)
        (staging / target.name).replace(target)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def configured_cache() -> Path:
    import platformdirs  # Here, since a host that only trains the captioner need not have it.

    return Path(os.environ.get("CRSR_CACHE") or platformdirs.user_cache_dir("crsr"))


def cache_folder() -> Path:
    """Where derived files are written: `CRSR_CACHE`, or the user's cache folder."""
    return _writable(configured_cache())


@cache
def _writable(folder: Path) -> Path:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if folder.is_dir() and os.access(folder, os.W_OK):
        return folder
    user = os.getuid() if hasattr(os, "getuid") else getpass.getuser()
    stand_in = Path(tempfile.gettempdir(), f"crsr-{user}")
    stand_in.mkdir(mode=0o700, exist_ok=True)
    stand_in.chmod(0o700)  # Only its owner can, so a folder that another user planted is refused.
    log.warning("%s cannot be written; caching in %s (set CRSR_CACHE)", folder, stand_in)
    return stand_in


def prune_cache() -> None:
    """Delete the large derived files that nothing has read for a month. All can be made again."""
    folder, oldest = cache_folder(), time.time() - STALE_DAYS * 86_400
    kinds = ("views", "stages", "graphs", "images")
    for path in (path for kind in kinds for path in (folder / kind).rglob("*")):
        if _DERIVED.fullmatch(path.relative_to(folder).as_posix()) and path.suffix != ".lock":
            with suppress(OSError):
                if max((status := path.stat()).st_atime, status.st_mtime) < oldest:
                    path.unlink()


def digest_of(*values: object) -> str:
    """A short key for JSON values and dataclasses."""
    text = json.dumps(values, default=asdict, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]
