"""The verdict on one tile: whether it changed, how much of it, and in what way."""

from collections.abc import Mapping
from typing import NamedTuple

from crsr.change.alike import TwoDates
from crsr.change.layers import CHANGED, CHANGED_SHARE
from crsr.change.looks import Look, patch_shares
from crsr.change.scoring import COARSE_M, Scorer
from crsr.change.wording import UNCHANGED, Difference, difference, sentence
from crsr.inference.engine import Floats

# In order of precedence: houses on felled woodland are `built`.
_KINDS = (
    ("built", "buildings", 1),
    ("water_gained", "water", 1),
    ("demolished", "buildings", -1),
    ("water_lost", "water", -1),
    ("trees_lost", "trees", -1),
    ("trees_gained", "trees", 1),
)
_HIDDEN = 0.25  # A little cloud is a doubtful tag, and yet enough to look like change.
_LEAST_MOVE = {"buildings": 0.12, "water": 0.3, "trees": 0.3}  # of the ground that changed


class Verdict(NamedTuple):
    change: float
    sentence: str
    tags: Difference = Difference()
    kind: str | None = None
    share: float = 0.0
    """Of the whole tile."""
    reason: str | None = None
    """Why the dates could not be compared."""


def judge(scorer: Scorer, before: Look, after: Look, pair: TwoDates, reason: str | None) -> Verdict:
    """`reason` is why one of the dates is out of domain."""
    hidden = {
        "under cloud": max(look.tags.get("cloud", 0) for look in (before, after)),
        "under snow": max(look.tags.get("snow", 0) for look in (before, after)),
    }
    veil = max(hidden, key=hidden.__getitem__)
    if reason := reason or (veil if hidden[veil] >= _HIDDEN else None):
        return Verdict(0.0, f"Not compared: {reason}.", reason=reason)
    weights = patch_shares(pair.ground, after)
    chance, patches = scorer(before, after, weights, is_coarse=pair.resolution_m >= COARSE_M)
    if (change := round(chance * (1 - hidden[veil]), 3)) < CHANGED:
        return Verdict(change, UNCHANGED)
    kinds = _kinds(before.cover, after.cover, patches * weights)
    tags, kind = difference(before.tags, after.tags, kinds), [*kinds, "other"][0]
    share = max((patches * weights).mean(), CHANGED_SHARE * weights.mean())
    return Verdict(change, sentence(tags), tags, kind, float(share))


def _kinds(before: Mapping[str, Floats], after: Mapping[str, Floats], changed: Floats) -> list[str]:
    return [
        kind
        for kind, cover, sign in _KINDS
        if sign * (after[cover] - before[cover]) @ changed >= _LEAST_MOVE[cover] * changed.sum()
    ]
