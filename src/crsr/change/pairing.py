"""From the scenes of two dates to the tiles that both cover."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS

from crsr.change.exposure import Exposure
from crsr.errors import CrsrError, InputError
from crsr.imagery.grids import TileGrid
from crsr.imagery.scene import Scene
from crsr.maps.aoi import Area
from crsr.maps.cutting import MAX_TILES, outline_of, too_many_tiles
from crsr.maps.geometry import LON_LAT, is_on_earth, reproject, same_crs
from crsr.maps.planning import Run, ScenePlan
from crsr.maps.reading import without_notices
from crsr.maps.selecting import TooManyTiles, select_tiles
from crsr.maps.settings import MapSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class PairPlan(ScenePlan):
    """A later scene, with an earlier one that is read on the same grid and under the same label."""

    earlier: ScenePlan
    exposure: Exposure

    @property
    def reads(self) -> tuple[ScenePlan, ...]:
        return self, self.earlier

    @property
    def facts(self) -> tuple[object, ...]:
        return *super().facts, *self.earlier.facts, self.exposure


@dataclass(frozen=True, eq=False)
class _Match:
    earlier: Run
    later: Run
    ground: Area | None
    """What both cover; None for plain images, which are matched pixel by pixel."""


def pair_runs(
    before: Sequence[Run],
    after: Sequence[Run],
    settings: MapSettings,
    aoi: Area | None,
    on_failure: Callable[[InputError], None],
) -> list[Run]:
    """Runs of `PairPlan`s, which compare no place twice. Raises CrsrError if there is none."""
    _check_one_world(before[0].scene, after[0].scene)
    is_plain = all(_is_plain(run.scene) for run in (*before, *after))
    matches = _by_name(before, after, on_failure) if is_plain else _by_ground(before, after)
    owners = _Owners([match.ground for match in matches if match.ground])
    runs = []
    for number, match in enumerate(matches):
        earlier, later = match.earlier.scene, match.later.scene
        if earlier.date and later.date and earlier.date > later.date:
            message = "%s is of %s and %s of %s, so the changes read backwards in time"
            log.warning(message, earlier.name, earlier.date, later.name, later.date)
        try:
            with _opened(earlier) as old, _opened(later) as new:
                run = _lay_grid(match, old, new, settings, aoi)
                indices = owners.own_tiles(run, number) if match.ground else run.indices
                exposure = Exposure.of_scenes(old, new, run.scene.grid, indices)
        except InputError as error:
            on_failure(error)
            continue
        label = f"{later.label} after {earlier.label} ({number})"
        shared: dict[str, Any] = {"grid": run.scene.grid, "crs": run.scene.crs, "label": label}
        plan = PairPlan(
            **vars(later) | shared, earlier=replace(earlier, **shared), exposure=exposure
        )
        runs += [Run(plan, indices)] if len(indices) else []
    if not runs:
        raise CrsrError("no two scenes could be compared, so no layer was written")
    return runs


def _check_one_world(earlier: ScenePlan, later: ScenePlan) -> None:
    on_earth = is_on_earth(earlier.crs) and is_on_earth(later.crs)
    alike = same_crs(earlier.crs, later.crs) and _is_plain(earlier) == _is_plain(later)
    if not (on_earth or alike):
        lost, other = sorted((earlier, later), key=lambda p: (is_on_earth(p.crs), not _is_plain(p)))
        raise InputError(lost.name, f"it has no georeference that places it on {other.name}")


def _is_plain(plan: ScenePlan) -> bool:
    return plan.crs is None and bool(plan.grid.placement.transform.is_identity)


def _by_name(
    before: Sequence[Run], after: Sequence[Run], on_failure: Callable[[InputError], None]
) -> list[_Match]:
    if len(before) == len(after) == 1:
        return [_Match(before[0], after[0], None)]
    stems = [[Path(run.scene.name).stem for run in runs] for runs in (before, after)]
    counts = [Counter(own) for own in stems]
    paired = {stem for stem in stems[1] if counts[0][stem] == counts[1][stem] == 1}
    for stem, run in zip([*stems[0], *stems[1]], [*before, *after], strict=True):
        if stem not in paired:
            cause = "it has no georeference, and each date does not have one image of its name"
            on_failure(InputError(run.scene.name, cause))
    earlier = dict(zip(stems[0], before, strict=True))
    later = zip(stems[1], after, strict=True)
    return [_Match(earlier[stem], run, None) for stem, run in later if stem in paired]


def _by_ground(before: Sequence[Run], after: Sequence[Run]) -> list[_Match]:
    """The latest scenes of each date come first."""
    before, after = (
        sorted(runs, key=lambda run: str(run.scene.date or ""), reverse=True)
        for runs in (before, after)
    )
    crs = LON_LAT if is_on_earth(after[0].scene.crs) else after[0].scene.crs
    earlier = shapely.STRtree([_footprint(run) for run in before])
    matches, alone = list[_Match](), list[str]()
    for run in after:
        footprint, count = _footprint(run), len(matches)
        for number in sorted(earlier.query(footprint)):
            parts = shapely.get_parts(footprint & earlier.geometries[number])
            # Scenes that only adjoin share a sliver, which rounding leaves.
            if len(parts := parts[shapely.area(parts) > 1e-9 * footprint.area]):
                matches.append(_Match(before[number], run, Area("", shapely.STRtree(parts), crs)))
        alone += [run.scene.name] * (count == len(matches))
    if not matches:
        others = " or any other earlier scene" * (len(before) > 1)
        raise InputError(alone[0], f"it does not overlap {before[0].scene.name}{others}")
    if alone:
        log.warning("%d later scenes overlap no earlier one, such as %s", len(alone), alone[0])
    return matches


def _footprint(run: Run) -> shapely.Geometry:
    """The ground under a run's tiles; in degrees, if it is on the Earth."""
    plan, indices = run.scene, run.indices
    if plan.grid.placement.is_point:
        raise InputError(plan.name, "it has a position and no extent, so it cannot be compared")
    ends = np.flatnonzero((np.diff(indices) > 1) | (indices[1:] % plan.grid.columns == 0))
    rows = shapely.polygons(plan.grid.corners(indices[[0, *ends + 1]], indices[[*ends, -1]]))
    area = Area("", shapely.STRtree(shapely.get_parts(shapely.union_all(rows))), plan.crs)
    shapes = area.in_degrees() if is_on_earth(plan.crs) else area.shapes.geometries
    return shapely.union_all(shapely.make_valid(shapes))


def _lay_grid(
    match: _Match, old: Scene, new: Scene, settings: MapSettings, aoi: Area | None
) -> Run:
    """Squares fixed to the ground where that can be, and otherwise the later scene's own tiles."""
    plan, size = match.later.scene, settings.size
    if match.ground is None:
        if (old.width, old.height) != (new.width, new.height):
            raise InputError(
                new.name,
                f"it is {new.width} x {new.height} pixels and {old.name} is {old.width} x "
                f"{old.height}; images with no georeference must be of one size",
            )
        return match.later
    if is_on_earth(plan.crs) and settings.grid != "scene" and not (size and size.unit == "px"):
        around = outline_of(match.ground) if old.is_vast or new.is_vast else None
        grid = TileGrid.on_ground([old, new], size, settings.overlap, around=around)
        plan = replace(plan, grid=grid, crs=CRS.from_wkt(str(grid.crs)))
    areas = [match.ground, *([aoi] if aoi else [])]
    try:
        return Run(plan, select_tiles(plan.grid, plan.crs, areas, MAX_TILES))
    except TooManyTiles:
        raise too_many_tiles(plan.source) from None


class _Owners:
    """Where several pairs cover a tile's middle, it belongs to the first."""

    def __init__(self, grounds: Sequence[Area]) -> None:
        self._crs = grounds[0].crs if grounds else None
        self._shapes = shapely.STRtree([shapely.union_all(g.shapes.geometries) for g in grounds])

    def own_tiles(self, run: Run, number: int) -> NDArray[np.int64]:
        plan, nobody = run.scene, len(self._shapes)
        if nobody == 1 or not len(run.indices):
            return run.indices
        middles = shapely.points(plan.grid.corners(run.indices).mean(axis=1))
        if plan.crs and self._crs and is_on_earth(plan.crs):
            middles = reproject(middles, plan.crs, self._crs)
        owners = np.full(len(middles), nobody)
        np.minimum.at(owners, *self._shapes.query(middles, "intersects"))
        return run.indices[np.isin(owners, (number, nobody))]


def _opened(plan: ScenePlan) -> Scene:
    with without_notices():
        return Scene.open(plan.source, bands=plan.bands)
