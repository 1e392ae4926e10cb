"""What the readers and writers of every format have in common."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from datetime import date, time
from decimal import Decimal
from itertools import count
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import shapely
from pyproj import CRS

from crsr.maps.geometry import LON_LAT, Shapes, reproject, same_crs

Batches: TypeAlias = Callable[[], Iterator[pa.Table]]
"""Starts a pass over some rows, so that no writer needs them all in memory. It yields at least one
table, which may be empty, and all have one schema."""


class Features(NamedTuple):
    table: pa.Table
    """Any columns, and WKB in `geometry`."""
    crs: CRS | None


def shapes_of(table: pa.Table) -> Shapes:
    shapes: Shapes = shapely.from_wkb(table["geometry"].to_numpy(), on_invalid="fix")
    return shapes


def placed_shapes(table: pa.Table, crs: CRS | None, *, in_degrees: bool = False) -> Shapes:
    """A table's shapes, with None for those that are empty or off the globe."""
    shapes = shapes_of(table)
    if in_degrees and crs and not (same_crs(crs, LON_LAT) and _within_180(shapes)):
        shapes = reproject(shapes, crs, LON_LAT)
    shapes[~np.isfinite(shapely.bounds(shapes)).all(axis=1)] = None
    return shapes


def _within_180(shapes: Shapes) -> bool:
    return not (abs(shapely.bounds(shapes)[:, ::2]) > 180).any()


def with_geometry(attributes: pa.Table, wkb: Any) -> pa.Table:
    """`attributes` and a last column, `geometry`, which takes that name from any other."""
    names = attributes.column_names
    renamed = [free_name(name, names) if name == "geometry" else name for name in names]
    wkb = wkb.cast(pa.binary()) if isinstance(wkb, pa.ChunkedArray) else pa.array(wkb, pa.binary())
    return pa.table([*attributes.columns, wkb], [*renamed, "geometry"])


def free_name(name: str, taken: Iterable[str]) -> str:
    """`name`, or else `name_2` and so on. Most formats take no notice of case."""
    taken = {other.lower() for other in taken}
    names = (name if number == 1 else f"{name}_{number}" for number in count(1))
    return next(name for name in names if name.lower() not in taken)


def json_value(value: Any) -> Any:
    """A cell as JSON can hold it."""
    match value:
        case float() | Decimal():
            return float(value) if math.isfinite(value) else None
        case date() | time():
            return value.isoformat()
        case bytes():
            return value.hex()
        case list() | tuple():
            return [json_value(item) for item in value]
        case dict():
            return {key: json_value(item) for key, item in value.items()}
        case None | str() | int():
            return value
    return str(value)


def flattened(table: pa.Table) -> pa.Table:
    """The attributes in types that every format has. Lists and the like become JSON text."""
    table = table.drop_columns("geometry")
    return pa.table([_flat(column) for column in table.columns], table.column_names)


def _flat(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kinds = pa.types
    if kinds.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    kept = kinds.is_string, kinds.is_boolean, kinds.is_integer, kinds.is_date, kinds.is_timestamp
    if any(is_kind(column.type) for is_kind in kept):
        return column
    if kinds.is_floating(column.type) or kinds.is_decimal(column.type):
        return column.cast(pa.float64())
    values = map(json_value, column.to_pylist())
    texts = [x if isinstance(x, str | None) else json.dumps(x, ensure_ascii=False) for x in values]
    return pa.chunked_array([texts], pa.string())
