"""What an evaluation found."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from crsr.metrics.intervals import Difference, Interval, interval, paired_test
from crsr.metrics.ngrams import Floats
from crsr.metrics.statistics import Statistics
from crsr.metrics.suite import METRICS
from crsr.metrics.truth import Truth

TITLES = {
    **METRICS,
    **Truth.titles,
    "tag_map": "Tags' mean average precision",
    "out_of_domain": "Called out of domain",
    "calibration_error": "Calibration error",
}
DIAGNOSTICS = {
    "distinct": "Distinct captions",
    "verbatim": "Verbatim in training",
    "concept_precision": "Concept precision",
    "concept_recall": "Concept recall",
}
_FALSE_THINGS_SHOWN = 8


@dataclass(frozen=True)
class Evaluation:
    """One system's scores, on the paper's scale (CIDEr 3.07, not 307); None if not computed."""

    system: str
    scores: dict[str, float | None]
    intervals: dict[str, Interval | None]
    """95% bootstrap intervals."""
    signature: str
    """Scores can be compared if their signatures are equal."""
    diagnostics: dict[str, float | None]
    warnings: tuple[str, ...]
    statistics: dict[str, Statistics] = field(repr=False, compare=False)
    against: "Comparison | None" = None
    false_things: dict[str, int] | None = None
    """Of tagged images: how many captions name each tag where it is absent, commonest first."""
    average_precisions: dict[str, float] | None = None
    """Of tagged images and a model with tags: the parts of `tag_map`."""

    @classmethod
    def of(cls, system: str, measured: Mapping[str, Statistics | None], **fields: Any) -> Self:
        return cls(
            system,
            scores={key: each.score if each else None for key, each in measured.items()},
            intervals={key: interval(each) if each else None for key, each in measured.items()},
            statistics={key: each for key, each in measured.items() if each},
            **fields,
        )

    def per_image(self, key: str) -> Floats:
        """Each image's own score, such as its `cider` or whether it is `right`."""
        return self.statistics[key].formula(self.statistics[key].rows)

    def compare(self, other: "Evaluation") -> "Comparison":
        """A paired test of this system against another on the same images."""
        if other.signature != self.signature:
            raise ValueError(f"the signatures differ: {self.signature} and {other.signature}")
        both = self.statistics.keys() & other.statistics.keys()
        tests = {name: paired_test(self.statistics[name], other.statistics[name]) for name in both}
        return Comparison(other, {name: tests.get(name) for name in self.scores})

    def to_dict(self) -> dict[str, Any]:
        """What `crsr evaluate --format json` prints."""
        names = ("scores", "intervals", "signature", "system", "diagnostics", "warnings")
        record = {name: getattr(self, name) for name in names}
        for name in ("false_things", "average_precisions"):
            if getattr(self, name) is not None:
                record[name] = getattr(self, name)
        return record | ({"against": self.against.to_dict()} if self.against else {})

    def __str__(self) -> str:
        other = self.against.other if self.against else None
        rows = [["", "score", "95% interval"]]
        if other:
            rows[0] += ["against", "difference", "95% interval", "p"]
        for name, score in self.scores.items():
            rows.append([TITLES[name], _number(score), _range(self.intervals[name])])
            if self.against and (test := self.against.differences[name]):
                rows[-1] += [_number(self.against.other.scores[name]), f"{test.difference:+.4f}"]
                rows[-1] += [_range(test.interval), f"{test.p_value:.3f}"]
        rows.append([])
        for name, title in DIAGNOSTICS.items():
            if self.diagnostics[name] is None:
                continue
            rows.append([title, _number(self.diagnostics[name])])
            if other:
                rows[-1] += ["", _number(other.diagnostics[name])]
        systems = self.system + (f" against {other.system}" if other else "")
        lines = [systems, "", *_aligned(rows), ""]
        if false := list((self.false_things or {}).items())[:_FALSE_THINGS_SHOWN]:
            lines += ["Named but absent: " + ", ".join(f"{tag} {n}" for tag, n in false), ""]
        return "\n".join([*lines, self.signature])


@dataclass(frozen=True)
class Comparison:
    other: Evaluation
    differences: dict[str, Difference | None]
    """The first system's score less `other`'s, for each metric."""

    def to_dict(self) -> dict[str, Any]:
        differences = {name: test and asdict(test) for name, test in self.differences.items()}
        return self.other.to_dict() | {"differences": differences}


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}"


def _range(ends: Interval | None) -> str:
    return "" if ends is None else f"{ends[0]:.4f} to {ends[1]:.4f}"


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(len(row[n]) for row in rows if n < len(row)) for n in range(len(rows[0]))]
    return [
        "   ".join(
            cell.rjust(widths[n]) if n else cell.ljust(widths[n]) for n, cell in enumerate(row)
        ).rstrip()
        for row in rows
    ]
