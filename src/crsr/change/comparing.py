"""The tile function of a change job: it reads each chunk at two dates, and judges each pair."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from crsr.change.alike import TwoDates, made_alike
from crsr.change.judging import Verdict, judge
from crsr.change.layers import BEFORE_SOURCE, COLUMNS, PERHAPS
from crsr.change.looks import HEADS, look_at
from crsr.change.pairing import PairPlan
from crsr.change.scoring import Scorer
from crsr.columns import LIST_SEPARATOR, Column
from crsr.errors import UsageError
from crsr.imagery.grids import Axis
from crsr.imagery.picture import Picture
from crsr.inference.encoder import Encoded
from crsr.maps.captioning import ChunkCaptioner, Reading
from crsr.maps.planning import Chunk, Run
from crsr.maps.reading import SceneTiles, TileReader
from crsr.records import Caption

if TYPE_CHECKING:
    from crsr.inference.captioner import Captioner


class ChunkComparer(ChunkCaptioner):
    """A row's embedding and arrays are those of the later date."""

    def __init__(self, captioner: "Captioner") -> None:
        super().__init__(captioner)
        self._earlier_tiles, self._scorer = TileReader(captioner.image_size), Scorer.bundled()

    @classmethod
    def columns_for(cls, captioner: "Captioner") -> tuple[Column, ...]:
        if not ({*HEADS} <= {*captioner.heads} and Scorer.bundled().suits(captioner)):
            raise UsageError(
                f"the model {captioner.name} cannot compare dates; that takes the default model, "
                "or one that was taught from it"
            )
        return COLUMNS

    def close(self) -> None:
        self._reader.submit(self._earlier_tiles.close).result()
        super().close()

    def _add_runs(self, chunk: Chunk, reading: Reading) -> None:
        earlier = [Run(cast(PairPlan, run.scene).earlier, run.indices) for run in chunk.runs]
        for old, new in zip(
            self._earlier_tiles.read(earlier), self._tiles.read(chunk.runs), strict=True
        ):
            plan = cast(PairPlan, new.run.scene)
            reading.failures |= new.failures | {
                key if key == plan.label else f"{key} before": error
                for key, error in old.failures.items()
            }
            if old.tiles and new.tiles:
                self._add_pairs(plan, old, new, chunk, reading)

    def _add_pairs(
        self, plan: PairPlan, old: SceneTiles, new: SceneTiles, chunk: Chunk, reading: Reading
    ) -> None:
        tiles = [
            made_alike(before, after, plan.exposure, *_measures(plan, after.index))
            for before, after in zip(old.tiles, new.tiles, strict=True)
        ]
        first = len(reading.records)
        self._add_tiles(replace(new, tiles=tiles), chunk, reading)
        sources = (source for source, tile in zip(old.sources, tiles, strict=True) if tile.picture)
        for record, source in zip(reading.records[first:], sources, strict=True):
            record |= {BEFORE_SOURCE: source, "before_date": plan.earlier.date}

    def _describe(self, pictures: Iterable[Picture]) -> Iterator[Caption]:
        self._captioner.pipeline.load()
        return self._captioner.in_batches(self._compare, cast(Iterable[TwoDates], pictures))

    def _compare(self, numbered: Sequence[tuple[int, TwoDates]]) -> list[Caption]:
        pairs, count = [pair for _, pair in numbered], len(numbered)
        looks, images, found = look_at(self._captioner, [*pairs, *(p.before for p in pairs)])
        verdicts = []
        for n, pair in enumerate(pairs):
            reason = found[n].values["reason"] or found[count + n].values["reason"]
            verdicts.append(judge(self._scorer, looks[count + n], looks[n], pair, reason))
        # Two captions of the same ground would differ only by chance, so it is captioned once.
        earlier = [
            count + n if verdict.change >= PERHAPS or verdict.reason else n
            for n, verdict in enumerate(verdicts)
        ]
        rows = sorted({*range(count), *earlier})
        chosen = Encoded(*(cast(Any, part)[rows] for part in images))
        for name in self._captioner.heads:
            if name not in HEADS:
                self._captioner.pipeline.head(name)(chosen, [found[row] for row in rows])
        return [
            Caption(
                pair.name,
                verdict.sentence,
                confidence=verdict.change,
                concepts=(),
                in_domain=verdict.reason is None,
                embedding=embedding,
                pixels=pair.pixels,
                reason=verdict.reason,
                tags=after.values["tags"],
                label=after.values["label"],
                extra=_values(verdict, pair)
                | {
                    "before": found[row].values.get("caption"),
                    "after": after.values.get("caption"),
                },
                arrays=after.arrays,
            )
            for pair, verdict, embedding, after, row in zip(
                pairs, verdicts, images.embeddings, found, earlier, strict=False
            )
        ]


def _measures(plan: PairPlan, index: int) -> tuple[float | None, float | None]:
    """A tile's side in metres, and its hectares less those that overlapping tiles count."""
    grid = plan.grid
    left, top, width, height = grid.window(index)
    if (unit := grid.placement.pixel_size_m(left + width / 2, top + height / 2)) is None:
        return None, None
    row, column = grid.position(index)
    own = _own_length(grid.across, column) * _own_length(grid.down, row)
    return math.sqrt(math.prod(unit) * width * height), math.prod(unit) * own / 10_000


def _own_length(axis: Axis, number: int) -> float:
    """Neighbours divide what they share between them."""
    starts, sizes = axis.spans(np.arange(number - 1, number + 2))
    shared = (starts + sizes)[:-1] - starts[1:]
    return float(sizes[1] - shared @ (number > 0, number < axis.count - 1) / 2)


def _values(verdict: Verdict, pair: TwoDates) -> dict[str, Any]:
    gained, lost = map(LIST_SEPARATOR.join, verdict.tags)
    area = pair.area_ha and float(f"{pair.area_ha * verdict.share:.3g}")
    values = {"change": verdict.change, "kind": verdict.kind, "changed_ha": area}
    return values | {"gained": gained, "lost": lost}
