"""The tile function: chunks in, rows out. It is the same in one process and on a Ray worker."""

import hashlib
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import shapely

from crsr.columns import Column
from crsr.errors import InputError
from crsr.imagery.picture import Picture
from crsr.maps.embeddings import Embeddings, with_arrays
from crsr.maps.geometry import reproject, same_crs
from crsr.maps.planning import Chunk
from crsr.maps.reading import SceneTiles, TileReader
from crsr.maps.schema import arrow_schema, tile_columns
from crsr.maps.selecting import tile_shapes
from crsr.records import Caption

if TYPE_CHECKING:
    from crsr.inference.captioner import Captioner


@dataclass(frozen=True)
class Part:
    """What came of a chunk."""

    key: str
    rows: pa.Table | None
    """Features, embeddings and each row's scene label; None if the saved rows still stand."""
    failures: dict[str, InputError]
    """By scene label."""


@dataclass
class Reading:
    """A chunk's tiles, as far as they are known without the model."""

    key: str
    records: list[dict[str, Any]] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    """One for each record."""
    failures: dict[str, InputError] = field(default_factory=dict)
    is_unchanged: bool = False

    def finish(self, captions: list[Caption], schema: pa.Schema) -> Part:
        if self.is_unchanged:
            return Part(self.key, None, self.failures)
        records = [
            record | caption.to_row()
            for record, caption in zip(self.records, captions, strict=True)
        ]
        rows = pa.Table.from_pylist(records, schema)
        if captions:
            vectors = np.stack([caption.embedding for caption in captions])
            arrays = {
                name: np.stack([c.arrays[name] for c in captions]) for name in captions[0].arrays
            }
            rows = with_arrays(Embeddings.quantise(vectors).appended_to(rows), arrays)
        return Part(self.key, rows, self.failures)


class ChunkCaptioner:
    """Captions chunks, while a thread reads the next."""

    def __init__(self, captioner: "Captioner") -> None:
        self._captioner = captioner
        features = arrow_schema(tile_columns(self.columns_for(captioner)))
        self._schema = features.append(pa.field("scene", pa.string()))
        self._reader = ThreadPoolExecutor(1, "crsr-tiles")
        self._tiles = TileReader(captioner.image_size)

    @classmethod
    def columns_for(cls, captioner: "Captioner") -> tuple[Column, ...]:
        """The columns that the model gives. Raises UsageError if it cannot do this work."""
        return tuple(captioner.columns)

    def parts(self, chunks: Iterable[Chunk]) -> Generator[Part, None, None]:
        """A part for each chunk, in order. The next chunk is read while the model works."""
        for needs_model, group in groupby(self._readings(chunks), lambda r: bool(r.pictures)):
            if needs_model:
                yield from self._caption(group)
            else:
                yield from (reading.finish([], self._schema) for reading in group)

    def close(self) -> None:
        self._reader.submit(self._tiles.close).result()
        self._reader.shutdown()

    def _readings(self, chunks: Iterable[Chunk]) -> Iterator[Reading]:
        ahead = None
        for chunk in chunks:
            current, ahead = ahead, self._reader.submit(self._read, chunk)
            if current:
                yield current.result()
        if ahead:
            yield ahead.result()

    def _caption(self, readings: Iterable[Reading]) -> Iterator[Part]:
        # One stream runs across chunks and scenes, so that the model never waits at a boundary.
        waiting: deque[Reading] = deque()

        def pictures() -> Iterator[Picture]:
            for reading in readings:
                waiting.append(reading)
                yield from reading.pictures

        captions = []
        for caption in self._describe(pictures()):
            if isinstance(caption, InputError):
                raise caption  # A picture is already read, so no scene is to blame.
            captions.append(caption)
            if len(captions) == len(waiting[0].pictures):
                yield waiting.popleft().finish(captions, self._schema)
                captions = []

    def _describe(self, pictures: Iterable[Picture]) -> Iterator[Caption | InputError]:
        return self._captioner.stream(pictures)

    def _read(self, chunk: Chunk) -> Reading:
        reading = Reading(chunk.key)
        self._add_runs(chunk, reading)
        # Saved rows are also kept for the next try if their scene cannot be read just now.
        is_unreadable = all(run.scene.label in reading.failures for run in chunk.runs)
        ids = [record["tile_id"] for record in reading.records]
        if chunk.saved_ids is not None and (is_unreadable or chunk.saved_ids == ids):
            return Reading(chunk.key, failures=reading.failures, is_unchanged=True)
        return reading

    def _add_runs(self, chunk: Chunk, reading: Reading) -> None:
        for found in self._tiles.read(chunk.runs):
            reading.failures |= found.failures
            if found.tiles:
                self._add_tiles(found, chunk, reading)

    def _add_tiles(self, found: SceneTiles, chunk: Chunk, reading: Reading) -> None:
        plan = found.run.scene
        shapes = tile_shapes(plan.grid, found.run.indices)
        if plan.crs and chunk.crs and not same_crs(plan.crs, chunk.crs):
            shapes = reproject(shapes, plan.crs, chunk.crs)
        for tile, source, shape in zip(
            found.tiles, found.sources, shapely.to_wkb(shapes), strict=True
        ):
            if tile.picture is None:
                continue
            identity = f"{self._captioner.fingerprint} {plan.label} {tile.corners.tolist()}"
            digest = hashlib.sha256(identity.encode() + tile.picture.to_bytes())
            reading.pictures.append(tile.picture)
            reading.records.append(
                {
                    "tile_id": digest.hexdigest()[:16],
                    "source": source,
                    "date": plan.date,
                    "valid_fraction": round(tile.valid_fraction, 4),
                    "resolution_m": tile.resolution_m and float(f"{tile.resolution_m:.5g}"),
                    "geometry": shape,
                    "scene": plan.label,
                }
            )
