"""GeoParquet 1.1, in one file or a folder of them."""

import json
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyproj import CRS

from crsr.errors import InputError
from crsr.maps.formats.features import Features, require
from crsr.maps.geometry import LON_LAT
from crsr.maps.schema import METADATA_KEY, parse_metadata


def read(path: Path, columns: Sequence[str]) -> Features:
    try:
        dataset = pq.ParquetDataset(path)
        metadata = dataset.schema.metadata or {}
        if own := metadata.get(METADATA_KEY.encode()):
            parse_metadata(own, path)
        require(columns, dataset.schema.names, path)
        geo = json.loads(metadata.get(b"geo", "{}"))
        geometry = geo.get("columns", {}).get(geo.get("primary_column"), {})
        if geometry.get("encoding") != "WKB":
            raise InputError(path, "is not GeoParquet with WKB geometry, as `to_parquet` saves it")
        table = dataset.read([*columns, geo["primary_column"]]).replace_schema_metadata()
    except pa.ArrowException as error:
        raise ValueError(error) from error
    crs = geometry.get("crs", LON_LAT)  # Absent means longitude and latitude; null means none.
    return table.rename_columns([*columns, "geometry"]), crs and CRS.from_user_input(crs)


def write(
    path: Path, tables: Iterator[pa.Table], crs: CRS | None, metadata: dict[str, Any]
) -> None:
    column: dict[str, Any] = {
        "encoding": "WKB",
        "geometry_types": [],
        "crs": crs and crs.to_json_dict(),
    }
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
    first = next(tables)
    schema = first.schema.with_metadata(
        {"geo": json.dumps(geo), METADATA_KEY: json.dumps(metadata)}
    )
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        for table in chain([first], tables):
            writer.write_table(table)
