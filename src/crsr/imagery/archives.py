"""Files inside a zip or a tar, which are named as if it were a folder: `a.zip/b/c.tif`."""

import os
import tarfile
import zipfile
from pathlib import Path

from crsr.errors import InputError

_FILE_SYSTEMS = {".zip": "vsizip", ".tar": "vsitar"}


def is_archive(path: Path) -> bool:
    return path.suffix.lower() in _FILE_SYSTEMS and os.path.isfile(path)  # noqa: PTH113 (it never raises)


def archive_of(path: str) -> Path | None:
    """The archive that a path leads through, if any."""
    return next(filter(is_archive, Path(path).parents), None)


def members(archive: Path) -> list[Path]:
    """The files in an archive, in sorted order. Raises InputError if it cannot be listed."""
    try:
        if archive.suffix.lower() == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                names = [entry.filename for entry in zipped.infolist() if not entry.is_dir()]
        else:
            with tarfile.open(archive, "r:") as tar:
                names = [entry.name for entry in tar if entry.isfile()]
    except (OSError, zipfile.BadZipFile, tarfile.TarError) as error:
        raise InputError(archive, f"the archive is damaged or cut off ({error})") from error
    return [archive / name.lstrip("/") for name in sorted(names) if ".." not in Path(name).parts]


def gdal_name(path: str) -> str:
    """What GDAL calls a local file."""
    if (archive := archive_of(path)) is None:
        return path
    inside = Path(path).relative_to(archive).as_posix()
    return f"/{_FILE_SYSTEMS[archive.suffix.lower()]}/{{{archive}}}/{inside}"
