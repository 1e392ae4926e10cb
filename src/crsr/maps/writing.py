"""Putting a finished layer and its embeddings in place, and harming no other file."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

from pyproj import CRS

from crsr.errors import InputError, UsageError
from crsr.files import refuse_to_replace
from crsr.maps import embeddings
from crsr.maps.embeddings import Sidecar, sidecar_of, write_sidecar
from crsr.maps.formats import SUFFIXES, read_features, write_features
from crsr.maps.formats.features import Batches
from crsr.maps.geometry import is_on_earth
from crsr.maps.schema import FORMAT_VERSION
from crsr.version import __version__


def check_destination(path: Path, *, overwrite: bool, georeferenced: bool = True) -> None:
    """Refuse, before any work is done, a layer that could not be written."""
    if path.suffix.lower() not in SUFFIXES:
        raise UsageError(f"{path}: a layer's name ends in one of {', '.join(SUFFIXES)}")
    if path.suffix.lower() == ".geojson" and not georeferenced:
        raise UsageError(
            f"{path}: GeoJSON holds only longitudes and latitudes, and the imagery has no "
            "georeference that gives them; write a .gpkg or .parquet layer"
        )
    refuse_to_replace(path, overwrite)
    if path.is_dir() and not all(
        part.name.startswith(".") or part.match("part-*.parquet") for part in path.iterdir()
    ):
        raise UsageError(f"{path} is a folder that holds more than a layer; choose another name")


def write_layer(
    path: Path,
    batches: Batches,
    crs: CRS | None,
    metadata: dict[str, Any],
    *,
    overwrite: bool = False,
    partitioned: bool = False,
    staging: Path | None = None,
) -> None:
    """Write rows of features and embeddings. Nothing appears at `path` until all are written."""
    check_destination(path, overwrite=overwrite, georeferenced=is_on_earth(crs))
    metadata = metadata | {"format_version": FORMAT_VERSION, "crsr_version": __version__}
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".crsr-", dir=staging or path.parent) as folder:
        staged = Path(folder, path.name)
        write_sidecar(sidecar_of(staged), batches(), metadata)
        write_features(
            staged,
            lambda: (table.drop_columns(embeddings.COLUMNS) for table in batches()),
            crs,
            # The path on this machine stays out of the file that people pass around.
            {key: value for key, value in metadata.items() if key != "folder"},
            partitioned=partitioned,
        )
        check_destination(path, overwrite=overwrite)  # Writing takes time.
        _hand_down_sidecar(path)
        if path.exists():
            path.rename(Path(folder, "replaced"))
        for journal in ("-wal", "-shm", "-journal"):
            # SQLite would replay the old GeoPackage's journal into the new one.
            path.with_name(path.name + journal).unlink(missing_ok=True)
        sidecar_of(staged).replace(sidecar_of(path))
        staged.rename(path)


def _hand_down_sidecar(path: Path) -> None:
    """Before a layer's embeddings are replaced, copy them for its renamed or re-saved copies."""
    old = sidecar_of(path)
    if not old.exists():
        return
    for other in path.parent.iterdir():
        if other == path or other.suffix.lower() not in SUFFIXES or sidecar_of(other).exists():
            continue
        try:
            rows = Sidecar(old).locate(read_features(other, ["tile_id"])[0]["tile_id"].cast("str"))
        except InputError:
            continue
        if (rows >= 0).any():
            shutil.copyfile(old, sidecar_of(other))
