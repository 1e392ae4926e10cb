"""The one interface of every metric."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Protocol

from crsr.metrics.ngrams import Ngrams, Words, count_ngrams
from crsr.metrics.statistics import Statistics

Measured = dict[str, Statistics]


@dataclass(frozen=True)
class Corpus:
    """One system's caption for each image, and each image's references."""

    candidates: Sequence[Words]
    references: Sequence[Sequence[Words]]

    @cached_property
    def ngrams(self) -> Ngrams:
        """Counted once, for BLEU and CIDEr."""
        return count_ngrams(self.candidates, self.references)


class Metric(Protocol):
    titles: ClassVar[Mapping[str, str]]
    """The key of each score that it gives, and its name in print."""

    def measure(self, corpora: Sequence[Corpus]) -> list[Measured]:
        """Each corpus's scores, without any that it is too small for.

        All systems come at once, so that a metric can share its slow work among them.
        """
