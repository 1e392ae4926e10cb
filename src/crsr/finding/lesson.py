"""What marks taught, in a form that can be saved and used on another layer."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from crsr.errors import InputError
from crsr.files import atomic_path, refuse_to_replace
from crsr.finding.painting import Values
from crsr.maps.layer import Layer
from crsr.maps.search import captioner_for

if TYPE_CHECKING:
    from crsr.inference.captioner import Captioner

FORMAT = "crsr lesson"
FORMAT_VERSION = 1

_MOST_BYTES = 10_000_000


@dataclass(frozen=True, eq=False)
class Lesson:
    """A tile's log-odds are `vector @ weights + bias`, plus those of `tags`."""

    name: str
    encoder: str
    """The fingerprint of the encoder whose vectors it reads."""
    weights: Values = field(repr=False)
    bias: float
    tags: str | None = None
    """The built-in thing that it corrects, in words that `find` understands."""
    beyond_domain: bool = False
    """Whether a yes mark was out of the model's domain, so that such tiles are searched too."""

    @classmethod
    def blank(cls, name: str, layer: Layer) -> Self:
        """One that says nothing of the layer's tiles."""
        weights = np.zeros(layer.embeddings.codes.shape[1], np.float32)
        return cls(name, layer.metadata["encoder"], weights, 0.0)

    def check_reads(self, layer: Layer, captioner: "Captioner | None" = None) -> None:
        """Raise InputError unless the layer's vectors are of the kind that this learned from."""
        same = self.encoder == layer.metadata["encoder"]
        if not same:  # A layer of format 1 knows its encoder by another fingerprint.
            with suppress(InputError):
                model = captioner or captioner_for(layer)
                same = all(map(model.shares_encoder, (self.encoder, layer.metadata["encoder"])))
        if not same or len(self.weights) != layer.embeddings.codes.shape[1]:
            raise InputError(
                layer.path,
                f"was made with another encoder than the layer on which {self.name!r} was taught; "
                "mark this layer, or map its scenes with that layer's model",
            )

    def own_log_odds(self, layer: Layer) -> Values:
        """The part that comes from the vectors, for each tile."""
        if not self.weights.any():
            return np.full(len(layer), self.bias, np.float32)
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
            beyond_domain = bool(values["beyond_domain"])
            numbers = np.array([values["bias"], *values["weights"]], np.float64)
            is_text = all(isinstance(words, str) for words in (name, encoder, tags or ""))
            if not (is_text and numbers.ndim == 1 and (np.abs(numbers) < 1e9).all()):
                raise ValueError
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
            raise InputError(source, "is not a lesson that `crsr find --save` wrote") from error
        return cls(
            name, encoder, numbers[1:].astype(np.float32), float(numbers[0]), tags, beyond_domain
        )
