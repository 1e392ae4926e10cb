"""How a column of a layer is declared. Files, search hits and the web API all follow from it."""

from typing import Literal, NamedTuple


class Column(NamedTuple):
    name: str
    kind: Literal["text", "number", "integer", "boolean", "date"]
    description: str


# Lists are stored as text: GeoPackage has none, and editors mangle those of GeoJSON.
LIST_SEPARATOR = ", "
