"""GeoPackage 1.2, with a spatial index. Older QGIS releases warn about later versions."""

import json
import sqlite3
import struct
from collections.abc import Sequence
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import shapely
from pyproj import CRS
from pyproj.exceptions import CRSError

from crsr.errors import InputError
from crsr.maps.formats.features import Batches, Features, require, shapes_of
from crsr.maps.geometry import LON_LAT
from crsr.maps.schema import METADATA_KEY, parse_metadata

_TYPES = {pa.string(): "TEXT", pa.float64(): "REAL", pa.bool_(): "BOOLEAN"}
# Bits 1 to 3 of a geometry's flags say how large an envelope stands before its WKB.
_WKB_START = [8 + (0, 32, 48, 48, 64, 0, 0, 0)[flags >> 1 & 7] for flags in range(256)]
_GDAL = "http://gdal.org"  # Names a kind of metadata.
_OWN_SRS_ID = 100_000
# The standard's "undefined" systems still have units. GDAL and QGIS read this one as no CRS.
_NO_SRS = ("Undefined SRS", 99_999, "GDAL", 99_999, 'LOCAL_CS["Undefined SRS"]')


def read(path: Path, columns: Sequence[str]) -> Features:
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as db:
            db.execute("PRAGMA trusted_schema = OFF")
            table, geometry, srs_id = _choose_layer(db, path, columns)
            names = ", ".join(map(_quoted, [*columns, geometry]))
            cursor = db.execute(f"SELECT {names} FROM {_quoted(table)}")
            parts: list[pa.Table] = []
            while (rows := cursor.fetchmany(16_384)) or not parts:
                *values, blobs = zip(*rows, strict=True) if rows else [()] * (len(columns) + 1)
                wkb = pa.array([b and b[_WKB_START[b[3]] :] for b in blobs], pa.binary())
                parts.append(pa.table([*map(pa.array, values), wkb], [*columns, "geometry"]))
            return pa.concat_tables(parts, promote_options="permissive"), _read_crs(db, srs_id)
    except (sqlite3.Error, LookupError, TypeError, ElementTree.ParseError) as error:
        raise ValueError(error) from error


def _choose_layer(db: sqlite3.Connection, path: Path, columns: Sequence[str]) -> tuple[Any, ...]:
    """Editors add layers to a GeoPackage, and save edits in the one named after the file."""
    layers = db.execute(
        "SELECT table_name, column_name, srs_id FROM gpkg_geometry_columns AS layers "
        "JOIN sqlite_master ON name = table_name AND type = 'table' "
        "ORDER BY table_name != ?, layers.rowid",
        [_table_name(path)],
    ).fetchall()
    if not layers:
        raise InputError(path, "holds no geometry")
    if _columns_of(db, "gpkg_metadata"):
        query = "SELECT metadata FROM gpkg_metadata WHERE md_standard_uri = ?"
        for (document,) in db.execute(query, [_GDAL]):
            if own := ElementTree.fromstring(document).findtext(f".//MDI[@key='{METADATA_KEY}']"):
                parse_metadata(own, path)
    layer = max(layers, key=lambda layer: _columns_of(db, layer[0]).issuperset(columns))
    require(columns, _columns_of(db, layer[0]), path)
    return tuple(layer)


def _columns_of(db: sqlite3.Connection, table: str) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", [table])}


def _read_crs(db: sqlite3.Connection, srs_id: int) -> CRS | None:
    db.row_factory = sqlite3.Row
    row = db.execute("SELECT * FROM gpkg_spatial_ref_sys WHERE srs_id = ?", [srs_id]).fetchone()
    if srs_id <= 0 or row["srs_name"] == _NO_SRS[0]:
        return None
    with suppress(CRSError):
        return CRS.from_authority(row["organization"].upper(), row["organization_coordsys_id"])
    wkt = row["definition"]
    return CRS.from_wkt(row["definition_12_063"] if wkt == "undefined" else wkt)


def write(path: Path, batches: Batches, crs: CRS | None, metadata: dict[str, Any]) -> None:
    # A layer has one geometry type, and a tile cut by the antimeridian has two parts.
    types = (shapely.get_type_id(shapes_of(table)) for table in batches())
    has_parts = any(shapely.GeometryType.MULTIPOLYGON in ids for ids in types)
    name, srs, tables = _table_name(path), _srs_row(crs), batches()
    first = next(tables)
    try:
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("PRAGMA journal_mode = OFF")  # A file that fails is thrown away whole.
            db.executescript(Path(__file__).with_suffix(".sql").read_text(encoding="utf-8"))
            db.executemany(
                "REPLACE INTO gpkg_spatial_ref_sys VALUES (?, ?, ?, ?, ?, NULL)",
                [_srs_row(LON_LAT), srs],
            )
            _create_layer(
                db, name, first.schema, "MULTIPOLYGON" if has_parts else "POLYGON", srs[1]
            )
            written = 0
            for table in chain([first], tables):
                _insert(db, name, table, written + 1, srs[1], has_parts)
                written += len(table)
            _finish_index(db, name)
            _add_metadata(db, name, metadata)
    except sqlite3.OperationalError as error:
        raise OSError(str(error)) from error


def _srs_row(crs: CRS | None) -> tuple[str, int, str, int, str]:
    if crs is None:
        return _NO_SRS
    wkt = crs.to_wkt()
    with suppress(CRSError):  # The standard asks for WKT 1, which cannot say everything.
        wkt = crs.to_wkt("WKT1_GDAL")
    if code := crs.to_epsg(min_confidence=100):
        return crs.name, code, "EPSG", code, wkt
    return crs.name, _OWN_SRS_ID, "NONE", _OWN_SRS_ID, wkt


def _create_layer(
    db: sqlite3.Connection, name: str, schema: pa.Schema, kind: str, srs_id: int
) -> None:
    fields = (f"{_quoted(f.name)} {_TYPES[f.type]}" for f in schema if f.name != "geometry")
    key = "fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL"
    db.execute(f"CREATE TABLE {_quoted(name)} ({key}, geom {kind}, {', '.join(fields)})")
    db.execute(f"CREATE VIRTUAL TABLE {_index(name)} USING rtree(id, minx, maxx, miny, maxy)")
    db.execute(
        "INSERT INTO gpkg_contents (table_name, data_type, identifier, srs_id) "
        "VALUES (?, 'features', ?, ?)",
        [name, name, srs_id],
    )
    db.execute(
        "INSERT INTO gpkg_geometry_columns VALUES (?, 'geom', ?, ?, 0, 0)", [name, kind, srs_id]
    )


def _insert(
    db: sqlite3.Connection, name: str, table: pa.Table, first_id: int, srs_id: int, multi: bool
) -> None:
    shapes = shapes_of(table)
    ids, bounds = first_id + np.arange(len(table)), shapely.bounds(shapes)
    placed = np.isfinite(bounds).all(axis=1)
    if multi:
        shapes = np.array([shapely.multipolygons(shapely.get_parts(shape)) for shape in shapes])
    shapes[~placed] = None
    header = struct.pack("<2sBBi", b"GP", 0, 1, srs_id)  # Little-endian, with no envelope.
    blobs = [wkb and header + wkb for wkb in shapely.to_wkb(shapes, output_dimension=2)]
    values = [column.to_pylist() for column in table.drop_columns("geometry").columns]
    db.executemany(
        f"INSERT INTO {_quoted(name)} VALUES (?, ?{', ?' * len(values)})",
        zip(ids.tolist(), blobs, *values, strict=True),
    )
    db.executemany(
        f"INSERT INTO {_index(name)} (id, minx, miny, maxx, maxy) VALUES (?, ?, ?, ?, ?)",
        np.column_stack([ids, bounds])[placed].tolist(),
    )


def _finish_index(db: sqlite3.Connection, name: str) -> None:
    """Record the extent, and add the standard's triggers, by which editors keep the index true."""
    index = _index(name)
    db.execute(
        "UPDATE gpkg_contents SET (min_x, min_y, max_x, max_y) = "
        f"(SELECT min(minx), min(miny), max(maxx), max(maxy) FROM {index})"
    )
    db.execute(
        "INSERT INTO gpkg_extensions VALUES (?, 'geom', 'gpkg_rtree_index', ?, 'write-only')",
        [name, "http://www.geopackage.org/spec120/#extension_rtree"],
    )
    placed = "(NEW.geom NOTNULL AND NOT ST_IsEmpty(NEW.geom))"
    edges = ", ".join(f"ST_{edge}(NEW.geom)" for edge in ("MinX", "MaxX", "MinY", "MaxY"))
    add = f"INSERT OR REPLACE INTO {index} VALUES (NEW.fid, {edges});"
    remove = f"DELETE FROM {index} WHERE id = OLD.fid;"
    triggers = {
        "insert": ("INSERT", placed, add),
        "update1": ("UPDATE OF geom", f"OLD.fid = NEW.fid AND {placed}", add),
        "update2": ("UPDATE OF geom", f"OLD.fid = NEW.fid AND NOT {placed}", remove),
        "update3": ("UPDATE", f"OLD.fid != NEW.fid AND {placed}", remove + add),
        "update4": ("UPDATE", f"OLD.fid != NEW.fid AND NOT {placed}", remove),
        "delete": ("DELETE", "OLD.geom NOTNULL", remove),
    }
    for suffix, (event, condition, action) in triggers.items():
        db.execute(
            f"CREATE TRIGGER {_quoted(f'rtree_{name}_geom_{suffix}')} AFTER {event} "
            f"ON {_quoted(name)} WHEN {condition} BEGIN {action} END"
        )


def _add_metadata(db: sqlite3.Connection, name: str, metadata: dict[str, Any]) -> None:
    """In GDAL's form, which QGIS and GeoPandas show as the layer's metadata."""
    root = ElementTree.Element("GDALMultiDomainMetadata")
    item = ElementTree.SubElement(ElementTree.SubElement(root, "Metadata"), "MDI", key=METADATA_KEY)
    item.text = json.dumps(metadata)
    db.execute(
        "INSERT INTO gpkg_metadata (id, md_standard_uri, metadata) VALUES (1, ?, ?)",
        [_GDAL, ElementTree.tostring(root, encoding="unicode")],
    )
    db.execute(
        "INSERT INTO gpkg_metadata_reference (reference_scope, table_name, md_file_id) "
        "VALUES ('table', ?, 1)",
        [name],
    )


def _table_name(path: Path) -> str:
    name = path.stem.encode(errors="replace").decode()
    return f"tiles_{name}" if name.lower().startswith(("gpkg", "sqlite_", "rtree_")) else name


def _index(table: str) -> str:
    return _quoted(f"rtree_{table}_geom")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
