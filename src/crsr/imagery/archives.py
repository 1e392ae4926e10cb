"""Files inside a zip or a tar, which are named as if it were a folder: `a.zip/b/c.tif`."""

import os
import tarfile
import zipfile
from functools import lru_cache
from pathlib import Path

from crsr.errors import InputError

_SUFFIXES = (".zip", ".tar")


def is_archive(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and os.path.isfile(path)  # noqa: PTH113 (it never raises)


def archive_of(path: str) -> Path | None:
    """The archive that a path leads through, if any."""
    return next(filter(is_archive, Path(path).parents), None)


def members(archive: Path) -> list[Path]:
    """The files in an archive, in sorted order. Raises InputError if it cannot be listed."""
    return sorted(_contents(archive, archive.stat().st_mtime_ns))


def gdal_name(path: str) -> str:
    """What GDAL calls a local file."""
    if (archive := archive_of(path)) is None:
        return path
    contents = _contents(archive, archive.stat().st_mtime_ns)
    if Path(path) not in contents:
        raise InputError(path, "no such file in the archive")
    return contents[Path(path)]


@lru_cache(maxsize=8)
def _contents(archive: Path, changed_at: int) -> dict[Path, str]:
    try:
        if archive.suffix.lower() == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                files = [entry.filename for entry in zipped.infolist() if not entry.is_dir()]
            names = {file: f"/vsizip/{{{archive}}}/{file}" for file in files}
        else:  # By position, since GDAL's own tar reader misses long names.
            with tarfile.open(archive, "r:") as tar:
                names = {
                    entry.name: f"/vsisubfile/{entry.offset_data}_{entry.size},{archive}"
                    for entry in tar
                    if entry.isfile() and entry.size
                }
    except (OSError, zipfile.BadZipFile, tarfile.TarError) as error:
        raise InputError(archive, f"the archive is damaged or cut off ({error})") from error
    inside = (file for file in names if ".." not in Path(file).parts)
    return {archive / file.lstrip("/"): names[file] for file in inside}
