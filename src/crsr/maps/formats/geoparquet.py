"""GeoParquet 1.1, in one file or a folder of them. GDAL's wheels have no driver for it."""

import json
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import shapely
from pyproj import CRS

from crsr.errors import InputError
from crsr.maps.formats.features import Features, free_name, shapes_of, with_geometry
from crsr.maps.geometry import LON_LAT
from crsr.maps.schema import METADATA_KEY

_EDGES = ("xmin", "ymin", "xmax", "ymax")


def read(path: Path, columns: Sequence[str] | None = None) -> Features:
    dataset = pq.ParquetDataset(path)
    geo = json.loads((dataset.schema.metadata or {}).get(b"geo", "{}"))
    shapes = geo.get("primary_column")
    facts = geo.get("columns", {}).get(shapes, {})
    if facts.get("encoding") != "WKB":
        raise InputError(path, "is not GeoParquet with WKB geometry, as `to_parquet` saves it")
    covering = facts.get("covering", {}).get("bbox", {}).get("xmin", [None])[0]
    names = [
        name
        for name in dataset.schema.names
        if name not in (shapes, covering, "__index_level_0__")  # The last is pandas's row number.
        and (columns is None or name in columns)
    ]
    table = dataset.read([*names, shapes])
    crs = facts.get("crs", LON_LAT)  # Absent means longitude and latitude; null means none.
    return Features(
        with_geometry(table.select(names), table[shapes]), crs and CRS.from_user_input(crs)
    )


def write(
    path: Path, tables: Iterator[pa.Table], crs: CRS | None, metadata: dict[str, Any]
) -> None:
    first = next(tables)
    box = free_name("bbox", first.column_names)
    facts: dict[str, Any] = {
        "encoding": "WKB",
        "geometry_types": [],
        "crs": crs and crs.to_json_dict(),
        "covering": {"bbox": {edge: [box, edge] for edge in _EDGES}},
    }
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": facts}}
    box_type = pa.struct([(edge, pa.float64()) for edge in _EDGES])
    schema = first.schema.append(pa.field(box, box_type)).with_metadata(
        {"geo": json.dumps(geo), METADATA_KEY: json.dumps(metadata)}
    )
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        for table in chain([first], tables):
            edges = [pa.array(x, from_pandas=True) for x in shapely.bounds(shapes_of(table)).T]
            boxes = pa.StructArray.from_arrays(edges, _EDGES, mask=edges[0].is_null())
            writer.write_table(table.append_column(box, boxes))
