"""From the scenes of two dates to a layer of what changed."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from crsr.change.comparing import ChunkComparer
from crsr.change.layers import STYLE
from crsr.change.pairing import pair_runs
from crsr.change.scoring import Scorer
from crsr.change.summary import ChangeSummary
from crsr.imagery.dates import parse_dates
from crsr.imagery.grids import TileSize
from crsr.maps.aoi import AreaSource
from crsr.maps.jobs import run_job, start_workers
from crsr.maps.planning import Planner, common_crs
from crsr.maps.settings import MAX_REQUESTS, MapSettings
from crsr.maps.sources import input_files
from crsr.maps.workers import Loader, load_captioner
from crsr.maps.writing import check_destination

if TYPE_CHECKING:
    from crsr.inference.captioner import Captioner

Scenes: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def map_change(
    before: Scenes,
    after: Scenes,
    output: str | os.PathLike[str],
    *,
    tile_size: str | None = None,
    overlap: float = 0.0,
    bands: Sequence[int] | None = None,
    aoi: AreaSource | None = None,
    grid: str | None = None,
    mosaic: bool = True,
    dates: str | None = None,
    before_dates: str | None = None,
    max_cloud: float | None = None,
    max_requests: int = MAX_REQUESTS,
    overwrite: bool = False,
    captioner: "Captioner | Loader" = load_captioner,
    model_options: Mapping[str, Any] | None = None,
    ray: bool | str = False,
) -> ChangeSummary:
    """Compare every tile of the ground that two dates cover, and write them as a layer.

    The same call resumes a job that was cut short. Scenes that fail are logged, and listed in the
    result.

    Args:
        before: The earlier imagery: whatever `map_scenes` takes.
        after: The later imagery. It may differ in extent, CRS, resolution and exposure.
        output: The layer. Its ending names the format.
        tile_size: A tile's side, as `150m`; or as `256px` of the later scene.
        overlap: The share of its side that a tile has in common with the next.
        bands: The numbers of red, green and blue, or of one band for grey, at both dates.
        aoi: A vector file, or west, south, east and north. Only tiles that meet it are compared.
        grid: `ground`, the default where it can be, or `scene` for the later scene's own tiles.
        mosaic: Whether adjoining files of one survey are tiled as one scene.
        dates: The days to take scenes from, as `2020` or `2020-06/2020-08`.
        before_dates: Those for `before`, if they differ: one catalogue can then give both dates.
        max_cloud: The most cloud that a STAC item may state, in per cent.
        max_requests: The most requests that the map services of each date may be sent.
        overwrite: Replace the layer if it exists.
        captioner: A loaded model, or a function that loads one, as `Captioner.load` does.
        model_options: The keyword arguments of that function.
        ray: True for a local Ray cluster, or the address of one.

    Raises:
        UsageError: An argument is wrong, `output` is taken, or the model cannot compare dates.
        CrsrError: The dates share no ground or cannot be read, and nothing was written.
    """
    summary = ChangeSummary(output := Path(output))
    size = TileSize.parse(tile_size) if tile_size is not None else None
    asked = MapSettings(size, overlap, bands, grid, mosaic, None, max_cloud, max_requests)
    found = []
    for scenes, days in ((before, before_dates or dates), (after, dates)):
        given = [scenes] if isinstance(scenes, str | os.PathLike) else list(scenes)
        own = replace(asked, dates=parse_dates(days) if days is not None else None)
        planner = Planner(own, aoi, summary.report)
        found.append((planner, sources := planner.find(given)))
        check_destination(output, overwrite=overwrite, inputs=[*input_files(given, sources), aoi])
    earlier, later = (planner.plan(sources, output.parent)[0] for planner, sources in found)
    runs = pair_runs(earlier, later, asked, planner.area, summary.report)
    record = {"aoi": planner.area and planner.area.name, "change": Scorer.bundled().fingerprint}
    run_job(
        runs,
        common_crs([run.scene.crs for run in runs]),
        summary,
        settings=asked.to_record() | record,
        workers=partial(start_workers, captioner, model_options or {}, ray, ChunkComparer),
        overwrite=overwrite,
        partitioned=bool(ray),
        style=STYLE,
    )
    return summary
