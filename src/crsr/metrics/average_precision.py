"""How well a model's probability of each tag ranks the images that have it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crsr.metrics.intervals import Interval, draws, middle
from crsr.metrics.ngrams import Floats
from crsr.text.tile_labels import Labels


@dataclass(frozen=True)
class AveragePrecision:
    mean: float
    interval: Interval | None
    by_tag: dict[str, float]


def average_precision(
    probabilities: Mapping[str, NDArray[Any]], labels: Sequence[Labels]
) -> AveragePrecision | None:
    """Over the tags that some images have and others lack; None if there is no such tag.

    An image counts for a tag only if that tag is present or absent, and not if it is unsure.
    """
    # The first row is the sample itself, and the rest are its bootstrap.
    weights = np.vstack([np.ones(len(labels), np.uint8), draws(len(labels))])
    found = {}
    for tag, scores in probabilities.items():
        present = np.array([tag in own.present for own in labels])
        judged = present | [tag in own.absent for own in labels]
        if 0 < present.sum() < judged.sum() and tag in labels[0].known:
            found[tag] = _weighted(scores[judged], present[judged], weights[:, judged])
    if not found:
        return None
    # A resample may draw no image of a rare tag, and then has one tag fewer.
    means = np.ma.masked_invalid(list(found.values())).mean(axis=0).compressed()
    by_tag = {tag: float(values[0]) for tag, values in found.items()}
    return AveragePrecision(float(means[0]), middle(means[1:]), by_tag)


def _weighted(
    scores: NDArray[Any], present: NDArray[np.bool_], weights: NDArray[np.uint8]
) -> Floats:
    """For each row of weights. Equal scores share one threshold, so their order is irrelevant."""
    order = np.argsort(scores)[::-1]
    starts = np.flatnonzero(np.r_[True, scores[order][1:] != scores[order][:-1]])
    weights = weights[:, order]
    taken = np.add.reduceat(weights, starts, axis=1, dtype=np.int64).cumsum(axis=1)
    hits = np.add.reduceat(weights * present[order], starts, axis=1, dtype=np.int64)
    precision = hits.cumsum(axis=1) / np.maximum(taken, 1)
    with np.errstate(invalid="ignore"):
        return np.asarray((hits * precision).sum(axis=1) / hits.sum(axis=1))
