"""From the user's inputs to chunks of tiles, each with a key that says all it is made from."""

import datetime
import hashlib
import json
import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS
from tqdm import tqdm

from crsr.errors import CrsrError, InputError, UsageError
from crsr.imagery import remote
from crsr.imagery.finding import find_scenes
from crsr.imagery.grids import TileGrid
from crsr.imagery.mosaics import Sheet, find_mosaics
from crsr.imagery.scene import Scene
from crsr.imagery.sources import Source, Wanted
from crsr.imagery.urls import is_local_file, without_credentials
from crsr.maps.aoi import Area, AreaSource
from crsr.maps.cutting import Cut, Cutter
from crsr.maps.geometry import LON_LAT, is_on_earth, same_crs
from crsr.maps.settings import MapSettings
from crsr.maps.sources import relative_source
from crsr.maps.stamps import stamp_of
from crsr.parallel import ordered_map

log = logging.getLogger(__name__)

CHUNK_TILES = 64
"""A chunk closes at the first row of tiles that takes it this far. It is what a kill can cost."""
_FIRST_CHUNK = 8
_LONGEST_ROW = 512


@dataclass(frozen=True, eq=False)
class ScenePlan:
    """A scene that opened, and how it is cut."""

    source: Source
    """With absolute paths, and perhaps credentials: it is never stored or shown."""
    name: str
    recorded: tuple[str, ...]
    """Its tiles' `source`. A mosaic has one for each of its files."""
    label: str
    """Unique in the job, and the same wherever the files are moved."""
    crs: CRS | None
    bands: Sequence[int] | None
    grid: TileGrid
    date: datetime.date | None
    stamp: str | None
    is_remote: bool

    @property
    def reads(self) -> tuple["ScenePlan", ...]:
        """The scenes that its tiles' rows are made from."""
        return (self,)

    @property
    def facts(self) -> tuple[object, ...]:
        """What its rows depend on, besides the job and the tiles' places."""
        return self.label, self.recorded, self.stamp, self.date, self.crs and self.crs.srs


@dataclass(frozen=True, eq=False)
class Run:
    """Some of one scene's tiles."""

    scene: ScenePlan
    indices: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Chunk:
    """The unit of work that is handed out, saved and resumed."""

    key: str
    runs: tuple[Run, ...]
    crs: CRS | None
    saved_ids: list[str] | None = None
    """An earlier run's tiles, which stand if the pixels still give these ids."""

    def __len__(self) -> int:
        return sum(len(run.indices) for run in self.runs)


class Planner:
    """Opens each scene once, so that most faults are known before the model starts."""

    def __init__(
        self,
        settings: MapSettings,
        aoi: AreaSource | None,
        on_failure: Callable[[InputError], None],
    ) -> None:
        self._settings, self._on_failure = settings, on_failure
        # What a box's numbers mean depends on the scenes' CRS.
        self._area_for = None if aoi is None else cache(partial(Area.read, aoi))
        self._cutter = Cutter(settings, self._area_for)
        self.area: Area | None = None

    def find(self, given: Iterable[str | os.PathLike[str]]) -> list[Source]:
        """The scenes in the user's inputs, each once."""
        area = cache(self._search_area) if self._area_for else None
        distinct: dict[str, Source] = {}
        for found in find_scenes(
            given, Wanted(area, self._settings.dates, self._settings.max_cloud)
        ):
            if isinstance(found, InputError):
                self._on_failure(found)
            elif is_local_file(found.address) and "\0" not in found.address:
                distinct.setdefault(os.path.realpath(found.address), found)
            else:
                distinct.setdefault(found.address, found)
        return list(distinct.values())

    def plan(self, sources: Sequence[Source], folder: Path) -> tuple[list[Run], CRS | None]:
        """The tiles for a layer in `folder`, and its CRS. Raises CrsrError if none is left."""
        cuts = self._on_one_world(self._cut_all(sources))
        if not cuts:
            raise CrsrError("no scene could be mapped, so no layer was written")
        if self._area_for:
            self.area = self._area_for(common_crs([cut.scene_crs for cut in cuts]))
        runs = []
        for cut, plan in zip(cuts, _plans(cuts, folder, self._settings.bands), strict=True):
            if len(indices := self._cutter.select(cut, self.area)):
                runs.append(Run(plan, indices))
        if not runs:
            raise CrsrError("the area of interest meets no scene; a box is WEST,SOUTH,EAST,NORTH")
        return runs, common_crs([run.scene.crs for run in runs])

    def _search_area(self) -> Any:
        assert self._area_for is not None
        area = shapely.union_all(self._area_for(LON_LAT).in_degrees())
        if not shapely.box(-180, -90, 180, 90).intersects(area):
            raise UsageError("for STAC, a box is WEST,SOUTH,EAST,NORTH in degrees")
        return area

    def _cut_all(self, sources: Sequence[Source]) -> list[Cut]:
        threads = 1 if all(source.is_local for source in sources) else remote.CONNECTIONS
        # On this thread if it can be, where Ctrl-C stops it.
        opened = (
            ordered_map(self._open, sources, threads) if threads > 1 else map(self._open, sources)
        )
        progress = tqdm(opened, "opening", len(sources), unit="scene", disable=None, leave=False)
        found: list[Cut | tuple[Sheet, Scene]] = []
        for source, scene in zip(sources, progress, strict=True):
            if isinstance(scene, InputError):
                self._on_failure(scene)
                continue
            with scene:
                if not Wanted(dates=self._settings.dates).takes_date(scene.date):
                    log.info("%s is of %s, and is passed over", scene.name, scene.date)
                elif self._settings.mosaic and (sheet := Sheet.of(source, scene)):
                    found.append((sheet, scene))  # Its header is all that cutting it will need.
                else:
                    found += self._cut(source, scene)
        mosaics = find_mosaics([entry[0] for entry in found if isinstance(entry, tuple)])
        mosaic_of = {part.location: mosaic for mosaic in mosaics for part in mosaic.parts}
        cuts = []
        for entry in found:
            if isinstance(entry, Cut):
                cuts.append(entry)
            elif (mosaic := mosaic_of.get(entry[0].source.address)) is None:
                cuts += self._cut(entry[0].source, entry[1])
            elif mosaic.address == entry[0].source.address:
                log.info(
                    "%s and %d more adjoin, and are one mosaic", mosaic.name, len(mosaic.parts) - 1
                )
                with Scene.open(mosaic, bands=self._settings.bands) as scene:
                    cuts += self._cut(mosaic, scene)
        return cuts

    def _open(self, source: Source) -> Scene | InputError:
        if any("\ud800" <= character <= "\udfff" for character in source.name):
            return InputError(source.name, "its name is not valid Unicode; rename it")
        try:
            return Scene.open(source, bands=self._settings.bands)
        except InputError as error:
            return error

    def _cut(self, source: Source, scene: Scene) -> list[Cut]:
        try:
            return self._cutter.cut(source, scene)
        except InputError as error:
            if error.source != source.name:  # The area of interest is at fault.
                raise
            self._on_failure(error)
            return []

    def _on_one_world(self, cuts: list[Cut]) -> list[Cut]:
        """The scenes that can be in one layer."""
        if not any(is_on_earth(cut.crs) for cut in cuts):
            return cuts
        for cut in cuts:
            if not is_on_earth(cut.crs):
                cause = "it has no place on the Earth, and other scenes do; map it on its own"
                self._on_failure(InputError(cut.source.name, cause))
        return [cut for cut in cuts if is_on_earth(cut.crs)]


def common_crs(systems: Sequence[CRS | None]) -> CRS | None:
    if all(same_crs(crs, systems[0]) for crs in systems):
        return systems[0]
    return LON_LAT if is_on_earth(systems[0]) else None


def _plans(cuts: Iterable[Cut], folder: Path, bands: Sequence[int] | None) -> Iterator[ScenePlan]:
    namesakes = Counter[str]()
    lookalikes: dict[str, dict[str, int]] = {}

    def recorded(address: str) -> str:
        """URLs that differ only in what may be secret are told apart by a number."""
        name = relative_source(without_credentials(address), folder)
        if is_local_file(address):
            return name
        numbers = lookalikes.setdefault(name, {})
        number = numbers.setdefault(address, len(numbers) + 1)
        return name if number == 1 else f"{name}#{number}"

    for cut in cuts:
        source = cut.source
        addresses = (
            [part.location for part in source.parts]
            if source.kind == "mosaic"
            else [source.address]
        )
        namesakes[file_name := Path(source.name).name] += 1
        yield ScenePlan(
            source=source.made_absolute(),
            name=source.name,
            recorded=tuple(map(recorded, addresses)),
            label=f"{file_name} {namesakes[file_name]}",
            crs=cut.crs,
            bands=bands,
            grid=cut.grid,
            date=cut.date,
            stamp=stamp_of(source),
            is_remote=cut.is_remote,
        )


def make_chunks(runs: Iterable[Run], crs: CRS | None, job: dict[str, Any]) -> list[Chunk]:
    """`job` is whatever decides a tile's record besides its scene: the model and the settings."""
    job_digest = hashlib.sha256(json.dumps([job, crs and crs.srs]).encode())
    chunks = []

    @cache
    def identity(plan: ScenePlan) -> bytes:
        return hashlib.sha256(repr(plan.facts).encode()).digest()

    for group in _group_rows(runs):
        digest = job_digest.copy()
        for run in group:
            plan = run.scene
            digest.update(identity(plan))
            digest.update(plan.grid.corners(run.indices).tobytes())
        chunks.append(Chunk(digest.hexdigest()[:32], group, crs))
    return chunks


def _group_rows(runs: Iterable[Run]) -> Iterator[tuple[Run, ...]]:
    """Whole rows of tiles stay together, or a file in strips would be decoded twice."""
    group: list[Run] = []
    size = done = 0
    for run in runs:
        row, column = np.divmod(run.indices, run.scene.grid.columns)
        breaks = np.flatnonzero(np.diff(row) | np.diff(column // _LONGEST_ROW)) + 1
        for indices in np.split(run.indices, breaks):
            group.append(replace(run, indices=indices))
            size += len(indices)
            # The model waits for the first chunk, so they start small.
            if size >= min(CHUNK_TILES, max(_FIRST_CHUNK, done)):
                yield tuple(group)
                group, size, done = [], 0, done + size
    if group:
        yield tuple(group)
