"""The one file from which the captioner trains and predicts, on any machine with PyTorch."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crsr.config import Config, with_settings
from crsr.files import atomic_path, digest_of
from crsr.inference.engine import Floats, Ids
from crsr.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class Image:
    name: str
    dataset: int
    split: str
    """`train`, `validation`, or any other word for images that are only to be captioned."""
    views: int
    captions: list[str] = field(default_factory=list)
    """Words joined by spaces."""


@dataclass(frozen=True, eq=False)
class FeatureFile:
    """Each image's views are consecutive rows, the plain view first."""

    config: Config
    seed: int
    vocabulary: Vocabulary
    images: list[Image]
    codes: NDArray[np.int8]
    """[rows, F]: features, in steps of `scales`."""
    scales: Floats
    retrieved: NDArray[np.int16]
    """[rows, N]: concept ids."""

    @cached_property
    def first_rows(self) -> Ids:
        return np.cumsum([0, *(image.views for image in self.images[:-1])])

    @cached_property
    def key(self) -> str:
        """Changes with anything that would change the captioner trained from this file."""
        rows = hashlib.sha256(self.codes.tobytes() + self.retrieved.tobytes()).hexdigest()
        settings = self.config.network, self.config.schedule
        return digest_of(settings, self.seed, self.vocabulary, self.images, rows)

    def split(self, name: str) -> Ids:
        return np.flatnonzero([image.split == name for image in self.images])

    def inputs(self, rows: Ids) -> tuple[Floats, Ids]:
        """Features and retrieved concepts."""
        features: NDArray[Any] = self.codes[rows] * self.scales
        return features, self.retrieved[rows].astype(np.int64)

    def save(self, path: Path) -> None:
        values = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        arrays = {name: values.pop(name) for name in ("codes", "scales", "retrieved")}
        notes = np.frombuffer(json.dumps(values, default=asdict).encode(), np.uint8)
        with atomic_path(path) as partial, partial.open("wb") as file:
            np.savez_compressed(file, notes=notes, **arrays)

    @classmethod
    def load(cls, path: Path) -> "FeatureFile":
        with np.load(path) as file:
            arrays = dict(file)
        notes = json.loads(arrays.pop("notes").tobytes())
        return cls(
            with_settings(Config(), notes["config"]),
            notes["seed"],
            Vocabulary(**{name: tuple(words) for name, words in notes["vocabulary"].items()}),
            [Image(**image) for image in notes["images"]],
            **arrays,
        )
