"""The tile function on Ray Data. Workers read the scenes; only the driver writes."""

import logging
import pickle
from collections.abc import Generator, Mapping, Sequence
from functools import partial
from typing import Any

import ray
import ray.data

from crsr.errors import CrsrError, UsageError
from crsr.maps.captioning import ChunkCaptioner, Part
from crsr.maps.planning import Chunk
from crsr.maps.workers import Loader, ModelFacts


class RayWorkers:
    def __init__(
        self, load: Loader, options: Mapping[str, Any], kind: type[ChunkCaptioner]
    ) -> None:
        resources = ray.cluster_resources()
        self._needs: dict[str, Any]
        cores = max(1, int(resources.get("CPU", 0)))
        if str(options.get("device", "cpu")).startswith("cuda"):
            self._size = int(resources.get("GPU", 0))
            if not self._size:
                raise UsageError("--device cuda needs a GPU, and the Ray cluster has none")
            self._needs = {"num_gpus": 1, "num_cpus": 1}
            options = {**options, "device": "cuda"}  # Ray shows each worker its own GPU only.
        else:
            threads = 2 if cores >= 4 else 1  # Half as many copies of the model in memory.
            self._size, self._needs = cores // threads, {"num_cpus": threads}
            options = {"threads": threads, **options}
        self._load, self._kind = partial(load, **options), kind
        # A worker is asked, since the driver's machine may have no GPU.
        describe = ray.remote(max_calls=1, **self._needs)(_describe)
        self.model: ModelFacts = ray.get(describe.remote(self._load, kind))

    def parts(self, chunks: Sequence[Chunk]) -> Generator[Part, None, None]:
        if not chunks:
            return
        work = [{"chunk": pickle.dumps(chunk)} for chunk in chunks]
        dataset = ray.data.from_items(work, override_num_blocks=len(work))
        dataset.context.enable_progress_bars = False
        dataset.context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        results: Any = dataset.map(
            _Worker,
            fn_constructor_args=(self._load, self.model, self._kind),
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=min(self._size, len(work))),
            **self._needs,
        )
        for batch in results.iter_batches(
            batch_size=None, prefetch_batches=0, batch_format="pyarrow"
        ):
            yield from map(pickle.loads, batch["part"].to_pylist())


def _describe(load: Loader, kind: type[ChunkCaptioner]) -> ModelFacts:
    return ModelFacts.of(load(), kind)


class _Worker:
    def __init__(self, load: Loader, model: ModelFacts, kind: type[ChunkCaptioner]) -> None:
        captioner = load()
        self._has_right_model = captioner.fingerprint == model.fingerprint
        self._worker = kind(captioner)

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        if not self._has_right_model:
            raise CrsrError("the cluster's machines hold different models under one name")
        [part] = self._worker.parts([pickle.loads(row["chunk"])])
        return {"part": pickle.dumps(part)}
