"""Which things are outlined inside their tiles, and the field that outlines them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crsr.finding.arrays import Ints
from crsr.finding.evidence import Covers
from crsr.finding.painting import Field, Values
from crsr.finding.query import BUILT_UP, Query
from crsr.maps.layer import Layer

COVER_OF = {
    **dict.fromkeys(("water", "river", "lake", "sea", "flood"), "water"),
    **dict.fromkeys(("trees", "forest"), "trees"),
    "grass": "grass",
    "cropland": "cropland",
    **dict.fromkeys(("bare_ground", "desert", "beach"), "bare_ground"),
    **dict.fromkeys(("buildings", BUILT_UP), "buildings"),
}
"""The cover that each of these things consists of."""

LEAST_SHARE, LEAST_WATER = 0.5, 0.4
"""The outline runs where the cover's share is this. At a half, that of water broke up narrow rivers
and fell short of the true area in every validation scene."""

_FINEST_SIDE = 28  # cells along a tile's side; the steps of such an outline are 5 m in 150 m
_MOST_CELLS = 32_000_000  # in a layer; a larger one gets coarser outlines
_BLOCK = 16_384


class Outline(NamedTuple):
    field: Field
    is_within_tiles: bool
    notes: tuple[str, ...] = ()


def outline(found: NDArray[np.bool_], query: Query | None, layer: Layer) -> Outline:
    """Where a thing is, given the tiles that hold it: in its cover's cells, or all over them."""
    if not (query and found.any() and (names := _covers_for(query))):
        return Outline(whole_tiles(found), False)
    covers = Covers.of(layer)
    if covers is None or not set(names).issubset(covers.names):
        remedy = "map the scenes again, with the default model, for outlines and their true area"
        note = f"The layer does not say where in a tile this lies; {remedy}."
        return Outline(whole_tiles(found), False, (note,))

    affordable = min(_FINEST_SIDE, int(np.sqrt(_MOST_CELLS / len(found))))
    halved = covers.side % 2 == 0 and affordable < covers.side
    side, rows = covers.side // (1 + halved), np.flatnonzero(found)
    levels = np.concatenate(
        [
            covers.levels_of(names, some, halved)
            for some in np.array_split(rows, len(rows) // _BLOCK + 1)
        ]
    )

    peaks, notes = levels.reshape(len(rows), -1).max(axis=1), []
    least = 255 * (LEAST_WATER if names == ["water"] else LEAST_SHARE)
    if not peaks.any() and not set(names).issuperset(query.clauses[0].tags):
        # A stream is worth showing by its tiles. As an amount of water, their area would mislead.
        return Outline(whole_tiles(found), False, ("It is too small or scattered to outline.",))
    if 0 < peaks.max() <= least:
        least = peaks.max() / 2
        notes.append("It is too small or scattered to outline well, so its area is rough.")

    def margins(some: Ints) -> Values:
        return levels[np.searchsorted(rows, some)] - np.float32(least)

    if left_out := int(np.count_nonzero(peaks <= least)):
        tiles = f"{left_out:,} tile{'s' * (left_out != 1)}"
        notes.append(f"Left out: {tiles} with some that is too small or scattered to outline.")
    if "buildings" in query.clauses[0].tags:
        notes.append("The outlines are those of built-up land: roofs, roads and paving.")
    field = Field(found, margins, -least, side, max(1, affordable // side))
    return Outline(field, True, tuple(notes))


def whole_tiles(found: NDArray[np.bool_]) -> Field:
    """The ground of the tiles that are `found`."""
    return Field(found, lambda rows: np.ones((len(rows), 1, 1), np.float32), elsewhere=0)


def _covers_for(query: Query) -> list[str]:
    first, *others = query.clauses
    # "water near houses" is still water, but "water and houses" is the ground that has both.
    if first.relation != "and" or any(clause.relation == "and" for clause in others):
        return []
    is_cover = all(tag in COVER_OF for tag in first.tags)
    return sorted({COVER_OF[tag] for tag in first.tags}) if is_cover else []
