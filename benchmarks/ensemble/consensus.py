"""The CIDEr that any sentence would get if a training image were the one to be described."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from crsr.datasets.dataset import Entry
from crsr.metrics.cider import LENGTH_SIGMA, SCALE
from crsr.text.phrases import ORDERS, Phrases
from crsr.text.vocabulary import Vocabulary
from crsr.text.words import split_words

EVERY_PHRASE = 10**6


class Consensus:
    """`sentences` are the training captions, and then the `others`. Each is known by its row."""

    def __init__(self, train: Sequence[Entry], others: Sequence[str]) -> None:
        captions = [[" ".join(split_words(text)) for text in entry.captions] for entry in train]
        self.sentences = list(dict.fromkeys([*(c for own in captions for c in own), *others]))
        self.rows = {sentence: row for row, sentence in enumerate(self.sentences)}
        owned = [Counter(map(self.rows.__getitem__, own)) for own in captions]
        self.shares = _matrix([{row: n / own.total() for row, n in own.items()} for own in owned])
        """[training images, their sentences]: how much of an image's captions each one is."""

        words = [sentence.split() for sentence in self.sentences]
        tokens = [*map(Vocabulary().extended(words, [], 1).encode, words)]
        images = [[tokens[row] for row in own] for own in owned]
        phrases = Phrases.commonest([images], EVERY_PHRASE)
        self.lengths = np.array([*map(len, words)])
        self._written = _matrix([phrases.weights(each, clipped=True) for each in tokens])
        self._references = _matrix([*map(phrases.weights, tokens[: self.shares.shape[1]])])

    def cider(self, candidates: np.ndarray, images: np.ndarray) -> np.ndarray:
        """[candidates, images]"""
        shares = self.shares[images]
        distinct = np.unique(shares.indices)
        written, references = self._written[candidates], self._references[distinct]
        used = np.unique(written.indices)
        overlap = written[:, used] @ references[:, used].T.toarray()
        gaps = (self.lengths[candidates, None] - self.lengths[distinct]).astype(np.float32)
        scores = SCALE / ORDERS * overlap * np.exp(-(gaps**2) / (2 * LENGTH_SIGMA**2))
        return (shares[:, distinct] @ scores.T).T


def _matrix(rows: Sequence[dict[int, float]]) -> sparse.csr_array:
    values = np.array([weight for row in rows for weight in row.values()], np.float32)
    columns, ends = [index for row in rows for index in row], np.cumsum([0, *map(len, rows)])
    return sparse.csr_array((values, columns, ends))
