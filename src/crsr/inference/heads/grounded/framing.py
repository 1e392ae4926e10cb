"""A decoder that can only fill a known sentence frame with the things that it was given."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crsr.inference.engine import DecodingEngine, Floats, Ids, Prepared, Step
from crsr.text.frames import Frames, Progress

# In log-probability. Frames allow "among a building"; no sentence ever had it. It is a cost and no
# ban, so that a rare thing can still be named.
UNSEEN_PAIR = 4.0


class FramedEngine:
    """Wraps an engine. Each caption's progress travels at the end of the memory or the cache."""

    def __init__(self, engine: DecodingEngine, frames: Frames, pairs: NDArray[np.bool_]) -> None:
        """`pairs[a, b]` says whether a training sentence has word b straight after word a."""
        self._engine, self._frames = engine, frames
        self._costs = np.where(pairs, 0, UNSEEN_PAIR).astype(np.float32)

    def prepare(self, features: Floats, retrieved: Ids) -> Prepared:
        prepared = self._engine.prepare(features, retrieved)
        return prepared._replace(memory=[*prepared.memory, self._frames.start(retrieved)])

    def step(
        self,
        tokens: Ids,
        position: int,
        owners: Ids,
        parents: Ids,
        memory: Sequence[Any],
        cache: Sequence[Any] | None,
    ) -> Step:
        before: Progress = (cache or memory)[-1]
        progress = Progress(before.nodes[parents], before.unsaid[parents])
        if cache:
            progress = self._frames.after(progress, tokens)
        step = self._engine.step(
            tokens, position, owners, parents, memory[:-1], cache and cache[:-1]
        )
        scores = step.log_probabilities - self._costs[tokens]
        scores[~self._frames.allowed(progress)] = -np.inf
        return Step(scores, step.attention, [*step.cache, progress])
