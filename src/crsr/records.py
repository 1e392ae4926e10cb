"""What the model says about one image."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crsr import notebook
from crsr.columns import LIST_SEPARATOR

LIKELY = 0.5


class Candidate(NamedTuple):
    """A caption that beam search finished."""

    caption: str
    log_probability: float


@dataclass(frozen=True)
class Explanation:
    """The steps behind a caption, from the pass that made it."""

    retrieved: tuple[str, ...]
    """Concept words of the retrieved sentences, best sentence first."""
    kept: tuple[str, ...]
    """The retrieved words that refinement judged right."""
    dropped: tuple[str, ...]
    """The retrieved words that refinement judged misleading."""
    added: tuple[str, ...]
    """Words that retrieval missed and the model supplied."""
    words: tuple[str, ...]
    """The caption, word by word."""
    attention: NDArray[np.float32] = field(repr=False, compare=False)
    """[len(words), len(retrieved)]: the decoder's attention while it wrote each word."""

    @classmethod
    def of_nothing(cls, caption: str) -> "Explanation":
        """For a caption that nothing was retrieved for."""
        words = tuple(caption.rstrip(".").split())
        return cls((), (), (), (), words, np.zeros((len(words), 0), np.float32))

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
    reason: str | None = None
    """Why the image is out of domain."""
    tags: dict[str, float] = field(default_factory=dict, hash=False)
    """The probability of each tag that has 0.05 or more, likeliest first."""
    label: str | None = None
    """The tag of the image's main thing."""
    candidates: tuple[Candidate, ...] = field(default=(), repr=False, compare=False)
    """The n best captions, likeliest first. Re-ranking may have chosen any of them."""
    extra: dict[str, Any] = field(default_factory=dict, repr=False, hash=False)
    """The values of any other columns that the model's heads give."""
    arrays: dict[str, NDArray[np.uint8]] = field(default_factory=dict, repr=False, compare=False)
    """What a layer stores beside the embedding. `Captioner.array_notes` says how to read each."""

    def to_dict(self) -> dict[str, Any]:
        """The record that `crsr caption --format jsonl` prints."""
        return {
            "image": self.image,
            "caption": self.caption,
            "confidence": self.confidence,
            "concepts": list(self.concepts),
            "in_domain": self.in_domain,
            "reason": self.reason,
            "label": self.label,
            "tags": self.tags,
            **self.extra,
        }

    def to_row(self) -> dict[str, Any]:
        """The values of `Captioner.columns`, as a layer stores them."""
        likely = (tag for tag, probability in self.tags.items() if probability >= LIKELY)
        lists = {"concepts": self.concepts, "tags": likely}
        row = self.to_dict() | {name: LIST_SEPARATOR.join(words) for name, words in lists.items()}
        del row["image"]
        return row

    def _repr_html_(self) -> str | None:
        return notebook.show(self)
