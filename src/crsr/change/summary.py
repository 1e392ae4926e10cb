"""How much changed, by kind."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from crsr.change.layers import CHANGED, KINDS
from crsr.finding.measures import format_hectares
from crsr.maps.layer import Layer
from crsr.maps.summary import MapSummary, counted


@dataclass
class ChangeSummary(MapSummary):
    """`scenes` counts pairs of them, and `out_of_domain` the tiles that could not be compared."""

    kinds: Counter[str] = field(default_factory=Counter)
    """How many changed tiles are of each kind."""
    hectares: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """The ground that changed, by kind. It is empty if the size of the pixels is unknown."""

    @classmethod
    def of(cls, layer: Layer) -> Self:
        summary = cls(layer.path)
        summary.count(layer.tiles)
        return summary

    @property
    def changed(self) -> int:
        """Tiles."""
        return self.kinds.total()

    @property
    def paragraph(self) -> str:
        compared = counted(self.tiles - self.out_of_domain, "tile")
        if self.tiles == self.out_of_domain:
            return "No tile could be compared; the column `reason` says why."
        if not self.changed:
            return f"No change was seen in {compared}."
        if not self.hectares:
            kinds = ", ".join(f"{n:,} {KINDS[kind]}" for kind, n in self.kinds.most_common())
            return f"{self.changed:,} of {compared} changed: {kinds}."
        ranked = sorted(self.hectares.items(), key=lambda item: -item[1])
        kinds = ", ".join(f"{format_hectares(area)} {KINDS[kind]}" for kind, area in ranked)
        total = format_hectares(sum(self.hectares.values()))
        return f"About {total} changed, in {self.changed:,} of {compared}: {kinds}."

    def count(self, rows: pa.Table) -> None:
        self.tiles += len(rows)
        self.out_of_domain += rows["in_domain"].to_pylist().count(False)
        changed = rows.select(["kind", "changed_ha"]).filter(
            pc.greater_equal(rows["change"], CHANGED)
        )
        for row in changed.to_pylist():
            kind = row["kind"] if row["kind"] in KINDS else "other"  # The user may have edited it.
            self.kinds[kind] += 1
            if row["changed_ha"]:
                self.hectares[kind] += row["changed_ha"]

    def __str__(self) -> str:
        lines = [
            f"{self.layer}: {counted(self.tiles, 'tile')} from {counted(self.scenes, 'pair')} of "
            f"scenes; {self.out_of_domain:,} could not be compared"
        ]
        if self.failures:
            lines.append(f"{counted(len(self.failures), 'scene')} could not be compared")
        return "\n".join([*lines, self.paragraph])
