"""From scenes to a layer of captioned tiles."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc
from tqdm import tqdm

from crsr.errors import CrsrError, InputError, UsageError
from crsr.imagery.dates import parse_dates
from crsr.imagery.grids import TileSize
from crsr.maps.aoi import AreaSource
from crsr.maps.geometry import is_on_earth
from crsr.maps.journal import Journal
from crsr.maps.planning import Chunk, Planner, make_chunks
from crsr.maps.schema import layer_metadata, tile_columns
from crsr.maps.seals import seal_record
from crsr.maps.settings import MAX_REQUESTS, MapSettings
from crsr.maps.sources import folder_record, input_files, mosaic_record
from crsr.maps.stamps import stamp_of
from crsr.maps.summary import MapSummary
from crsr.maps.workers import Loader, ThisProcess, Workers, load_captioner
from crsr.maps.writing import check_destination, write_layer
from crsr.version import __version__

if TYPE_CHECKING:
    from crsr.inference.captioner import Captioner

log = logging.getLogger(__name__)

BATCH_ROWS = 16_384
"""About as many rows as are in memory while the layer is written, and in one partition."""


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
    check_destination(output, overwrite=overwrite, georeferenced=is_on_earth(crs))
    if crs is None:
        log.warning(_describe_missing_crs(runs[0].scene.grid.placement.transform))

    with Journal.open(output) as journal:
        check_destination(output, overwrite=overwrite)  # Another run may just have finished.
        with _start_workers(captioner, model_options or {}, ray) as workers:
            model = workers.model
            settings = asked.to_record() | {
                "aoi": planner.area and planner.area.name,
                "beams": model.beams,
                "rerank": model.rerank,
            }
            job = {"model": model.fingerprint, "settings": settings, "crsr": __version__}
            chunks = make_chunks(runs, crs, job)
            failed = _caption_chunks(chunks, workers, journal, summary)

        for plan in (run.scene for run in runs):
            if plan.label not in failed and plan.stamp != stamp_of(plan.source):
                failed.add(plan.label)
                summary.report(InputError(plan.name, "it changed while it was being mapped"))
        runs = [run for run in runs if run.scene.label not in failed]
        batches = partial(_read_batches, journal, chunks, failed)
        for rows in batches():
            summary.count(rows)
        summary.scenes = len(runs)
        summary.skipped = sum(len(run.indices) for run in runs) - summary.tiles
        # A server may have dropped out hours into a scene; a second try then starts from there.
        worth_a_retry = bool(failed) and _has_rows_of(journal, chunks, failed)
        if not summary.tiles:
            journal.is_needed = worth_a_retry
            raise CrsrError(f"no tile was mapped ({summary.skipped} empty); no layer was written")

        metadata = layer_metadata(
            model=model.name,
            fingerprint=model.fingerprint,
            encoder=model.encoder,
            columns=tile_columns(model.columns),
            array_notes=model.array_notes,
            settings=settings,
        )
        recorded = [run.scene.recorded for run in runs]
        metadata |= folder_record(chain(*recorded), output.parent) | mosaic_record(recorded)
        parts = (part for run in runs for part in run.scene.source.parts)
        metadata |= seal_record((part.location for part in parts), output.parent)
        with journal.writing():
            write_layer(
                output,
                batches,
                crs,
                metadata,
                overwrite=overwrite,
                partitioned=bool(ray),
                staging=journal.folder,
            )
        journal.is_needed = worth_a_retry
        if worth_a_retry:
            log.info("%s is kept, so that a run with --overwrite goes on from it", journal.folder)
    return summary


def _describe_missing_crs(transform: Any) -> str:
    if transform.is_identity:
        return "the imagery has no georeference, so the layer is in pixel coordinates"
    return "the imagery names no CRS, so the layer has its coordinates and no CRS"


def _start_workers(
    captioner: "Captioner | Loader", options: Mapping[str, Any], ray: bool | str
) -> AbstractContextManager[Workers]:
    if not callable(captioner):
        if ray or options:
            raise UsageError("a loaded captioner takes no `model_options` and cannot go to Ray")
        return nullcontext(ThisProcess(captioner))
    if not ray:
        return nullcontext(ThisProcess(captioner(**options)))
    from crsr.maps.cluster import connect

    return connect(None if ray is True else ray, captioner, options)


def _caption_chunks(
    chunks: Sequence[Chunk], workers: Workers, journal: Journal, summary: MapSummary
) -> set[str]:
    """Bring every chunk into the journal. Returns the labels of the scenes that failed."""
    left, saved = {}, 0
    for chunk in chunks:
        ids = journal.saved_ids(chunk.key)
        saved += len(ids or ())
        if ids is None or any(run.scene.stamp is None for run in chunk.runs):
            left[chunk.key] = replace(chunk, saved_ids=ids)
    if saved:
        log.info("resuming: %s tiles are already captioned", f"{saved:,}")

    failed: set[str] = set()
    total = sum(map(len, chunks))
    done = total - sum(map(len, left.values()))
    with (
        tqdm(desc="mapping", total=total, initial=done, unit="tile", disable=None) as progress,
        closing(workers.parts(list(left.values()))) as parts,
    ):
        for part in parts:
            journal.save(part)
            for label in sorted(part.failures.keys() - failed):
                failed.add(label)
                progress.clear()
                summary.report(part.failures[label])
            progress.update(len(left[part.key]))
    return failed


def _read_batches(
    journal: Journal, chunks: Iterable[Chunk], failed: set[str]
) -> Iterator[pa.Table]:
    """The layer's rows in the plan's order, whatever order they were made in."""
    tables, size = [], 0
    left_out = pa.array(failed, pa.string())
    for chunk in chunks:
        rows = journal.read(chunk.key)
        rows = rows.filter(pc.invert(pc.is_in(rows["scene"], left_out))).drop_columns("scene")
        if len(rows):
            tables.append(rows.replace_schema_metadata())
            size += len(rows)
        if size >= BATCH_ROWS:
            yield pa.concat_tables(tables)
            tables, size = [], 0
    if tables:
        yield pa.concat_tables(tables)


def _has_rows_of(journal: Journal, chunks: Iterable[Chunk], labels: set[str]) -> bool:
    own = (chunk for chunk in chunks if all(run.scene.label in labels for run in chunk.runs))
    return any(journal.saved_ids(chunk.key) for chunk in own)
