"""Which files are adjoining parts of one survey."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import shapely

from crsr.imagery.composites import bounds_of
from crsr.imagery.scene import Scene
from crsr.imagery.sources import Part, Source

MAX_SHARED_AREA = 0.3
"""Files that share more of the smaller one's area are two views of one place."""

_PIXEL_TOLERANCE = 0.01
_WIDEST_GAP = 1.5  # pixels
# Ways to tell two surveys of one place apart, tried in turn: folder, words, and first number.
_CLUES: tuple[Callable[[Path], Hashable], ...] = (
    lambda path: path.parent,
    lambda path: re.sub(r"\d+", "", path.name),
    lambda path: re.match(r"\D*\d*", path.name)[0],  # type: ignore[index]
)


@dataclass(frozen=True)
class Sheet:
    """A north-up file, as far as its header shows what it could be joined to."""

    source: Source
    kind: Hashable
    """Its CRS, bands, type and date."""
    pixel: tuple[float, float]
    bounds: tuple[float, float, float, float]

    @classmethod
    def of(cls, source: Source, scene: Scene) -> Self | None:
        t, layout = scene.transform, scene.raster.layout
        is_north_up = t.b == t.d == 0 and t.a > 0 > t.e
        if not (source.is_plain_file and layout and is_north_up) or scene.is_vast:
            return None
        system = scene.crs and (
            scene.crs.to_authority(confidence_threshold=100) or scene.placement.crs
        )
        return cls(source, (system, layout, scene.date), (t.a, -t.e), bounds_of(scene.raster))


def find_mosaics(sheets: Sequence[Sheet]) -> Iterator[Source]:
    """One source for each set of two or more files that adjoin."""
    for alike in _split(sheets, lambda sheet: sheet.kind):
        for survey in _surveys(alike, _CLUES):
            parts = tuple(Part(sheet.source.address, bounds=sheet.bounds) for sheet in survey)
            yield replace(survey[0].source, parts=parts, kind="mosaic")


def _surveys(
    sheets: Sequence[Sheet], clues: Sequence[Callable[[Path], Hashable]]
) -> Iterator[list[Sheet]]:
    boxes = shapely.box(*np.array([sheet.bounds for sheet in sheets]).T)
    pixels = np.array([sheet.pixel for sheet in sheets])
    reach = _WIDEST_GAP * pixels.max(axis=1)
    one, other = shapely.STRtree(boxes).query(boxes, "dwithin", distance=reach)
    is_alike = (np.abs(pixels[one] / pixels[other] - 1) <= _PIXEL_TOLERANCE).all(axis=1)
    one, other = one[is_alike & (one != other)], other[is_alike & (one != other)]
    shared = shapely.area(shapely.intersection(boxes[one], boxes[other]))
    repeats = set(one[shared > MAX_SHARED_AREA * shapely.area(boxes[one])].tolist())
    for numbers in _connected(len(sheets), one.tolist(), other.tolist()):
        joined = [sheets[number] for number in numbers]
        if repeats.isdisjoint(numbers):
            yield joined
        elif clues:
            for group in _split(joined, lambda sheet: clues[0](Path(sheet.source.name))):
                yield from _surveys(group, clues[1:])


def _split(sheets: Sequence[Sheet], key: Callable[[Sheet], Hashable]) -> list[list[Sheet]]:
    groups: dict[Hashable, list[Sheet]] = {}
    for sheet in sheets:
        groups.setdefault(key(sheet), []).append(sheet)
    return [group for group in groups.values() if len(group) > 1]


def _connected(count: int, ones: list[int], others: list[int]) -> Iterator[list[int]]:
    """The sets of two or more numbers that some pairs link, each in order."""
    neighbours: list[list[int]] = [[] for _ in range(count)]
    for one, other in zip(ones, others, strict=True):
        neighbours[one].append(other)
        neighbours[other].append(one)
    seen: set[int] = set()
    for start in range(count):
        if start in seen or not neighbours[start]:
            continue
        found = [start]
        seen.add(start)
        for number in found:
            found += (new := set(neighbours[number]) - seen)
            seen |= new
        yield sorted(found)
