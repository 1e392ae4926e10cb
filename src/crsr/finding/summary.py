"""A true paragraph about a whole layer: its covers, and the notable things in it."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from crsr.errors import InputError
from crsr.finding.decision import THRESHOLD, in_context
from crsr.finding.evidence import Covers, Tags, described_tiles
from crsr.finding.ground import Ground
from crsr.finding.measures import format_hectares
from crsr.finding.outlines import whole_tiles
from crsr.finding.painting import Values
from crsr.finding.query import BUILT_UP, BUILT_UP_TAGS, title_of
from crsr.finding.regions import Regions
from crsr.maps.layer import Layer
from crsr.text.naming import IMPLIES

if TYPE_CHECKING:
    from crsr.inference.captioner import Captioner

SURE = 0.9
"""A thing is named, unasked, only if one of its tiles has this probability."""

_MOST_THINGS = 8
_LEAST_SHARE = 0.01
# Nearly every scene has these, so they are named only where there is room.
_ORDINARY = {"trees", "grass", "bare_ground", "buildings", "road", "cars", "dirt_track", "footpath"}
_ORDINARY |= {"water", "cropland", "intersection", "crosswalk"}


@dataclass(frozen=True)
class Cover:
    name: str
    share: float
    """Of the ground that could be described."""
    area_ha: float | None

    @property
    def title(self) -> str:
        return {"buildings": BUILT_UP, "other": "other ground"}.get(self.name, title_of(self.name))


@dataclass(frozen=True)
class Thing:
    name: str
    regions: int
    """How many separate groups of tiles hold it."""
    area_ha: float | None
    """That of those tiles."""

    @property
    def title(self) -> str:
        return title_of(self.name)


@dataclass(frozen=True)
class SceneSummary:
    """What a layer shows. `str` gives it as a paragraph."""

    area_ha: float | None
    """The ground in the layer, counted once. None if the layer has no CRS, or only points."""
    described_share: float
    """The share of that ground which is in the model's domain."""
    covers: tuple[Cover, ...]
    """Largest first. Empty if the layer has no `cover` array."""
    things: tuple[Thing, ...]
    """The most notable first. Empty if the layer's tags cannot be had."""

    def __str__(self) -> str:
        sentences = []
        if self.area_ha is not None:
            sentences.append(f"The imagery covers {format_hectares(self.area_ha)}.")
        if self.described_share == 0:
            sentences.append("None of it can be described: it is out of the model's domain.")
        elif self.described_share < 1 - _LEAST_SHARE:
            sentences.append(f"{1 - self.described_share:.0%} of it is out of the model's domain.")
        if covers := [_cover_phrase(c) for c in self.covers if c.share >= _LEAST_SHARE]:
            subject = "The rest" if self.described_share < 1 - _LEAST_SHARE else "It"
            sentences.append(f"{subject} is about {_listed(covers)}.")
        if things := [_thing_phrase(thing) for thing in self.things]:
            sentences.append(f"Found in it: {_listed(things)}.")
        return " ".join(sentences)


def summarise(
    layer: Layer | str | os.PathLike[str], *, captioner: "Captioner | None" = None
) -> SceneSummary:
    """The covers of a layer, with their shares and hectares, and the notable things in it.

    Args:
        layer: An open layer, or the path of one.
        captioner: For a layer that stores no tags, a model that reads them from its vectors. By
            default, the bundled one with the layer's encoder.

    Raises:
        InputError: The layer cannot be read.
    """
    if not isinstance(layer, Layer):
        layer = Layer.open(layer)
    ground, described = Ground.of(layer), described_tiles(layer)
    valid = layer.column("valid_fraction", "number").fill_null(1).to_numpy()
    # Ground that one date shows under cloud and another shows clear counts as described.
    everything = ground.own_areas(np.ones(len(layer), bool))
    seen = everything if described.all() else ground.own_areas(described)
    total = float(everything[1] @ valid)
    is_measured = math.isfinite(total) and total > 0
    if is_measured:
        weights, whole = seen[1] * valid, total
    elif everything[0].any():
        weights, whole = seen[0] * valid, float(everything[0] @ valid)
    else:  # Points have no area, so each counts alike.
        weights, whole = described * valid, float(valid.sum())

    covers, tags = list[Cover](), None
    with suppress(InputError):  # The layer has no tags.
        tags = Tags.of(layer, captioner)
    if weights.any() and (grid := Covers.of(layer)):
        parts = weights @ _shares(grid, tags, ground)
        for index in np.argsort(-parts, kind="stable"):
            share, area = float(parts[index] / weights.sum()), float(parts[index])
            covers.append(Cover(grid.names[index], share, area if is_measured else None))
    things = _notable(tags, ground, {cover.name for cover in covers}) if tags else []
    share = min(1.0, float(weights.sum() / whole)) if whole else 0.0
    return SceneSummary(total if is_measured else None, share, tuple(covers), tuple(things))


def _shares(grid: Covers, tags: Tags | None, ground: Ground) -> Values:
    """[tiles, covers], adding up to 1. Shadows pass for water and sand for paving, so those covers
    count only in tiles where `find` would agree."""
    means = grid.means()
    if tags and "other" in grid.names:
        for name, kinds in (("water", ("water",)), ("buildings", BUILT_UP_TAGS)):
            if name in grid.names and name in tags.names:
                doubted = in_context(tags.any_of(kinds), ground) < THRESHOLD
                means[doubted, grid.names.index("other")] += means[doubted, grid.names.index(name)]
                means[doubted, grid.names.index(name)] = 0
    means /= np.maximum(means.sum(axis=1, keepdims=True), 1e-6)
    return means


def _notable(tags: Tags, ground: Ground, covers: set[str]) -> list[Thing]:
    found = {}
    for name, highest in zip(tags.names, tags.levels.max(axis=0, initial=0), strict=True):
        if name not in covers and highest >= 255 * THRESHOLD:
            chances = in_context(tags.any_of([name]), ground)
            if chances.max() >= SURE:
                found[name] = np.count_nonzero(chances >= THRESHOLD)
    wider = {wide for name in found for wide in IMPLIES.get(name, ()) if wide in _ORDINARY}
    ranked = sorted(found.keys() - wider, key=lambda name: (name in _ORDINARY, -found[name], name))
    things = []
    for name in ranked[:_MOST_THINGS]:
        chances = in_context(tags.any_of([name]), ground)
        regions = Regions(name, ground, whole_tiles(chances >= THRESHOLD), chances, THRESHOLD)
        if len(regions):
            things.append(Thing(name, len(regions), regions.area_ha))
    return things


def _cover_phrase(cover: Cover) -> str:
    area = f" ({format_hectares(cover.area_ha)})" if cover.area_ha else ""
    return f"{cover.share:.0%} {cover.title}{area}"


def _thing_phrase(thing: Thing) -> str:
    return thing.title + (f" ({thing.regions:,} places)" if thing.regions > 1 else "")


def _listed(phrases: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))
