"""A head's caption network on ONNX Runtime."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from crsr.inference.engine import Floats, Ids, Prepared, Step, empty_cache
from crsr.inference.folder import ModelFolder
from crsr.inference.sessions import head_session


class OnnxDecodingEngine:
    def __init__(self, folder: ModelFolder, head: str) -> None:
        self._prepare, self._step = (head_session(folder, head, g) for g in ("prepare", "step"))
        self._config = folder.manifest.config.network

    def prepare(self, features: Floats, retrieved: Ids) -> Prepared:
        words, queries, *memory = self._prepare(features, retrieved)
        return Prepared(words, queries, memory)

    def step(
        self,
        tokens: Ids,
        position: int,
        owners: Ids,
        parents: Ids,
        memory: Sequence[Any],
        cache: Sequence[Any] | None,
    ) -> Step:
        cache = cache or empty_cache(self._config, len(memory[0]))
        log_probabilities, attention, *cache = self._step(
            tokens, np.array([position]), owners, parents, *memory, *cache
        )
        return Step(log_probabilities, attention, cache)
