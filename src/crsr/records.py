"""What the model says about one image."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crsr.columns import LIST_SEPARATOR


@dataclass(frozen=True)
class Explanation:
    """The steps behind a caption, from the pass that made it."""

    retrieved: tuple[str, ...]
    """Concept words of the retrieved sentences, best sentence first."""
    kept: tuple[str, ...]
    """The retrieved words that the refiner judged right."""
    dropped: tuple[str, ...]
    """The retrieved words that the refiner judged misleading."""
    added: tuple[str, ...]
    """Words that retrieval missed and the mapper's queries supplied."""
    words: tuple[str, ...]
    """The caption, word by word."""
    attention: NDArray[np.float32] = field(repr=False, compare=False)
    """[len(words), len(retrieved)]: the decoder's attention while it wrote each word."""

    def to_dict(self) -> dict[str, Any]:
        """The explanation as JSON values."""
        lists = ("retrieved", "kept", "dropped", "added", "words")
        attention = self.attention.astype(float).round(4).tolist()
        return {name: list(getattr(self, name)) for name in lists} | {"attention": attention}


@dataclass(frozen=True)
class Caption:
    """One image's description."""

    image: str
    """The path as given, or a name such as `<image 0>` for an image in memory."""
    caption: str
    confidence: float
    """The estimated chance, from 0 to 1, that the caption is right."""
    concepts: tuple[str, ...]
    in_domain: bool
    """False when the image is unlike anything the model can describe."""
    embedding: NDArray[np.float32] = field(repr=False, compare=False)
    """The unit vector that search compares with `Captioner.embed_text`."""
    pixels: NDArray[np.uint8] = field(repr=False, compare=False)
    """The RGB square that the model saw."""
    explanation: Explanation | None = field(default=None, repr=False, compare=False)
    arrays: dict[str, NDArray[np.uint8]] = field(default_factory=dict, repr=False, compare=False)
    """What a layer stores beside the embedding. `Captioner.array_notes` says how to read each."""

    def to_row(self) -> dict[str, Any]:
        """The values of `Captioner.columns`, as a layer stores them."""
        row = self.to_dict() | {"concepts": LIST_SEPARATOR.join(self.concepts)}
        del row["image"]
        return row

    def to_dict(self) -> dict[str, Any]:
        """The record that `crsr caption --format jsonl` prints."""
        return {
            "image": self.image,
            "caption": self.caption,
            "confidence": self.confidence,
            "concepts": list(self.concepts),
            "in_domain": self.in_domain,
        }

    def _repr_html_(self) -> str:
        from crsr.reports.explanation import caption_card

        return caption_card(self)
