"""What beam search needs from whatever runs the caption network."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from crsr.config import NetworkConfig

Floats = NDArray[np.float32]
Ids = NDArray[np.int64]


class Prepared(NamedTuple):
    word_probabilities: Floats
    """[B, retrieved, concepts], from the refiner."""
    query_probabilities: Floats
    """[B, queries, concepts], from the mapper."""
    memory: Sequence[Any]


class Step(NamedTuple):
    log_probabilities: Floats
    """[beams, words]"""
    attention: Floats
    """[beams, retrieved]"""
    cache: Sequence[Any]


class DecodingEngine(Protocol):
    """Memory and cache stay in the engine's own array type, on its own device."""

    def prepare(self, features: Floats, retrieved: Ids) -> Prepared: ...

    def step(
        self,
        tokens: Ids,
        position: int,
        owners: Ids,
        parents: Ids,
        memory: Sequence[Any],
        cache: Sequence[Any] | None,
    ) -> Step:
        """Feed each beam a word. `owners` are the beams' images, `parents` their cache rows."""
        ...


def empty_cache(config: NetworkConfig, rows: int) -> list[Floats]:
    shape = rows, config.heads, 0, config.width // config.heads
    return [np.zeros(shape, np.float32)] * (2 * config.decoder_layers)
