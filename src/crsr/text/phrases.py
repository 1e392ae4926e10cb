"""Word n-grams with CIDEr's weights: the space in which captions are compared and predicted."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from crsr.text.vocabulary import END, UNKNOWN

ORDERS = 4
# CIDEr weighs an n-gram by its rarity in the test set, and those have about 1,000 images.
RAREST = math.log(1000)

Phrase = tuple[int, ...]
Tokens = Sequence[int]
Images = Sequence[Sequence[Tokens]]
"""The captions of each image of one dataset."""


def phrases_in(tokens: Tokens, order: int) -> Iterator[Phrase]:
    return (tuple(tokens[i : i + order]) for i in range(len(tokens) - order + 1))


def count_images(images: Images) -> Counter[Phrase]:
    """How many images use each phrase."""
    counts: Counter[Phrase] = Counter()
    orders = range(1, ORDERS + 1)
    for captions in images:
        found = {p for caption in captions for order in orders for p in phrases_in(caption, order)}
        counts.update(phrase for phrase in found if UNKNOWN not in phrase)
    return counts


@dataclass(frozen=True, eq=False)
class Phrases:
    tokens: NDArray[np.int32]
    """[P, ORDERS], padded with END."""
    rarity: NDArray[np.float32]
    """[P]: inverse document frequency."""

    @classmethod
    def commonest(cls, datasets: Sequence[Images], limit: int) -> "Phrases":
        """The phrases that most images use, each as rare as it is where it is commonest."""
        counts = sum(map(count_images, datasets), Counter[Phrase]())
        kept = sorted(counts, key=lambda phrase: (-counts[phrase], phrase))[:limit]
        tokens = np.array([p + (END,) * (ORDERS - len(p)) for p in kept], np.int32)
        table = cls(tokens, np.zeros(len(kept), np.float32))
        return cls(tokens, np.min([table.within(images).rarity for images in datasets], axis=0))

    def within(self, images: Images) -> "Phrases":
        """The same phrases, as rare as they are in these images."""
        counts = count_images(images)
        shares = np.array([max(counts[phrase], 1) / len(images) for phrase in self.index])
        return Phrases(self.tokens, np.minimum(-np.log(shares), RAREST).astype(np.float32))

    def first(self, count: int) -> "Phrases":
        return Phrases(self.tokens[:count], self.rarity[:count])

    def __len__(self) -> int:
        return len(self.tokens)

    def weights(self, tokens: Tokens, *, clipped: bool = False) -> dict[int, float]:
        """A caption's TF-IDF vector, by index. Other phrases count only towards its length.

        The dot product of two of them, times 10 / ORDERS, is their CIDEr before its length penalty.
        """
        weights, index, rarity = {}, self.index, self._rarity
        for order in range(1, ORDERS + 1):
            counts = Counter(phrases_in(tokens, order))
            norm = math.hypot(*(n * rarity.get(phrase, RAREST) for phrase, n in counts.items()))
            for phrase, n in counts.items():
                if norm and phrase in index:
                    weights[index[phrase]] = (1 if clipped else n) * rarity[phrase] / norm
        return weights

    def mean_weights(self, captions: Sequence[Tokens]) -> dict[int, float]:
        """The mean vector of an image's captions."""
        total: dict[int, float] = {}
        for caption, count in Counter(map(tuple, captions)).items():
            for index, weight in self.weights(caption).items():
                total[index] = total.get(index, 0) + weight * count / len(captions)
        return total

    @cached_property
    def index(self) -> dict[Phrase, int]:
        rows = self.tokens.tolist()
        return {tuple(token for token in row if token != END): i for i, row in enumerate(rows)}

    @cached_property
    def _rarity(self) -> dict[Phrase, float]:
        return dict(zip(self.index, self.rarity.tolist(), strict=True))
