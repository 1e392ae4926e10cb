"""Features from a vector file."""

import logging
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj.exceptions import CRSError
from shapely.errors import ShapelyError

from crsr.errors import InputError
from crsr.maps.formats import geopackage, geoparquet, ogr
from crsr.maps.formats.features import Features, shapes_of

log = logging.getLogger(__name__)

_DAMAGE = (
    *(OSError, ValueError, NotImplementedError, zipfile.BadZipFile, zlib.error),
    *(DataSourceError, DataLayerError, pa.ArrowException, CRSError, ShapelyError),
)


def read_every_layer(path: Path, columns: Sequence[str] | None = None) -> list[Features]:
    """Each layer of a vector file, or of a zip of them. Each has its own columns and CRS.

    `columns` limits the attributes to those of these names. Raises InputError if the file is
    missing, damaged or of an unknown kind.
    """
    with _reading(path):
        if _is_parquet(path):
            layers = [geoparquet.read(path, columns)]
        else:
            with ogr.datasets_in(path) as datasets:
                layers = [ogr.read(d, name, columns) for d in datasets for name in ogr.layers_of(d)]
        for layer in layers:
            latitudes = shapely.get_coordinates(shapes_of(layer.table))[:, 1]
            # GeoJSON is in degrees unless it says otherwise, and people do save metres in it.
            if layer.crs and layer.crs.is_geographic and (abs(latitudes) > 90.001).any():
                worst = latitudes[abs(latitudes).argmax()]
                raise InputError(path, f"should be in degrees, and has a latitude of {worst:g}")
        return layers


def read_tiles(path: Path) -> Features:
    """The layer of tiles in a file that may hold others too."""
    with _reading(path):
        if _is_parquet(path):
            return geoparquet.read(path)
        with ogr.datasets_in(path) as datasets:
            layers = [(dataset, name) for dataset in datasets for name in ogr.layers_of(dataset)]
            if not layers:
                raise InputError(path, "cannot be read as a map layer: it holds no shapes")
            return ogr.read(*_choose(layers, path), fast=True)


def read_tile_ids(path: Path) -> pa.ChunkedArray:
    """Those of every layer in a file. No shape is read, nor any row of a layer that has no ids."""
    with _reading(path):
        if _is_parquet(path):
            dataset = pq.ParquetDataset(path)
            tables = [dataset.read(["tile_id"])] if "tile_id" in dataset.schema.names else []
        else:
            with ogr.datasets_in(path) as datasets:
                tables = [
                    pyogrio.read_arrow(dataset, name, columns=["tile_id"], read_geometry=False)[1]
                    for dataset in datasets
                    for name in ogr.layers_of(dataset)
                    if _has_tiles(dataset, name)
                ]
        ids = (table["tile_id"].cast(pa.string()) for table in tables)
        return pa.chunked_array([chunk for column in ids for chunk in column.chunks], pa.string())


def _has_tiles(dataset: str, layer: str) -> bool:
    return "tile_id" in pyogrio.read_info(dataset, layer)["fields"]


def _choose(layers: list[tuple[str, str]], path: Path) -> tuple[str, str]:
    if len(layers) == 1:
        return layers[0]
    tiled = [layer for layer in layers if _has_tiles(*layer)]
    # Editors save changes in the layer that is named after the file, as `crsr map` does.
    for own in islice(geopackage.table_names(path), len(layers)):
        if named := [layer for layer in tiled if layer[1] == own]:
            return named[0]
    if len(tiled) > 1:
        log.warning("%s holds %d layers of tiles; using %r", path, len(tiled), tiled[0][1])
    return (tiled or layers)[0]


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower().endswith("parquet") or any(path.glob("*.parquet"))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    if not path.exists():
        raise InputError(path, "no such file")
    if not (_is_parquet(path) or path.suffix.lower() in (*ogr.READABLE, *ogr.ZIPPED)):
        endings = ", ".join((".parquet", *ogr.READABLE, *ogr.ZIPPED))
        raise InputError(
            path, f"cannot be read as a vector file: its name ends in none of {endings}"
        )
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Non closed ring|Measured .M. geometry")
            yield
    except _DAMAGE as error:
        cause = str(error).partition("; It might help")[0]  # pyogrio's advice is for programmers.
        raise InputError(path, f"cannot be read as a vector file ({cause})") from error
