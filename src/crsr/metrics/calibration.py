"""Expected calibration error (Naeini et al. 2015): how far confidence is from being right."""

import numpy as np

from crsr.metrics.ngrams import Floats
from crsr.metrics.statistics import Statistics

BINS = 10


def calibration_error(confidence: Floats, right: Floats) -> Statistics:
    """The mean gap between confidence and the share right, over bins of equal width."""
    rows = np.zeros((len(confidence), BINS + 1))
    bins = np.clip(confidence * BINS, 0, BINS - 1).astype(np.intp)
    rows[np.arange(len(bins)), bins] = confidence - right
    rows[:, -1] = 1
    return Statistics(rows, lambda sums: np.abs(sums[..., :-1]).sum(axis=-1) / sums[..., -1])
