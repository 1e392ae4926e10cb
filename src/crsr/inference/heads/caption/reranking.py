"""The CIDEr that a caption can expect, judged by what people wrote for similar images."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crsr.inference.engine import Floats, Ids
from crsr.inference.folder import Tensors
from crsr.metrics.cider import LENGTH_SIGMA, SCALE
from crsr.text.phrases import ORDERS, Phrases, Tokens
from crsr.text.vocabulary import Vocabulary

WEIGHT_STEPS = 255
# Kernel ridge regression, with a Gaussian kernel on unit vectors. Chosen on validation data.
SHARPNESS = 3.0
# The ridge, by a style's count of images. With few, a large one would blur in other scenes.
RIDGES = {300: 0.3, 1000: 1.0}
# What a concept that the image lacks costs a caption, in CIDEr. The metric itself forgives it.
WRONG_CONCEPT = 0.3


@dataclass(frozen=True)
class Neighbourhood:
    """What an image's own captions would be like, estimated from its nearest training images."""

    phrases: Phrases
    weights: NDArray[np.float64]
    """[phrases]: the captions' mean vector."""
    chances: NDArray[np.float64]
    """[phrases]: that one of the captions has each."""
    length: float

    def best(self, captions: Sequence[Tokens], vocabulary: Vocabulary) -> int:
        """Which caption can expect the most CIDEr, less the cost of risky concepts."""

        def worth(tokens: Tokens) -> float:
            words = vocabulary.decode(tokens)
            concepts = vocabulary.encode(dict.fromkeys(vocabulary.masked(words)))
            risk = sum(1 - self.support(concept) for concept in concepts)
            return self.expected_cider(tokens) - WRONG_CONCEPT * risk

        return int(np.argmax([*map(worth, captions)]))

    def expected_cider(self, tokens: Tokens) -> float:
        # Clipped, as in CIDEr-D, so that saying a thing twice earns nothing.
        own = self.phrases.weights(tokens, clipped=True)
        overlap = float((self.weights[list(own)] * list(own.values())).sum())
        penalty = math.exp(-((len(tokens) - self.length) ** 2) / (2 * LENGTH_SIGMA**2))
        return SCALE / ORDERS * overlap * penalty

    def support(self, word: int) -> float:
        """The estimated chance that the image's references have this word."""
        index = self.phrases.index.get((word,))
        return 0.0 if index is None else min(max(float(self.chances[index]), 0), 1)


class Neighbours:
    """The n-gram weights of every training image's captions."""

    def __init__(self, tensors: Tensors) -> None:
        self.tensors, self.use_ends = tensors, np.cumsum(tensors["use_counts"])
        # Each dataset has its own way of writing, and so its own idea of a rare phrase.
        self.styles = [Phrases(tensors["phrase_tokens"], row) for row in tensors["phrase_rarity"]]
        counts = [(tensors["neighbour_styles"] == style).sum() for style in range(len(self.styles))]
        self.ridges = np.interp(counts, [*RIDGES], [*RIDGES.values()])

    def around(self, nearest: Ids, cosines: Floats) -> Neighbourhood:
        """`cosines` is [M, M + 1]: of the neighbours with each other, then with the image."""
        tensors = self.tensors
        styles = tensors["neighbour_styles"][nearest]
        own = styles == styles[0]  # Others fill the list only when a style has few images.
        nearest, cosines = nearest[own], cosines[own][:, np.append(own, True)]
        kernel = np.exp(SHARPNESS * (cosines.astype(np.float64) - 1)) + 1
        ridge = self.ridges[styles[0]] * np.eye(len(nearest))
        votes = np.linalg.solve(kernel[:, :-1] + ridge, kernel[:, -1])
        # The votes sum to about 1, and some are negative.
        counts = tensors["use_counts"][nearest]
        users = np.repeat(np.arange(len(nearest)), counts)
        uses = (self.use_ends[nearest] - np.cumsum(counts))[users] + np.arange(len(users))
        phrases = self.styles[styles[0]]
        used, weights = tensors["use_phrases"][uses], tensors["use_weights"][uses] / WEIGHT_STEPS
        return Neighbourhood(
            phrases,
            np.bincount(used, votes[users] * weights, len(phrases)).astype(np.float64),
            np.bincount(used, votes[users], len(phrases)).astype(np.float64),
            float(np.average(tensors["neighbour_lengths"][nearest], weights=votes)),
        )
