"""Regions: patches of every sheet, joined where they touch, and measured."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, overload

import numpy as np
import shapely

from crsr.finding.arrays import Ints, components
from crsr.finding.ground import Ground
from crsr.finding.measures import Floats, hectares, hectares_per_unit
from crsr.finding.painting import Field, Patches, Values
from crsr.maps.geometry import Shapes


@dataclass(frozen=True)
class Region:
    """Connected ground that holds the thing."""

    name: str
    probability: float
    """That the thing is there: the probability of the region's surest tile."""
    area_ha: float | None
    """On the ellipsoid. None if the layer has no CRS, or only points."""
    polygon: shapely.Geometry = field(repr=False)
    """In the layer's CRS."""

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east and north in the layer's CRS."""
        bounds: tuple[float, float, float, float] = self.polygon.bounds
        return bounds

    def to_dict(self) -> dict[str, Any]:
        """The record that `crsr find --format jsonl` prints."""
        values = {"name": self.name, "probability": self.probability, "area_ha": self.area_ha}
        return values | {"bounds": list(self.bounds)}


class Regions(Sequence[Region]):
    """The regions of a field, largest first. A polygon is traced when its region is first read,
    so read a slice or all of them at once."""

    def __init__(
        self, name: str, ground: Ground, where: Field, probabilities: Values, threshold: float
    ) -> None:
        self.name, self._ground, self._candidates = name, ground, where.candidates
        numbers = [
            n for n, s in enumerate(ground.sheets) if where.candidates[s.tiles[s.tiles >= 0]].any()
        ]
        self._patches = [Patches.paint(ground.sheets[number], where) for number in numbers]
        loose = np.flatnonzero(where.candidates[ground.loose])
        loose = loose[where.values(ground.loose[loose]).mean(axis=(1, 2)) > 0]

        # Pieces are each sheet's patches, then loose tiles, then the unions of those that touch.
        counts = [len(patches) for patches in self._patches]
        self._firsts = np.cumsum([0, *counts])
        self._shapes = np.concatenate([np.full(sum(counts), None), ground.loose_shapes[loose]])
        measured = [patches.measure() for patches in self._patches if len(patches)]
        sizes = np.concatenate([np.zeros(0), *(size for size, _ in measured)])
        centres = np.concatenate([np.zeros((0, 2)), *(centre for _, centre in measured)])
        areas = sizes * hectares_per_unit(centres, ground.crs)
        chances = [patches.largest(probabilities) for patches in self._patches if len(patches)]
        # Where tiles overlap, a sliver of a candidate can lie nearer to the middle of another.
        chance = np.concatenate([*chances, probabilities[ground.loose[loose]]]).clip(threshold)

        outlines = np.r_[np.repeat(np.array(numbers, np.intp), counts), len(ground.sheets) + loose]
        pieces, groups = self._touching(outlines)
        unions = _unions(self._traced(pieces), groups, ground.gap)
        union_chance = np.zeros(len(unions), np.float32)
        np.maximum.at(union_chance, groups, chance[pieces])
        self._shapes = np.r_[self._shapes, unions]
        whole = self._shapes[len(sizes) :]
        sizes, areas = np.r_[sizes, shapely.area(whole)], np.r_[areas, hectares(whole, ground.crs)]

        self._merged_into, self._loose_rows = np.arange(len(chance)), ground.loose[loose]
        self._merged_into[pieces] = len(chance) + groups
        kept = np.delete(np.arange(len(sizes)), pieces)
        self._order = kept[
            np.argsort(-np.where(np.isnan(areas), sizes, areas)[kept], kind="stable")
        ]
        self.areas_ha: Floats = areas[self._order]
        """NaN where it is unknown."""
        self.probabilities: Values = np.r_[chance, union_chance][self._order]

    @property
    def area_ha(self) -> float | None:
        """The total. None if that of any region is unknown."""
        total = float(self.areas_ha.sum())
        return None if math.isnan(total) or self._ground.crs is None else round(total, 6)

    def __len__(self) -> int:
        return len(self._order)

    @overload
    def __getitem__(self, index: int) -> Region: ...
    @overload
    def __getitem__(self, index: slice) -> list[Region]: ...
    def __getitem__(self, index: int | slice) -> Region | list[Region]:
        places = np.atleast_1d(np.arange(len(self))[index])
        chances, areas = self.probabilities[places].tolist(), self.areas_ha[places].tolist()
        regions = [
            Region(self.name, round(chance, 3), None if math.isnan(area) else round(area, 6), shape)
            for chance, area, shape in zip(
                chances, areas, self._traced(self._order[places]), strict=True
            )
        ]
        return regions if isinstance(index, slice) else regions[0]

    def __iter__(self) -> Iterator[Region]:
        return iter(self[:])

    def __repr__(self) -> str:
        return f"<{len(self):,} regions of {self.name}>"

    def rows(self) -> list[Ints]:
        """For each region, the rows in the layer of the tiles that hold it."""
        pairs = [np.array([self._firsts[-1] + np.arange(len(self._loose_rows)), self._loose_rows])]
        for patches, first in zip(self._patches, self._firsts, strict=False):
            labels, rows = patches.tiles()
            pairs.append(np.array([first + labels, rows]))
        pieces, rows = np.hstack(pairs)
        places = np.zeros(len(self._shapes), np.intp)
        places[self._order] = np.arange(len(self))
        keys = places[self._merged_into[pieces]] * len(self._candidates) + rows
        regions, rows = np.divmod(np.unique(keys[self._candidates[rows]]), len(self._candidates))
        return np.split(rows, np.searchsorted(regions, np.arange(len(self))))[1:]

    def _traced(self, pieces: Ints) -> Shapes:
        missing = np.sort(pieces[shapely.is_missing(self._shapes[pieces])])
        by_sheet = np.split(missing, np.searchsorted(missing, self._firsts[1:]))
        for patches, first, own in zip(self._patches, self._firsts, by_sheet, strict=False):
            if len(own):
                self._shapes[own] = shapely.orient_polygons(patches.trace(own - first))
        shapes: Shapes = self._shapes[pieces]
        return shapes

    def _touching(self, outlines: Ints) -> tuple[Ints, Ints]:
        """The pieces that touch one of another outline, and the group, from 0, that each is in."""
        ground, present = self._ground, np.unique(outlines)
        ones, others = ground.touching(ground.outlines[present], ground.outline_scenes[present])
        if not len(ones):
            return ones, others
        # Only pieces whose envelopes meet are traced: most lie far from the edge of their sheet.
        near = np.flatnonzero(np.isin(outlines, present[np.r_[ones, others]]))
        envelopes = np.concatenate(
            [*(p.envelopes() for p in self._patches), self._shapes[self._firsts[-1] :]]
        )
        ones, others = ground.touching(envelopes[near], ground.outline_scenes[outlines[near]])
        across = outlines[near[ones]] != outlines[near[others]]
        ones, others = near[ones[across]], near[others[across]]
        self._traced(np.union1d(ones, others))
        shapely.prepare(self._shapes[ones])
        meet = shapely.dwithin(self._shapes[ones], self._shapes[others], ground.gap)
        pieces, ends = np.unique(np.r_[ones[meet], others[meet]], return_inverse=True)
        return pieces, components(len(pieces), *ends.reshape(2, -1))


def _unions(shapes: Shapes, groups: Ints, gap: float) -> Shapes:
    """Each group as one shape, without the hairline gaps that rounding leaves between sheets."""
    order = np.argsort(groups, kind="stable")
    grown = shapely.buffer(shapes[order], gap, join_style="mitre")
    members = np.split(grown, np.flatnonzero(np.diff(groups[order])) + 1) if len(groups) else []
    unions = np.array([shapely.union_all(some) for some in members], object)
    closed = shapely.buffer(unions, -gap, join_style="mitre")
    firsts = shapes[order][np.unique(groups[order], return_index=True)[1]]
    result = np.where(shapely.is_empty(closed), firsts, closed)  # Points have no inside.
    oriented: Shapes = shapely.orient_polygons(result)
    return oriented
