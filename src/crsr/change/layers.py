"""What a layer of changes holds, and how it is drawn."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from crsr.columns import Column
from crsr.maps.colours import UNKNOWN
from crsr.maps.layer import Layer
from crsr.maps.styles import Style, Swatch

CHANGED = 0.5
"""A tile is called changed from this probability on."""
PERHAPS = 0.25
CHANGED_SHARE = 0.1
"""The least part of a tile whose change counts."""

KINDS = {
    "built": "newly built on",
    "demolished": "cleared of buildings",
    "water_gained": "newly under water",
    "water_lost": "no longer under water",
    "trees_lost": "cleared of trees",
    "trees_gained": "newly under trees",
    "other": "changed in other ways",
}
"""The values of the column `kind`, and what a summary calls them."""

BEFORE_SOURCE = "before_source"
COLUMNS = (
    Column("caption", "text", "What changed, as far as that is sure"),
    Column("change", "number", "The chance that a tenth or more of the tile has changed"),
    Column("kind", "text", f"For a changed tile, one of {', '.join(KINDS)}"),
    Column("changed_ha", "number", "The hectares of the tile that changed, if its size is known"),
    Column("gained", "text", "The tags that were surely absent and are surely present"),
    Column("lost", "text", "The tags that were surely present and are surely absent"),
    Column("before", "text", "The caption of the earlier date"),
    Column("after", "text", "The caption of the later date"),
    Column("label", "text", "The tag of the tile's main thing, at the later date"),
    Column("tags", "text", "The tags that are more likely than not, at the later date"),
    Column("in_domain", "boolean", "Whether the two dates could be compared"),
    Column("reason", "text", "Why they could not"),
    Column(BEFORE_SOURCE, "text", "The earlier scene, as `source` names the later"),
    Column("before_date", "date", "The day on which that was taken, if it is known"),
)

STYLE = Style(
    "change",
    [
        Swatch((0.8, 1), "changed", "#d7191c"),
        Swatch((CHANGED, 0.8), "probably changed", "#fd8d3c"),
        Swatch((PERHAPS, CHANGED), "perhaps changed", "#ffe08a"),
        Swatch(None, "no change seen", UNKNOWN),
    ],
    tip="caption",
)


def is_change_layer(layer: Layer) -> bool:
    """By what crsr declared: a user may add a column of any name to any layer."""
    return any(column["name"] == BEFORE_SOURCE for column in layer.metadata["columns"])


def earlier_date(layer: Layer) -> Layer:
    """The same tiles, whose `source` and `date` are those of the earlier imagery."""
    tiles = layer.tiles.drop_columns(["source", "date"])
    names = {BEFORE_SOURCE: "source", "before_date": "date"}
    return replace(layer, tiles=tiles.rename_columns(names))


def largest_first(layer: Layer) -> NDArray[np.intp]:
    """All the rows: by the area that changed, and then by the chance of change."""
    keys = (layer.column(name, "number").fill_null(0) for name in ("change", "changed_ha"))
    return np.lexsort([-key.to_numpy() for key in keys])


def style_of(layer: Layer) -> Style:
    """How any layer is drawn."""
    return STYLE if is_change_layer(layer) else Style.for_tiles([layer.tiles])
