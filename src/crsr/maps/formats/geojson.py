"""GeoJSON: written as RFC 7946 has it, and read with or without the older `crs` member."""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import shapely
from pyproj import CRS
from shapely.errors import ShapelyError
from shapely.geometry import shape

from crsr.maps.formats.features import Features, require, shapes_of
from crsr.maps.geometry import LON_LAT, reproject, same_crs
from crsr.maps.schema import METADATA_KEY, parse_metadata

DECIMALS = 9  # A tenth of a millimetre.


def read(path: Path, columns: Sequence[str]) -> Features:
    try:
        document = json.loads(path.read_bytes(), object_hook=_with_packed_geometry)
        if METADATA_KEY in document:
            parse_metadata(json.dumps(document[METADATA_KEY]), path)
        match document["type"]:
            case "FeatureCollection":
                features = document["features"]
            case "Feature":
                features = [document]
            case _:
                features = [{"geometry": shape(document).wkb}]
        rows = [feature.get("properties") or {} for feature in features]
        if rows:  # With no features there are no columns either.
            require(columns, set().union(*rows), path)
        table = {name: pa.array([row.get(name) for row in rows]) for name in columns}
        table["geometry"] = pa.array([feature.get("geometry") for feature in features], pa.binary())
        crs = CRS(document["crs"]["properties"]["name"]) if document.get("crs") else LON_LAT
        return pa.table(table), LON_LAT if same_crs(crs, LON_LAT) else crs
    except (LookupError, TypeError, AttributeError, RecursionError, ShapelyError) as error:
        raise ValueError(f"its types, coordinates or CRS are not GeoJSON's: {error}") from error


def _with_packed_geometry(members: dict[str, Any]) -> dict[str, Any]:
    """Lists of coordinates take ten times the memory of WKB, so they go as each feature is read."""
    if members.get("type") == "Feature" and members.get("geometry"):
        members["geometry"] = shape(members["geometry"]).wkb
    return members


def write(path: Path, tables: Iterator[pa.Table], crs: CRS, metadata: dict[str, Any]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write(f'{{"type": "FeatureCollection", "{METADATA_KEY}": {json.dumps(metadata)},\n')
        file.write('"features": [')
        for number, feature in enumerate(text for t in tables for text in _features(t, crs)):
            file.write(f"{',' if number else ''}\n{feature}")
        file.write("\n]}\n")


def _features(table: pa.Table, crs: CRS) -> Iterator[str]:
    shapes = shapely.orient_polygons(reproject(shapes_of(table), crs, LON_LAT))
    shapes = shapely.transform(shapes, lambda points: points.round(DECIMALS))
    shapes[~(abs(shapely.bounds(shapes)) < math.inf).all(axis=1)] = None  # Off the globe.
    rows = table.drop_columns("geometry").to_pylist()
    for row, geometry in zip(rows, shapely.to_geojson(shapes), strict=True):
        # An editor may have left NaN, which JSON cannot hold.
        known = {name: value if value == value else None for name, value in row.items()}
        properties = json.dumps(known, ensure_ascii=False)
        yield f'{{"type": "Feature", "properties": {properties}, "geometry": {geometry or "null"}}}'
