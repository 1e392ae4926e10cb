"""The answer to one question: regions, their total, and what to make of them."""

import os
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import shapely

from crsr.columns import Column
from crsr.finding.arrays import Ints
from crsr.finding.learning import tiles_to_mark
from crsr.finding.lesson import Lesson
from crsr.finding.measures import format_hectares
from crsr.finding.painting import Values
from crsr.finding.regions import Regions
from crsr.maps.colours import ACCENT, LABELS
from crsr.maps.layer import Layer
from crsr.maps.schema import arrow_schema
from crsr.maps.styles import Style
from crsr.maps.writing import write_features

COLUMNS = (
    Column("name", "text", "The thing that was found"),
    Column("probability", "number", "The chance that the region holds it"),
    Column("area_ha", "number", "The region's area on the ellipsoid, in hectares"),
)


@dataclass(frozen=True, eq=False)
class Findings:
    """What `find` found. `str` gives the total in a sentence."""

    name: str
    """The thing, by its tags' own names if it has any."""
    regions: Regions
    """Largest first."""
    threshold: float
    outlined: bool
    """Whether regions follow the thing inside tiles. If not, they are the tiles that hold it."""
    notes: tuple[str, ...]
    """Sentences on how the words were read, and on what the regions leave out."""
    quality: str | None
    """With marks, a sentence on how good the result is likely to be."""
    expected_f1: float | None
    """The estimate behind that sentence."""
    lesson: Lesson | None
    """What marks taught, to save or to use on another layer."""
    probabilities: Values = field(repr=False)
    """For each tile of the layer, that it holds the thing."""
    layer: Layer = field(repr=False)
    _marked: Ints = field(repr=False)
    _inputs: tuple[object, ...] = field(repr=False)

    @property
    def area_ha(self) -> float | None:
        """The total, with overlaps counted once. None if the layer has no CRS, or only points."""
        return self.regions.area_ha

    @property
    def rows(self) -> Ints:
        """The rows in the layer of the tiles that hold the thing."""
        return np.flatnonzero(self.probabilities >= self.threshold)

    @cached_property
    def mark_next(self) -> Ints:
        """The rows of up to five tiles whose marks would teach the most, best first."""
        return tiles_to_mark(self.layer, self.probabilities, self._marked)

    def __str__(self) -> str:
        title, count = self.name.replace("_", " "), len(self.regions)
        if not count:
            return f"{title}: none was found."
        regions = f"{title}: {count:,} region{'s' * (count != 1)}"
        if self.area_ha is None:
            return f"{regions}. Their area is unknown, as the layer's tiles have no known size."
        total = f"{regions}, {format_hectares(self.area_ha)} in all."
        return total if self.outlined else f"{total} That is the area of the tiles that hold it."

    def write(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the regions, even if there is none.

        Args:
            path: A file in any format of `crsr map`.
            overwrite: Replace that file if it exists, unless it is the layer or the marks.

        Raises:
            UsageError: `path` is taken, or its format cannot hold the layer's coordinates.
        """
        rows = [
            vars(region) | {"geometry": shapely.to_wkb(region.polygon)} for region in self.regions
        ]
        area_of = "outlines" if self.outlined else "tiles"
        write_features(
            path,
            pa.Table.from_pylist(rows, arrow_schema(COLUMNS)),
            self.layer.crs,
            style=Style.plain(self.name, LABELS.get(self.name, ACCENT), tip="name"),
            metadata={"find": {"name": self.name, "threshold": self.threshold, "area_of": area_of}},
            overwrite=overwrite,
            inputs=[self.layer.path, *self._inputs],
        )
