"""Reading a chunk's tiles, from scenes that planning has opened once before."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from crsr.errors import InputError
from crsr.imagery import remote
from crsr.imagery.scene import Scene
from crsr.imagery.tiling import Tile, read_tiles
from crsr.imagery.urls import is_service
from crsr.maps.planning import Run, ScenePlan
from crsr.parallel import ordered_map


@dataclass(frozen=True)
class SceneTiles:
    """What a chunk has of one scene."""

    run: Run
    tiles: list[Tile] = field(default_factory=list)
    """One for each of the run's indices, unless the scene has failed."""
    sources: list[str] = field(default_factory=list)
    """Each tile's `source`."""
    failures: dict[str, InputError] = field(default_factory=dict)
    """Under the scene's label if it has failed, and under another for a file of a mosaic."""


class TileReader:
    """Keeps the latest scene open, since its stretch took some reading to find."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._open: dict[str, Scene] = {}
        self._failed: dict[str, InputError] = {}

    def read(self, rows: Sequence[Run]) -> list[SceneTiles]:
        """Scenes on servers are read several at a time, since most of that is waiting."""
        runs = [
            Run(plan, np.concatenate([row.indices for row in group]))
            for plan, group in groupby(rows, lambda row: row.scene)
        ]
        for label in self._open.keys() - {runs[0].scene.label}:
            self._open.pop(label).close()

        def read_run(run: Run) -> SceneTiles:
            found = self._read_run(run)
            if run is not runs[-1] and (scene := self._open.pop(run.scene.label, None)):
                scene.close()
            return found

        with without_notices():
            if all(
                run.scene.is_remote and not is_service(run.scene.source.address) for run in runs
            ):
                return list(ordered_map(read_run, runs, remote.CONNECTIONS))
            return list(map(read_run, runs))

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()

    def _read_run(self, run: Run) -> SceneTiles:
        plan = run.scene
        if plan.label not in self._failed:
            try:
                return self._tiles_of(run, self._scene(plan))
            except InputError as error:
                self._failed[plan.label] = InputError(plan.name, plan.source.blame(error).cause)
        return SceneTiles(run, failures={plan.label: self._failed[plan.label]})

    def _scene(self, plan: ScenePlan) -> Scene:
        if plan.label not in self._open:
            self._open[plan.label] = Scene.open(plan.source, bands=plan.bands)
        return self._open[plan.label]

    def _tiles_of(self, run: Run, scene: Scene) -> SceneTiles:
        plan = run.scene
        tiles = list(read_tiles(scene, plan.grid, run.indices.tolist(), size=self._size))
        middles = ((x + w / 2, y + h / 2) for x, y, w, h in (tile.window for tile in tiles))
        sources = [plan.recorded[scene.raster.part_at(*middle)] for middle in middles]
        faults = {
            f"{plan.label} file {n}": error for n, error in scene.raster.take_faults().items()
        }
        return SceneTiles(run, tiles, sources, faults)


@contextmanager
def without_notices() -> Iterator[None]:
    """Planning has opened the scene before, and said then how its bands are read."""
    logger = logging.getLogger("crsr.imagery")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
