"""Features in and out of vector files.

GDAL is not used for these. Its vector bindings would add a second copy of it, 100 MB, to every
install, and it follows the addresses that a stranger's file may hold.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pyproj import CRS
from pyproj.exceptions import CRSError

from crsr.errors import InputError
from crsr.maps.formats import geojson, geopackage, geoparquet
from crsr.maps.formats.features import Batches, Features

SUFFIXES = (".gpkg", ".parquet", ".geojson")


def read_features(path: Path, columns: Sequence[str] = ()) -> Features:
    """`columns` and a WKB `geometry` column, from a file or a folder of GeoParquet."""
    if not path.exists():
        raise InputError(path, "no such file")
    suffix = path.suffix.lower()
    try:
        if suffix.endswith("parquet") or any(path.glob("*.parquet")):
            return geoparquet.read(path, columns)
        if suffix == ".gpkg":
            return geopackage.read(path, columns)
        if suffix in (".geojson", ".json"):
            return geojson.read(path, columns)
    except (OSError, ValueError, CRSError) as error:
        raise InputError(path, f"cannot be read as a map layer ({error})") from error
    raise InputError(path, "cannot be read as a map layer: not GeoPackage, GeoParquet or GeoJSON")


def write_features(
    path: Path, batches: Batches, crs: CRS | None, metadata: dict[str, Any], *, partitioned: bool
) -> None:
    """Write a new file in the format that its suffix names."""
    match path.suffix.lower():
        case ".parquet" if partitioned:
            path.mkdir()
            for number, table in enumerate(batches()):
                geoparquet.write(path / f"part-{number:05}.parquet", iter([table]), crs, metadata)
        case ".parquet":
            geoparquet.write(path, batches(), crs, metadata)
        case ".gpkg":
            geopackage.write(path, batches, crs, metadata)
        case _:
            assert crs is not None  # `check_destination` has seen to it.
            geojson.write(path, batches(), crs, metadata)
