"""What a mapping job did."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from crsr.errors import InputError
from crsr.maps.schema import split_list
from crsr.reports.listing import printable

log = logging.getLogger(__name__)


@dataclass
class MapSummary:
    layer: Path
    scenes: int = 0
    tiles: int = 0
    skipped: int = 0
    """Tiles with no ground in them."""
    out_of_domain: int = 0
    concepts: Counter[str] = field(default_factory=Counter)
    """How many in-domain tiles have each concept."""
    failures: list[InputError] = field(default_factory=list)
    """Scenes that could not be mapped. None of their tiles is in the layer."""

    def count(self, rows: pa.Table) -> None:
        described = rows["concepts"].filter(rows["in_domain"]).to_pylist()
        self.tiles += len(rows)
        self.out_of_domain += len(rows) - len(described)
        self.concepts.update(concept for text in described for concept in split_list(text))

    def report(self, failure: InputError) -> None:
        log.error("crsr: %s", printable(str(failure)))
        self.failures.append(failure)

    def __str__(self) -> str:
        lines = [
            f"{self.layer}: {counted(self.tiles, 'tile')} from {counted(self.scenes, 'scene')}, "
            f"{self.out_of_domain:,} out of domain; {counted(self.skipped, 'empty tile')} skipped"
        ]
        if self.failures:
            lines.append(f"{counted(len(self.failures), 'scene')} could not be mapped")
        return "\n".join(lines)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
