"""From planned tiles to a layer, by way of a journal from which the work resumes."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc
from pyproj import CRS
from tqdm import tqdm

from crsr.errors import CrsrError, InputError, UsageError
from crsr.maps.captioning import ChunkCaptioner
from crsr.maps.geometry import is_on_earth
from crsr.maps.journal import Journal
from crsr.maps.planning import Chunk, Run, make_chunks
from crsr.maps.schema import layer_metadata, tile_columns
from crsr.maps.seals import seal_record
from crsr.maps.sources import folder_record, mosaic_record
from crsr.maps.stamps import stamp_of
from crsr.maps.styles import Style
from crsr.maps.summary import MapSummary
from crsr.maps.workers import Loader, ThisProcess, Workers
from crsr.maps.writing import check_destination, write_layer
from crsr.version import __version__

if TYPE_CHECKING:
    from crsr.inference.captioner import Captioner

log = logging.getLogger(__name__)

BATCH_ROWS = 16_384
"""About as many rows as are in memory while the layer is written, and in one partition."""


def run_job(
    runs: Sequence[Run],
    crs: CRS | None,
    summary: MapSummary,
    *,
    settings: Mapping[str, Any],
    workers: Callable[[], AbstractContextManager[Workers]],
    overwrite: bool,
    partitioned: bool,
    style: Style | None = None,
) -> None:
    """Write `summary.layer`, and fill in `summary`. Only a job with equal `settings` resumes."""
    output = summary.layer
    check_destination(output, overwrite=overwrite, georeferenced=is_on_earth(crs))
    if crs is None:
        log.warning(_describe_missing_crs(runs[0].scene.grid.placement.transform))

    with Journal.open(output) as journal:
        check_destination(output, overwrite=overwrite)  # Another run may just have finished.
        with workers() as started:
            model = started.model
            settings = {**settings, "beams": model.beams, "rerank": model.rerank}
            job = {"model": model.fingerprint, "settings": settings, "crsr": __version__}
            chunks = make_chunks(runs, crs, job)
            failed = _caption_chunks(chunks, started, journal, summary)

        for plan in (run.scene for run in runs):
            for read in plan.reads:
                if plan.label not in failed and read.stamp != stamp_of(read.source):
                    failed.add(plan.label)
                    summary.report(InputError(read.name, "it changed while it was being mapped"))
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
        plans = [plan for run in runs for plan in run.scene.reads]
        recorded = list(dict.fromkeys(plan.recorded for plan in plans))
        metadata |= folder_record(chain(*recorded), output.parent) | mosaic_record(recorded)
        parts = (part for plan in plans for part in plan.source.parts)
        metadata |= seal_record((part.location for part in parts), output.parent)
        with journal.writing():
            write_layer(
                output,
                batches,
                crs,
                metadata,
                overwrite=overwrite,
                style=style,
                partitioned=partitioned,
                staging=journal.folder,
            )
        journal.is_needed = worth_a_retry
        if worth_a_retry:
            log.info("%s is kept, so that a run with --overwrite goes on from it", journal.folder)


def _describe_missing_crs(transform: Any) -> str:
    if transform.is_identity:
        return "the imagery has no georeference, so the layer is in pixel coordinates"
    return "the imagery names no CRS, so the layer has its coordinates and no CRS"


def start_workers(
    captioner: "Captioner | Loader",
    options: Mapping[str, Any],
    ray: bool | str,
    kind: type[ChunkCaptioner] = ChunkCaptioner,
) -> AbstractContextManager[Workers]:
    """Load the model, here or on Ray. Each worker makes its rows with one of `kind`."""
    if not callable(captioner):
        if ray or options:
            raise UsageError("a loaded captioner takes no `model_options` and cannot go to Ray")
        return nullcontext(ThisProcess(captioner, kind))
    if not ray:
        return nullcontext(ThisProcess(captioner(**options), kind))
    from crsr.maps.cluster import connect

    return connect(None if ray is True else ray, captioner, options, kind)


def _caption_chunks(
    chunks: Sequence[Chunk], workers: Workers, journal: Journal, summary: MapSummary
) -> set[str]:
    """Bring every chunk into the journal. Returns the labels of the scenes that failed."""
    left, saved = {}, 0
    for chunk in chunks:
        ids = journal.saved_ids(chunk.key)
        saved += len(ids or ())
        if ids is None or any(p.stamp is None for run in chunk.runs for p in run.scene.reads):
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
