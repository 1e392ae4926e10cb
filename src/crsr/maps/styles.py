"""How features are drawn. A GeoPackage carries it for QGIS, and KML for Google Earth."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import pyarrow as pa

from crsr.maps.colours import ACCENT, UNKNOWN, colour_of
from crsr.reports.html import templates


class Swatch(NamedTuple):
    """A line of the legend."""

    value: str | bool | tuple[float, float] | None
    """A column's value, or a range with both its ends. None takes whatever no other does."""
    title: str
    colour: str
    """As `#rrggbb`."""

    def takes(self, value: Any) -> bool:
        if isinstance(self.value, tuple):
            return value is not None and self.value[0] <= value <= self.value[1]
        return self.value is None or self.value == value


@dataclass(frozen=True)
class Style:
    """See-through fills, so that the imagery shows. Each feature takes its first fitting swatch."""

    column: str | None
    legend: Sequence[Swatch]
    tip: str | None = None
    """The column that appears under the pointer."""
    opacity: float = 0.3

    @classmethod
    def plain(cls, title: str, colour: str = ACCENT, *, tip: str | None = None) -> Self:
        """One colour for every feature."""
        return cls(None, [Swatch(None, title, colour)], tip)

    @classmethod
    def for_tiles(cls, tables: Iterable[pa.Table]) -> Self:
        """By `label`, the commonest first. With no labels, a faint grid that marks its doubts."""
        labels, names = Counter[str](), list[str]()
        for table in tables:
            names = table.column_names
            if "label" in names:
                labels.update(table["label"].cast(pa.string()).to_pylist())
        tip = "caption" if "caption" in names else None
        if any(labels):
            ranked = [label for label, _ in labels.most_common() if label]
            legend = [Swatch(label, label.replace("_", " "), colour_of(label)) for label in ranked]
            return cls("label", [*legend, Swatch(None, "no label", UNKNOWN)], tip)
        if "in_domain" in names:
            legend = [Swatch(False, "out of domain", UNKNOWN), Swatch(None, "described", ACCENT)]
            return cls("in_domain", legend, tip, opacity=0.15)
        return cls(None, [Swatch(None, "tile", ACCENT)], tip, opacity=0.15)

    def swatches_of(self, table: pa.Table) -> list[int]:
        """Each row's place in the legend. The last swatch also takes the rows that fit none."""
        values = table[self.column].to_pylist() if self.column else [None] * len(table)
        last = len(self.legend) - 1
        return [next((n for n, s in enumerate(self.legend) if s.takes(x)), last) for x in values]

    def to_qml(self, geometry_type: str) -> str:
        """As a QGIS style for a layer of that geometry type."""
        rules = [(self._condition(swatch), swatch.title, swatch.colour) for swatch in self.legend]
        # QGIS shows a tip as HTML, and a column may hold any text.
        tip = self.tip and f"replace(replace({_field(self.tip)}, '&', '&amp;'), '<', '&lt;')"
        return (
            templates()
            .get_template("style.qml")
            .render(
                rules=rules,
                alpha=round(255 * self.opacity),
                points=geometry_type.endswith("Point"),
                tip=tip,
                title=self.tip and _field(self.tip),
            )
        )

    def _condition(self, swatch: Swatch) -> str:
        if swatch.value is None or self.column is None:
            return "ELSE"
        field = _field(self.column)
        if isinstance(swatch.value, tuple):
            low, high = swatch.value
            # QGIS draws every rule that fits, so a shared end goes to the earlier swatch alone.
            earlier = self.legend[: self.legend.index(swatch)]
            above, below = (
                "" if any(s.takes(end) for s in earlier) else "=" for end in (low, high)
            )
            return f"{field} >{above} {low} AND {field} <{below} {high}"
        if isinstance(swatch.value, bool):
            return field if swatch.value else f"NOT {field}"
        return "{} = '{}'".format(field, swatch.value.replace("\\", "\\\\").replace("'", "''"))


def _field(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
