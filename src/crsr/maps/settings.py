"""How a mapping job cuts its scenes, and which of them it takes."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from crsr.errors import UsageError
from crsr.imagery.grids import TileSize, check_overlap

GRIDS = ("scene", "ground")
MAX_REQUESTS = 10_000
"""To map services, in one job, unless the user allows more."""


@dataclass(frozen=True)
class MapSettings:
    """The arguments of `map_scenes` that planning needs. Raises UsageError for a wrong one."""

    size: TileSize | None = None
    overlap: float = 0.0
    bands: Sequence[int] | None = None
    grid: str | None = None
    mosaic: bool = True
    dates: tuple[datetime.date, datetime.date] | None = None
    max_cloud: float | None = None
    max_requests: int = MAX_REQUESTS

    def __post_init__(self) -> None:
        check_overlap(self.overlap)
        if self.grid not in (None, *GRIDS):
            raise UsageError(f"the grid is {' or '.join(GRIDS)}; got {self.grid!r}")
        if self.max_cloud is not None and not 0 <= self.max_cloud <= 100:
            raise UsageError(f"--max-cloud is a percentage; got {self.max_cloud}")

    def to_record(self) -> dict[str, Any]:
        """What a layer keeps of them."""
        return {
            "tile_size": self.size and str(self.size),
            "overlap": float(self.overlap),
            "bands": self.bands and list(self.bands),
            "grid": self.grid,
        }
