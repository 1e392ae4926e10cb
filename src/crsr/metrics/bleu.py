"""Corpus BLEU (Papineni et al. 2002), with the reference closest in length."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import ClassVar

import numpy as np

from crsr.metrics.metric import Corpus, Measured
from crsr.metrics.ngrams import MAX_ORDER, Floats, Integers, Ngrams, Order
from crsr.metrics.statistics import Statistics

# COCO's guards against dividing by zero. They show in the fourth decimal when nothing matches.
_ABOVE, _BELOW = 1e-15, 1e-9


class Bleu:
    titles: ClassVar[Mapping[str, str]] = {
        f"bleu{n + 1}": f"BLEU-{n + 1}" for n in range(MAX_ORDER)
    }

    def measure(self, corpora: Sequence[Corpus]) -> list[Measured]:
        return [dict(zip(self.titles, _statistics(c.ngrams), strict=True)) for c in corpora]


def _statistics(ngrams: Ngrams) -> list[Statistics]:
    lengths = ngrams.candidate_lengths
    rows = np.column_stack(
        [
            *(_clipped_matches(order, len(lengths)) for order in ngrams.orders),
            *(np.maximum(lengths - n, 0) for n in range(MAX_ORDER)),
            _closest_lengths(ngrams),
        ]
    ).astype(np.float64)
    return [Statistics(rows, partial(_bleu, order=n + 1)) for n in range(MAX_ORDER)]


def _bleu(sums: Floats, order: int) -> Floats:
    matches, totals = sums[..., :order], sums[..., MAX_ORDER : MAX_ORDER + order]
    precision = np.prod((matches + _ABOVE) / (totals + _BELOW), axis=-1) ** (1 / order)
    shortness = (sums[..., -1] + _BELOW) / (totals[..., 0] + _ABOVE)
    return np.asarray(precision * np.exp(np.minimum(1 - shortness, 0)))


def _clipped_matches(order: Order, images: int) -> Floats:
    most = np.zeros_like(order.candidates.count)
    np.maximum.at(most, order.candidate_rows, order.references.count[order.reference_rows])
    clipped = np.minimum(order.candidates.count, most)
    return np.bincount(order.candidates.sentence, clipped, minlength=images).astype(np.float64)


def _closest_lengths(ngrams: Ngrams) -> Integers:
    owners, lengths = ngrams.reference_images, ngrams.reference_lengths
    gaps = np.abs(lengths - ngrams.candidate_lengths[owners])
    best_first = np.lexsort((lengths, gaps, owners))  # a tie goes to the shorter
    return lengths[best_first[np.flatnonzero(np.diff(owners, prepend=-1))]]
