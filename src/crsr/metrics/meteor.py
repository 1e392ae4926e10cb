"""METEOR 1.5 (Denkowski and Lavie 2014). The reference program aligns the words."""

import logging
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from crsr.errors import CrsrError
from crsr.metrics.java import Item, Java, as_items, reference_file
from crsr.metrics.metric import Corpus, Measured
from crsr.metrics.ngrams import Floats
from crsr.metrics.statistics import Statistics

log = logging.getLogger(__name__)

# The program's English parameters. Its last step is repeated here so that it can be resampled.
ALPHA, BETA, GAMMA, DELTA = 0.85, 0.2, 0.6, 0.75
MATCHER_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])  # exact, stem, synonym, paraphrase

# The program's statistics. Each pair of columns is the candidate's, then the reference's.
_LENGTHS, _FUNCTION_WORDS, _MATCHES = slice(0, 2), slice(2, 4), slice(4, 20)
_CHUNKS, _MATCHED_WORDS, _COLUMNS = 20, slice(21, 23), 23


class Meteor:
    titles: ClassVar[Mapping[str, str]] = {"meteor": "METEOR"}

    def __init__(self, java: Java) -> None:
        self.java = java
        self.jar = reference_file("meteor", "meteor-1.5.jar")

    def measure(self, corpora: Sequence[Corpus]) -> list[Measured]:
        """Each system's statistics, from one run of the program."""
        systems = list(map(as_items, corpora))
        items = list(dict.fromkeys(item for system in systems for item in system))
        log.info("METEOR: aligning %d captions", len(items))
        rows = dict(zip(items, self._align(items), strict=True))
        return [
            {"meteor": Statistics(np.array([rows[item] for item in system]), _meteor)}
            for system in systems
        ]

    def _align(self, items: Sequence[Item]) -> Floats:
        remedy = "METEOR needs 2 GB of free memory."
        printed = self.java.run(
            "METEOR",
            ["-Xmx2G", "-jar", str(self.jar), "-", "-", "-stdio", "-l", "en", "-norm"],
            text="".join(" ||| ".join(["SCORE", *group, said]) + "\n" for said, group in items),
            sentences=len(items),
            remedy=remedy,
        )
        try:
            rows = np.array(printed.split(), np.float64).reshape(len(items), _COLUMNS)
        except ValueError as error:
            raise CrsrError(f"METEOR gave an unexpected answer: {printed[:200]!r}") from error
        # A caption matched whole and in order is not fragmented, and adds no chunk to the total.
        whole = (rows[:, _MATCHED_WORDS] == rows[:, _LENGTHS]).all(axis=1)
        rows[whole & (rows[:, _CHUNKS] == 1), _CHUNKS] = 0
        return rows


def _meteor(sums: Floats) -> Floats:
    function_words = sums[..., _FUNCTION_WORDS]
    lengths = DELTA * (sums[..., _LENGTHS] - function_words) + (1 - DELTA) * function_words
    matches = sums[..., _MATCHES].reshape(*sums.shape[:-1], 4, 2, 2)  # matcher, word kind, side
    matched = np.einsum("...mks,m,k->...s", matches, MATCHER_WEIGHTS, [DELTA, 1 - DELTA])
    with np.errstate(invalid="ignore"):  # nothing matched: the score is 0
        precision, recall = np.moveaxis(matched / lengths, -1, 0)
        mean = precision * recall / (ALPHA * precision + (1 - ALPHA) * recall)
        fragmentation = sums[..., _CHUNKS] / sums[..., _MATCHED_WORDS].mean(axis=-1)
    return np.asarray(np.nan_to_num(mean * (1 - GAMMA * fragmentation**BETA)))
