"""Giving a layer's columns their declared names and types again, after a format or an editor."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from crsr.columns import Column
from crsr.errors import InputError
from crsr.maps.formats.features import free_name
from crsr.maps.schema import ARROW_TYPES, SCORE, TILE_ID

RESULT_NAMES = (SCORE.name, "bounds", "row", "outline")
"""Search and the web API add these to a tile, so a user's `score` becomes `score_2`."""

_SHAPEFILE_NAME_LENGTH = 10


def conform(
    table: pa.Table, declared: Sequence[Column], path: Path
) -> tuple[pa.Table, tuple[Column, ...]]:
    """The declared columns, then the user's own, then `geometry`. A deleted column is null."""
    found = dict(zip(table.column_names, table.columns, strict=True))
    shapes, values, columns = found.pop("geometry"), [], list(declared)
    for column in declared:
        name = column.name if column.name in found else column.name[:_SHAPEFILE_NAME_LENGTH]
        values.append(_cast(found.pop(name, pa.nulls(len(table))), column, path))
    for name, own in found.items():
        if name in RESULT_NAMES:
            name = free_name(name, table.column_names)
        values.append(own := _ordinary(own))
        columns.append(_describe(name, own.type))
    names = [column.name for column in columns]
    # Taking a few rows from a column in pieces would join the pieces, for every query.
    return pa.table([*values, shapes], [*names, "geometry"]).combine_chunks(), tuple(columns)


def text_of(tile_ids: pa.ChunkedArray, path: Path) -> pa.ChunkedArray:
    return _cast(tile_ids, TILE_ID, path)


def _cast(values: pa.ChunkedArray, column: Column, path: Path) -> pa.ChunkedArray:
    """Strings grow large, booleans become integers, and in CSV and KML anything may be text."""
    try:
        if column.kind != "text" and pa.types.is_string((values := _ordinary(values)).type):
            values = pc.if_else(pc.equal(values, ""), pa.scalar(None, pa.string()), values)
            if column.kind == "date":  # KML has 2024/05/17, and GeoPandas adds a time.
                values = pc.utf8_slice_codeunits(pc.replace_substring(values, "/", "-"), 0, 10)
        elif column.kind != "number" and pa.types.is_floating(values.type):
            values = pc.if_else(pc.is_nan(values), pa.scalar(None, values.type), values)
        if values.null_count == len(values):  # Editors give an empty column any type at all.
            return pa.chunked_array([pa.nulls(len(values), ARROW_TYPES[column.kind])])
        return values.cast(ARROW_TYPES[column.kind])
    except pa.ArrowException as error:
        cause = f"its column {column.name!r} has changed its type from {column.kind} ({error})"
        raise InputError(path, cause) from error


def _ordinary(values: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    if isinstance(values.type, pa.BaseExtensionType):
        values = values.cast(values.type.storage_type)
    is_text = pa.types.is_large_string(values.type) or pa.types.is_string_view(values.type)
    return values.cast(pa.string()) if is_text else values


def _describe(name: str, kind: pa.DataType) -> Column:
    column = Column(name, "text", "The user's own")
    if pa.types.is_boolean(kind):
        return column._replace(kind="boolean")
    if pa.types.is_integer(kind):
        return column._replace(kind="integer")
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return column._replace(kind="number")
    return column._replace(kind="date") if pa.types.is_date(kind) else column
