"""How far a score could move on another sample of images, and whether two systems differ."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from crsr.metrics.ngrams import Floats
from crsr.metrics.statistics import Statistics

RESAMPLES = 1000
SEED = 0

Interval = tuple[float, float]


@dataclass(frozen=True)
class Difference:
    """One system's score less another's, on the same images."""

    difference: float
    interval: Interval | None
    p_value: float
    """How often swapping the two systems' captions at random gives a gap as large."""


def interval(statistics: Statistics) -> Interval | None:
    """The 95% percentile bootstrap interval over images. One image has none."""
    return middle(_resampled(statistics)) if len(statistics.rows) > 1 else None


def paired_test(ours: Statistics, theirs: Statistics) -> Difference:
    """A paired bootstrap interval, and a two-sided approximate randomisation test."""
    images = len(ours.rows)
    difference = ours.score - theirs.score
    swaps = np.random.default_rng(SEED).integers(2, size=(RESAMPLES, images), dtype=np.uint8)
    moved = _weighted_sums(swaps, theirs.rows - ours.rows)
    by_chance = ours.formula(ours.rows.sum(axis=0) + moved) - theirs.formula(
        theirs.rows.sum(axis=0) - moved
    )
    as_large = np.count_nonzero(np.abs(by_chance) >= abs(difference) - 1e-12)  # ties count
    spread = middle(_resampled(ours) - _resampled(theirs)) if images > 1 else None
    return Difference(difference, spread, (int(as_large) + 1) / (RESAMPLES + 1))


def _resampled(statistics: Statistics) -> Floats:
    return statistics.formula(_weighted_sums(draws(len(statistics.rows)), statistics.rows))


@lru_cache(maxsize=1)
def draws(images: int) -> NDArray[np.uint8]:
    """[RESAMPLES, images]: how often each image is drawn. The same for every metric and system."""
    random = np.random.default_rng(SEED)
    counts = np.empty((RESAMPLES, images), np.uint8)
    for row in counts:
        row[:] = np.bincount(random.integers(images, size=images), minlength=images)
    return counts


def _weighted_sums(weights: NDArray[np.uint8], rows: Floats) -> Floats:
    # In blocks, because the product first converts the weights to float64.
    return np.vstack([block @ rows for block in np.array_split(weights, 10)])


def middle(scores: Floats) -> Interval:
    """The middle 95% of resampled scores."""
    low, high = np.percentile(scores, [2.5, 97.5])
    return float(low), float(high)
