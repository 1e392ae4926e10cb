"""What every head is given, and what it gives back."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from crsr.columns import Column
from crsr.config import DecodingConfig
from crsr.inference.encoder import Encoded
from crsr.inference.folder import ModelFolder

CAPTION_COLUMNS = (
    Column("caption", "text", "One sentence about the tile"),
    Column("confidence", "number", "The chance that the caption is right"),
    Column("concepts", "text", "The things that the caption names"),
)


@dataclass
class Findings:
    """What the heads have found in one image so far."""

    values: dict[str, Any] = field(default_factory=dict)
    """Columns' values, and other fields of `Caption`, by name."""
    arrays: dict[str, NDArray[np.uint8]] = field(default_factory=dict)
    """What a layer stores beside the embedding: at most one array a head, under its name."""
    evidence: dict[str, Any] = field(default_factory=dict)
    """What a head leaves for later heads, and for training."""


class Head(ABC):
    name: ClassVar[str]
    """Its part of a model folder: NAME.safetensors, and NAME.GRAPH.onnx for each graph."""
    columns: ClassVar[tuple[Column, ...]] = ()
    needs: ClassVar[tuple[str, ...]] = ()
    """The heads whose findings it reads."""
    array_notes: ClassVar[tuple[str, ...]] = ()
    """Which of its notes in the manifest a layer needs in order to read its array."""

    @abstractmethod
    def __init__(self, folder: ModelFolder, decoding: DecodingConfig) -> None: ...

    @abstractmethod
    def __call__(self, images: Encoded, found: Sequence[Findings]) -> None:
        """Add to each image's findings. No result may depend on the rest of the batch."""


def chance(evidence: Sequence[float], weights: Sequence[float]) -> float:
    """A logistic model, whose last weight is its intercept."""
    logit = sum(value * weight for value, weight in zip([*evidence, 1], weights, strict=True))
    return round((1 + math.tanh(logit / 2)) / 2, 3)
