"""A sentence about a changed tile, which names only what surely came or went."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from crsr.text.things import FORMS, KINDS, PLURALS

SURELY_THERE, SURELY_NOT = 0.85, 0.15
SURELY_THIS_KIND = 0.95
"""For all but the widest tags. One kind of building, wood or water is easily taken for another."""
_WIDEST = {"buildings", "trees", "water"}

UNCHANGED = "No change was seen."
UNNAMED = "The ground has changed."

# What parks, floats or comes with the season is in none of these lists. Nor are runways,
# industrial sites and large buildings: new roads and dense new roofs are too often tagged so.
_BUILT = (
    *("houses", "mobile_homes", "apartments", "buildings"),
    *("greenhouses", "solar_panels", "wind_turbines", "storage_tanks", "stadium", "highway"),
    *("road", "bridge", "railway", "pier", "parking_lot", "swimming_pool"),
    *("tennis_court", "basketball_court", "baseball_field", "sports_field", "running_track"),
)
_WOODS = ("forest", "orchard", "trees")
_WATERS = ("flood", "lake", "water")
_GROUPS = (
    (_BUILT, "built", "demolished"),
    (_WOODS, "trees_gained", "trees_lost"),
    (_WATERS, "water_gained", "water_lost"),
)
_OPEN_LAND = ("cropland", "bare_ground", "desert", "grass", "scrub")
_SELDOM_ALONE = {"houses", "buildings", "storage_tanks"}
_MOST_NAMED = 3


class Difference(NamedTuple):
    """Tags that surely came, and that surely went."""

    gained: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()


def difference(
    before: Mapping[str, float], after: Mapping[str, float], kinds: Collection[str]
) -> Difference:
    """From each date's tag probabilities, as far as the `kinds` of cover change bear them out."""
    came = [tag for tags, kind, _ in _GROUPS if kind in kinds for tag in tags]
    went = [tag for tags, _, kind in _GROUPS if kind in kinds for tag in tags]
    gained = _only_in(after, before, came)
    # Open land counts only where something took its place.
    return Difference(gained, _only_in(before, after, [*went, *(_OPEN_LAND if gained else ())]))


def sentence(found: Difference) -> str:
    built, razed = (_among(tags, _BUILT) for tags in found)
    grown, felled = (_among(tags, _WOODS) for tags in found)
    flooded, dried = (_among(tags, _WATERS) for tags in found)
    land = _among(found.lost, _OPEN_LAND)[:1]
    clauses = []
    if built:
        verb = "added" if "buildings" in built else "built"
        place = f" on {_listed(land)}" if land else ""
        clauses.append(f"{_subject(built, 'was', 'were')} {verb}{place}")
    if appeared := flooded + grown:
        clauses.append(f"{_subject(appeared, 'has', 'have')} appeared")
    if gone := razed + felled + dried:
        clauses.append(f"{_subject(gone, 'is', 'are')} gone")
    text = "; ".join(clauses)
    return f"{text[0].upper()}{text[1:]}." if text else UNNAMED


def _only_in(
    one: Mapping[str, float], other: Mapping[str, float], tags: Sequence[str]
) -> tuple[str, ...]:
    return tuple(
        tag
        for tag in tags
        if one.get(tag, 0) >= (SURELY_THERE if tag in _WIDEST else SURELY_THIS_KIND)
        and other.get(tag, 0) <= SURELY_NOT
    )


def _among(tags: Sequence[str], group: Sequence[str]) -> list[str]:
    """Without a tag that another says better: houses, and not also buildings."""
    own = [tag for tag in tags if tag in group]
    return [tag for tag in own if not {*own} & {*KINDS.get(tag, ())}]


def _form(tag: str) -> str:
    singular, plural = FORMS[tag]
    return str(plural if tag in _SELDOM_ALONE else singular or plural)


def _listed(tags: Sequence[str]) -> str:
    *others, last = (_form(tag).replace("_", " ") for tag in tags[:_MOST_NAMED])
    return f"{', '.join(others)} and {last}" if others else last


def _subject(tags: Sequence[str], singular: str, plural: str) -> str:
    return f"{_listed(tags)} {plural if len(tags) > 1 or _form(tags[0]) in PLURALS else singular}"
