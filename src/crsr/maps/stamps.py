"""Telling, without reading a scene, whether its pixels have changed."""

import hashlib
import os
from pathlib import Path

from crsr.imagery.archives import archive_of
from crsr.imagery.sidecars import aux_facts
from crsr.imagery.sources import Source

# Files that hold their own pixels, so that their size and date show any change.
_SELF_CONTAINED = {".tif", ".tiff", ".jp2", ".jpg", ".jpeg", ".png", ".webp", ".bmp"}


def stamp_of(source: Source) -> str | None:
    """Text that changes when a scene's pixels do; None where only reading them can tell.

    The statistics and overviews that a GIS leaves beside a file that it shows change nothing.
    """
    paths = [Path(part.location) for part in source.parts]
    if not source.is_local or any(path.suffix.lower() not in _SELF_CONTAINED for path in paths):
        return None
    digest = hashlib.sha256(repr(source.bands).encode())
    for part, path in zip(source.parts, paths, strict=True):
        files = [archive_of(part.location) or path, Path(f"{path}.msk")]
        statuses = [file.stat() for file in files if os.access(file, os.F_OK)]
        sizes = [(status.st_size, status.st_mtime_ns) for status in statuses]
        digest.update(
            repr((sizes, aux_facts(path), part.scales, part.offsets, part.nodata)).encode()
        )
    return digest.hexdigest()
