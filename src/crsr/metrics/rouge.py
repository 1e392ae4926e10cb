"""ROUGE-L (Lin 2004): the F-measure of the longest common subsequence."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from crsr.metrics.metric import Corpus, Measured
from crsr.metrics.ngrams import Floats, Words
from crsr.metrics.statistics import mean_of

BETA = 1.2


class Rouge:
    titles: ClassVar[Mapping[str, str]] = {"rouge_l": "ROUGE-L"}

    def measure(self, corpora: Sequence[Corpus]) -> list[Measured]:
        return [{"rouge_l": mean_of(rouge_scores(c.candidates, c.references))} for c in corpora]


def rouge_scores(candidates: Sequence[Words], references: Sequence[Sequence[Words]]) -> Floats:
    """Each image's score."""
    pairs = zip(candidates, references, strict=True)
    return np.array([_rouge(candidate, group) for candidate, group in pairs], np.float64)


def _rouge(candidate: Words, references: Sequence[Words]) -> float:
    places: dict[str, int] = {}
    for place, word in enumerate(candidate):
        places[word] = places.get(word, 0) | 1 << place

    # The best precision and the best recall may come from different references.
    precision = recall = 0.0
    for reference in references:
        if common := _common_length(places, len(candidate), reference):
            precision = max(precision, common / len(candidate))
            recall = max(recall, common / len(reference))
    if not recall:
        return 0.0
    return (1 + BETA**2) * precision * recall / (recall + BETA**2 * precision)


def _common_length(places: dict[str, int], length: int, reference: Words) -> int:
    """Bit-parallel LCS: a row of the usual table is one integer, with a 0 where it steps up."""
    row = ones = (1 << length) - 1
    for word in reference:
        if word in places:
            matched = row & places[word]
            row = (row + matched) | (row - matched)
    return length - (row & ones).bit_count()
