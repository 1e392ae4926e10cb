"""Features into a new file of each format."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import shapely
from pyproj import CRS

from crsr.errors import UsageError
from crsr.maps.formats import geopackage, geoparquet, ogr
from crsr.maps.formats.features import Batches, flattened, free_name, json_value, placed_shapes
from crsr.maps.geometry import is_on_earth
from crsr.maps.schema import METADATA_KEY
from crsr.maps.styles import Style
from crsr.reports.listing import csv_line

DECIMALS = 9  # Of a degree: a tenth of a millimetre.


class Format(NamedTuple):
    name: str
    media_type: str | None
    """None for a format of several files."""
    only_degrees: bool = False
    companions: tuple[str, ...] = ()
    """The endings of its other files, and of the indexes that programs make for it."""


FORMATS = {
    ".gpkg": Format("GeoPackage", "application/geopackage+sqlite3"),
    ".parquet": Format("GeoParquet", "application/vnd.apache.parquet"),
    ".geojson": Format("GeoJSON", "application/geo+json", only_degrees=True),
    ".fgb": Format("FlatGeobuf", "application/vnd.flatgeobuf"),
    ".kml": Format("KML", "application/vnd.google-earth.kml+xml", only_degrees=True),
    ".csv": Format("CSV", "text/csv"),
    ".shp": Format(
        "Shapefile", None, companions=(".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx")
    ),
}


@dataclass(frozen=True)
class Contents:
    """All that goes into a file."""

    batches: Batches
    crs: CRS | None
    metadata: dict[str, Any]
    style: Style | None = None
    partitioned: bool = False
    """Whether GeoParquet is a folder, with a file for each batch."""


def write_draft(draft: Path, destination: Path, contents: Contents) -> None:
    """Write at `draft` the file that is to become `destination`."""
    batches, crs, metadata = contents.batches, contents.crs, contents.metadata
    name = next(geopackage.table_names(destination))
    match destination.suffix.lower():
        case ".parquet" if contents.partitioned:
            draft.mkdir()
            for number, table in enumerate(batches()):
                geoparquet.write(draft / f"part-{number:05}.parquet", iter([table]), crs, metadata)
        case ".parquet":
            geoparquet.write(draft, batches(), crs, metadata)
        case ".gpkg":
            geopackage.write(draft, destination, batches, crs, metadata, contents.style)
        case ".geojson":
            options = {
                "RFC7946": "YES",
                "COORDINATE_PRECISION": DECIMALS,
                "FOREIGN_MEMBERS_COLLECTION": json.dumps({METADATA_KEY: metadata}),
            }
            ogr.write(draft, batches, crs, kind="Unknown", in_degrees=True, layer=name, **options)
        case ".fgb":
            # Its index has no place for a feature without a shape.
            indexed = not any(shapely.is_missing(placed_shapes(t, crs)).any() for t in batches())
            kind, own = ogr.geometry_type(batches), {METADATA_KEY: json.dumps(metadata)}
            ogr.write(
                draft, batches, crs, kind=kind, layer=name, metadata=own, SPATIAL_INDEX=indexed
            )
        case ".shp":
            if (kind := ogr.geometry_type(batches)) == "Unknown":
                raise UsageError(f"{destination}: a Shapefile cannot mix points and polygons")
            ogr.write(draft, batches, crs, kind=kind, encoding="UTF-8")
        case ".kml":
            style = contents.style
            placemarks = (lambda: (_styled(t, style) for t in batches())) if style else batches
            ogr.write(
                draft, placemarks, crs, kind="Unknown", in_degrees=True, driver="LIBKML", layer=name
            )
        case _:
            _write_csv(draft, batches, crs)


def _styled(table: pa.Table, style: Style) -> pa.Table:
    """With the fields from which GDAL takes a placemark's colours and name."""
    alpha = f"{round(255 * style.opacity):02x}"
    brushes = [f"PEN(c:{s.colour},w:1px);BRUSH(fc:{s.colour}{alpha})" for s in style.legend]
    looks = [brushes[number] for number in style.swatches_of(table)]
    if style.tip and free_name("Name", table.column_names) == "Name":
        table = table.append_column("Name", table[style.tip].cast(pa.string()))
    return table.append_column(ogr.STYLE_FIELD, pa.array(looks, pa.string()))


def _write_csv(path: Path, batches: Batches, crs: CRS | None) -> None:
    """A row has a point of its shape, since an outline may not fit in a spreadsheet's cell."""
    in_degrees = is_on_earth(crs)
    place = ["longitude", "latitude"] if in_degrees else ["x", "y"]
    with path.open("w", encoding="utf-8", newline="") as file:
        for number, table in enumerate(batches()):
            # A bounding box's middle may lie outside a region, or across the world from a tile.
            points = shapely.point_on_surface(placed_shapes(table, crs, in_degrees=in_degrees))
            x, y = np.round(shapely.bounds(points)[:, :2], 7).T.tolist()
            table = flattened(table)
            if number == 0:
                names = table.column_names
                names = [free_name(n, [*names, *place]) if n.lower() in place else n for n in names]
                file.write(csv_line([*names, *place]))
            rows = zip(*(column.to_pylist() for column in table.columns), x, y, strict=True)
            file.writelines(csv_line(map(json_value, row)) for row in rows)
