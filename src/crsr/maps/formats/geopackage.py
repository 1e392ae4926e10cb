"""A GeoPackage as a home that our layer shares with the user's layers, rasters and projects."""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyogrio
from pyproj import CRS

from crsr.maps.formats import ogr
from crsr.maps.formats.features import Batches, free_name
from crsr.maps.schema import METADATA_KEY
from crsr.maps.styles import Style

_STYLES = "layer_styles"  # Where QGIS looks for a layer's default style.


def table_names(path: Path) -> Iterator[str]:
    """The names that our layer may have in this file, in order of choice."""
    name = path.stem.encode(errors="replace").decode()
    if re.match(rf"gpkg|sqlite_|rtree_|{_STYLES}$|\W", name, re.IGNORECASE):
        name = f"tiles_{name}"
    yield name
    yield from (f"{name}_crsr{number if number > 1 else ''}" for number in count(1))


def write(
    path: Path,
    destination: Path,
    batches: Batches,
    crs: CRS | None,
    metadata: dict[str, Any],
    style: Style | None,
) -> None:
    """Add a layer to `path`, which is new or a copy of `destination`, in place of our last one."""
    before = _tables_of(path)
    name = next(n for n in table_names(destination) if n.lower() not in before or _is_ours(path, n))
    fields, kind = next(batches()).column_names, ogr.geometry_type(batches)
    shapes = free_name("geom", fields)
    ogr.write(
        path,
        batches,
        crs,
        kind=kind,
        driver="GPKG",
        layer=name,
        layer_metadata={METADATA_KEY: json.dumps(metadata)},
        dataset_options={"VERSION": "1.2"},  # Older QGIS releases warn about later versions.
        layer_options={"FID": free_name("fid", fields), "GEOMETRY_NAME": shapes},
    )
    _set_style(path, name, shapes, style.to_qml(kind) if style else None)
    if before:
        if lost := {t for t in before - _tables_of(path) if not t.startswith(("rtree_", "gpkg_"))}:
            raise OSError(f"GDAL cannot add a layer and keep {', '.join(sorted(lost))}")
        with _connect(path) as db:
            db.execute("VACUUM")  # Or the replaced rows would travel on in the file's free pages.


def _is_ours(path: Path, name: str) -> bool:
    """True too after an editor has saved it again, which drops the metadata."""
    with _connect(path) as db:
        query = "SELECT 1 FROM gpkg_contents WHERE table_name = ? AND data_type = 'features'"
        if not db.execute(query, [name]).fetchall():
            return False
    facts = pyogrio.read_info(str(path), layer=name)
    fields = set(facts["fields"])
    return METADATA_KEY in (facts["layer_metadata"] or {}) or fields >= {"tile_id", "caption"}


def _set_style(path: Path, layer: str, shapes: str, qml: str | None) -> None:
    """A default style that the user saved for this layer stays the default."""
    has_default = False
    if _STYLES in _tables_of(path):
        with _connect(path) as db, db:
            theirs = f"FROM {_STYLES} WHERE f_table_name = ?"
            db.execute(f"DELETE {theirs} AND styleName = ?", [layer, METADATA_KEY])
            has_default = bool(
                db.execute(f"SELECT 1 {theirs} AND useAsDefault", [layer]).fetchall()
            )
    if qml:
        row = {
            "f_table_catalog": "",
            "f_table_schema": "",
            "f_table_name": layer,
            "f_geometry_column": shapes,
            "styleName": METADATA_KEY,
            "styleQML": qml,
            "styleSLD": "",
            "useAsDefault": not has_default,
            "description": "",
            "owner": "",
            "ui": "",
            "update_time": pa.scalar(None, pa.timestamp("ms", "UTC")),
        }
        ogr.append_rows(path, _STYLES, pa.table({name: [x] for name, x in row.items()}))


def is_geopackage(path: Path) -> bool:
    """False for a file that is too damaged to hold anything. One that is locked raises OSError."""
    try:
        return "gpkg_contents" in _tables_of(path)
    except sqlite3.DatabaseError:
        return False


@contextmanager
def editing_copy(path: Path, copy: Path) -> Iterator[None]:
    """Copy a GeoPackage, and on success put the edited copy back in one transaction.

    A rename would not do: QGIS may have the file open, and would go on saving to the old one.
    """
    with _connect(path) as original:
        version = original.execute("PRAGMA data_version").fetchone()
        with _connect(copy) as db:
            original.backup(db, progress=_stop_if_locked)
        yield
        if original.execute("PRAGMA data_version").fetchone() != version:
            raise OSError("another program saved to it meanwhile")
        with _connect(copy) as db:
            db.backup(original, progress=_stop_if_locked)


def _stop_if_locked(status: int, remaining: int, total: int) -> None:
    if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):  # Python would wait for ever.
        raise OSError("another program is editing it")


def _tables_of(path: Path) -> set[str]:
    if not path.is_file():
        return set()
    with _connect(path) as db:
        rows = db.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
        return {name.lower() for (name,) in rows}


@contextmanager
def _connect(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path)) as db:
            yield db
    except sqlite3.OperationalError as error:  # A full disk, or a lock.
        raise OSError(str(error)) from error
