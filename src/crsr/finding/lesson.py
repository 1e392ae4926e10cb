"""What marks taught, in a form that can be saved and used on another layer."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from crsr.errors import InputError
from crsr.files import atomic_path, refuse_to_replace
from crsr.finding.painting import Values
from crsr.maps.layer import Layer

FORMAT = "crsr lesson"
FORMAT_VERSION = 1

_MOST_BYTES = 10_000_000


@dataclass(frozen=True, eq=False)
class Lesson:
    """A tile's log-odds are `vector @ weights + bias`, plus `trust` times those of `tags`."""

    name: str
    encoder: str
    """The fingerprint of the encoder whose vectors it reads."""
    weights: Values = field(repr=False)
    bias: float
    tags: str | None = None
    """The built-in thing that it corrects, in words that `find` understands."""
    trust: float = 0.0

    def own_log_odds(self, layer: Layer) -> Values:
        """The part that comes from the vectors, for each tile."""
        return layer.embeddings.similarity(self.weights) + np.float32(self.bias)

    def to_json(self) -> str:
        """The text that `save` writes. It holds no pixel and no place."""
        values = vars(self) | {"weights": [float(f"{w:.7g}") for w in self.weights.tolist()]}
        return json.dumps({"format": FORMAT, "format_version": FORMAT_VERSION, **values}) + "\n"

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write it as JSON. Raises UsageError if `path` exists, unless `overwrite`."""
        refuse_to_replace(path := Path(path), overwrite)
        with atomic_path(path) as draft:
            draft.write_text(self.to_json(), encoding="utf-8")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote. Raises InputError if it is missing, damaged or something else."""
        if not (path := Path(path)).is_file():
            raise InputError(path, "no such file")
        with path.open("rb") as file:
            return cls.from_json(file.read(_MOST_BYTES), str(path))

    @classmethod
    def from_json(cls, text: str | bytes, source: str) -> Self:
        """As `load`, for text. `source` names it in an error."""
        try:
            values = json.loads(text)
            if values["format"] != FORMAT:
                raise ValueError
            if values["format_version"] > FORMAT_VERSION:
                raise InputError(source, "was saved by a later release of crsr; upgrade crsr")
            name, encoder, tags = values["name"], values["encoder"], values["tags"]
            numbers = np.array([values["bias"], values["trust"], *values["weights"]], np.float64)
            is_text = all(isinstance(words, str) for words in (name, encoder, tags or ""))
            if not (is_text and numbers.ndim == 1 and (np.abs(numbers) < 1e9).all()):
                raise ValueError
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
            raise InputError(source, "is not a lesson that `crsr find --save` wrote") from error
        bias, trust = numbers[:2].tolist()
        return cls(name, encoder, numbers[2:].astype(np.float32), bias, tags, trust)
