"""Which things are outlined inside their tiles, and the field that outlines them."""

import numpy as np
from numpy.typing import NDArray

from crsr.finding.arrays import Ints
from crsr.finding.evidence import Covers
from crsr.finding.painting import Field, Values
from crsr.finding.query import BUILT_UP, Query

COVER_OF = {
    **dict.fromkeys(("water", "river", "lake", "sea", "flood"), "water"),
    **dict.fromkeys(("trees", "forest"), "trees"),
    "grass": "grass",
    "cropland": "cropland",
    **dict.fromkeys(("bare_ground", "desert", "beach"), "bare_ground"),
    **dict.fromkeys(("buildings", BUILT_UP), "buildings"),
}
"""The cover that each of these things consists of."""

LEAST_SHARE = 0.5
"""The outline runs where the cover's share is this."""

_FINEST_SIDE = 28  # cells along a tile's side; the steps of such an outline are 5 m in 150 m
_MOST_CELLS = 16_000_000  # beyond which outlines are not smoothed, or only less


def covers_for(query: Query, covers: Covers | None) -> list[str]:
    """The covers that outline what a query asks for; none if only whole tiles can answer it."""
    first, *others = query.clauses
    wanted = {COVER_OF.get(tag, "") for tag in first.tags}
    # "water near houses" is still water, but "water and houses" is the ground that has both.
    if first.relation != "and" or any(clause.relation == "and" for clause in others):
        return []
    return sorted(wanted) if covers and wanted.issubset(covers.names) else []


def whole_tiles(found: NDArray[np.bool_]) -> Field:
    """The ground of the tiles that are `found`."""
    return Field(found, lambda rows: np.ones((len(rows), 1, 1), np.float32), elsewhere=0)


def within_tiles(found: NDArray[np.bool_], covers: Covers, names: list[str]) -> Field:
    """The ground, in the tiles that are `found`, that the covers `names` take most of."""

    def margins(rows: Ints) -> Values:
        return covers.shares(names, rows) - np.float32(LEAST_SHARE)

    affordable = min(_FINEST_SIDE, int(np.sqrt(_MOST_CELLS / max(len(found), 1))))
    return Field(found, margins, -LEAST_SHARE, covers.side, max(1, affordable // covers.side))
