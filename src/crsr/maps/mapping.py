"""From scenes to a layer of captioned tiles."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crsr.imagery.dates import parse_dates
from crsr.imagery.grids import TileSize
from crsr.maps.aoi import AreaSource
from crsr.maps.jobs import run_job, start_workers
from crsr.maps.planning import Planner
from crsr.maps.settings import MAX_REQUESTS, MapSettings
from crsr.maps.sources import input_files
from crsr.maps.summary import MapSummary
from crsr.maps.workers import Loader, load_captioner
from crsr.maps.writing import check_destination

if TYPE_CHECKING:
    from crsr.inference.captioner import Captioner


def map_scenes(
    scenes: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    output: str | os.PathLike[str],
    *,
    tile_size: str | None = None,
    overlap: float = 0.0,
    bands: Sequence[int] | None = None,
    aoi: AreaSource | None = None,
    grid: str | None = None,
    mosaic: bool = True,
    dates: str | None = None,
    max_cloud: float | None = None,
    max_requests: int = MAX_REQUESTS,
    overwrite: bool = False,
    captioner: "Captioner | Loader" = load_captioner,
    model_options: Mapping[str, Any] | None = None,
    ray: bool | str = False,
) -> MapSummary:
    """Caption every tile of some scenes, and write them as a layer.

    The same call resumes a job that was cut short. Scenes that fail are logged, and listed in the
    result.

    Args:
        scenes: Files, folders, archives, URLs, STAC items, catalogues or APIs, or map services.
        output: The layer. Its ending names the format.
        tile_size: A tile's side, as `150m` or `256px`. By default it suits the scene.
        overlap: The share of its side that a tile has in common with the next.
        bands: The numbers of red, green and blue, or of one band for grey.
        aoi: A vector file, or west, south, east and north. Only tiles that meet it are mapped.
        grid: `scene` counts tiles from a scene's corner. `ground` fixes them to the ground, so
            that flights share them; it is the default for world-wide services.
        mosaic: Whether adjoining files of one survey are tiled as one scene.
        dates: The days to take scenes from, as `2020`, `2020-06/2020-08` or `2020-06-15/..`.
        max_cloud: The most cloud that a STAC item may state, in per cent.
        max_requests: The most requests that map services may be sent.
        overwrite: Replace the layer if it exists.
        captioner: A loaded model, or a function that loads one, as `Captioner.load` does.
        model_options: The keyword arguments of that function.
        ray: True for a local Ray cluster, or the address of one.

    Raises:
        UsageError: An argument is wrong, `output` is taken, or the job is beyond a limit.
        CrsrError: No tile could be mapped, and nothing was written.
    """
    summary = MapSummary(output := Path(output))
    size = TileSize.parse(tile_size) if tile_size is not None else None
    days = parse_dates(dates) if dates is not None else None
    asked = MapSettings(size, overlap, bands, grid, mosaic, days, max_cloud, max_requests)
    given = [scenes] if isinstance(scenes, str | os.PathLike) else list(scenes)
    planner = Planner(asked, aoi, summary.report)
    sources = planner.find(given)
    check_destination(output, overwrite=overwrite, inputs=[*input_files(given, sources), aoi])
    runs, crs = planner.plan(sources, output.parent)
    run_job(
        runs,
        crs,
        summary,
        settings=asked.to_record() | {"aoi": planner.area and planner.area.name},
        workers=partial(start_workers, captioner, model_options or {}, ray),
        overwrite=overwrite,
        partitioned=bool(ray),
    )
    return summary
