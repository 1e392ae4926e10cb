"""Learning a thing from a few marked tiles' vectors.

Ten marks are too few to fit 512 weights, so the layer supplies the rest. Its unmarked tiles are
nearly all negatives, and their spread says which differences between vectors are ordinary. The
constants were fitted on validation tiles, and `benchmarks/find_teaching.py` scores them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crsr.finding.arrays import Ints
from crsr.finding.lesson import Lesson
from crsr.finding.painting import Values
from crsr.odds import chance

_SHRINKAGE = 30  # times the mean variance, added to every direction before whitening
_NO_WEIGHT = 0.4  # of the no marks' mean; the rest of the contrast is with the layer's mean
# From scratch, log-odds are linear in these, each in standard deviations of the layer's scores.
_PER_SCORE, _PER_YES, _PER_NO, _PER_TOP, _OFFSET = 2.0, -1.06, -1.69, -0.88, 1.25
_PER_SCORE_WITH_START = 0.3
_CORRECTIONS = (1.0, 4.0, 16.0)  # variances of the last step's change to a tile's log-odds
_SLIPS = 0.01  # the share of marks that are taken to be mistakes
_OPTIMISM = 0.05  # by which the probabilities overstated F1 on validation tiles
_ITERATIONS = 100


class Start(NamedTuple):
    """Something already known that the marks may mean: a tag, or an earlier lesson."""

    lesson: Lesson
    odds: Values
    """Its log-odds in the marked tiles, and then in the sample."""
    favour: float
    """The log of how much likelier it is to be meant than a new thing, before any mark is seen."""


@dataclass(frozen=True)
class Taught:
    lesson: Lesson
    agreeing: int
    """The marks that come out right when each is judged without itself."""
    expected_f1: float


def teach(
    blank: Lesson,
    marked: Values,
    matches: NDArray[np.bool_],
    sample: Values,
    starts: Sequence[Start],
) -> Taught:
    """The lesson that best explains some marks.

    Args:
        blank: A lesson that knows nothing, with the name and the encoder.
        marked: The marked tiles' vectors.
        matches: Whether each holds the thing. With no `starts`, one at least must.
        sample: The vectors of some unmarked tiles.
        starts: What the marks may merely correct.
    """
    count, vectors = len(marked), np.concatenate([marked, sample])
    centre, whitened = _whiten(vectors, count)
    kernel = (vectors - centre) @ whitened.T  # [tiles, marks]: likeness in what is unusual here
    own = np.eye(count, dtype=bool)

    blend = _contrast(matches[None], np.ones((1, count), bool))[0]
    scores = kernel @ blend
    scores[:count] = (kernel[:count] * _contrast(matches[None], ~own)).sum(axis=1)
    spread = float(scores[count:].std()) if len(sample) > 1 else 0.0
    spread = max(spread, float(scores.std()) / 2, 1e-3)
    scores, blend = scores / spread, blend / spread

    options = [(start, _PER_SCORE_WITH_START if matches.any() else 0.0, 0.0) for start in starts]
    if matches.any():
        nothing = Start(blank, np.zeros(len(vectors), np.float32), 0)
        options.append((nothing, _PER_SCORE, _offset(scores[:count], matches, scores[count:])))
    guesses = [start.odds + slope * scores + offset for start, slope, offset in options]
    fits = [
        _fit(odds, matches) + start.favour
        for odds, (start, *_) in zip(guesses, options, strict=True)
    ]
    (start, slope, offset), odds = options[np.argmax(fits)], guesses[np.argmax(fits)]

    correction, held_out = _correct(kernel[:count], odds[:count], matches)
    weights = ((slope * blend + correction) @ whitened).astype(np.float32)
    lesson = replace(
        start.lesson,
        name=blank.name,
        weights=start.lesson.weights + weights,
        bias=start.lesson.bias + offset - float(weights @ centre),
    )
    judged, chances = held_out > 0, chance((odds + kernel @ correction)[count:])
    return Taught(lesson, int((judged == matches).sum()), _expected_f1(chances, judged, matches))


def most_useful(doubts: Values, vectors: Values, marked: Values, count: int) -> Ints:
    """Which of some doubtful tiles to mark: the most doubtful that are unlike each other."""
    likeness = (vectors @ marked.T).max(axis=1, initial=0)
    chosen: list[int] = []
    for _ in range(min(count, len(vectors))):
        worth = doubts * (1.001 - likeness)
        worth[chosen] = -np.inf
        chosen.append(int(worth.argmax()))
        likeness = np.maximum(likeness, vectors @ vectors[chosen[-1]])
    return np.array(chosen, np.intp)


def _whiten(vectors: Values, count: int) -> tuple[Values, Values]:
    """The vectors' mean, and weights that score likeness to each of the first `count`.

    A usual tile scores 1 against itself.
    """
    centre = vectors.mean(axis=0)
    deviations = vectors - centre
    covariance = deviations.T @ deviations / len(vectors)
    ridge = _SHRINKAGE * np.trace(covariance) / len(covariance) + 1e-9
    inverse = np.linalg.inv(covariance + ridge * np.eye(len(covariance), dtype=np.float32))
    return centre, deviations[:count] @ inverse / max(float((inverse * covariance).sum()), 1e-9)


def _contrast(matches: NDArray[np.bool_], used: NDArray[np.bool_]) -> Values:
    """For each row of `used`, the blend of marks that is the yeses' mean less some of the noes'."""
    yes, no = (
        kind / np.maximum(kind.sum(axis=1, keepdims=True), 1)
        for kind in (used & matches, used & ~matches)
    )
    blends: Values = (yes - _NO_WEIGHT * no).astype(np.float32)
    return blends


def _offset(held_out: Values, matches: NDArray[np.bool_], unmarked: Values) -> float:
    """Where to cut the scores: between what a new yes and a new no may be expected to get."""
    middle, top, best = np.quantile(unmarked if len(unmarked) else held_out, [0.5, 0.99, 0.999])
    yes = held_out[matches].mean() if matches.sum() > 1 else best
    no = held_out[~matches].mean() if not matches.all() else min(middle, 0)
    return float(_OFFSET + _PER_YES * yes + _PER_NO * no + _PER_TOP * top)


def _fit(odds: Values, matches: NDArray[np.bool_]) -> float:
    """The log-likelihood that a user who meant this would have marked just these tiles.

    A tag that is everywhere explains a yes mark far less well than a rare one does.
    """
    chances = _SLIPS + (1 - 2 * _SLIPS) * chance(odds)
    marked, share = chances[: len(matches)], chances.mean()
    return float(np.log(np.where(matches, marked / share, (1 - marked) / (1 - share))).sum())


def _correct(kernel: Values, odds: Values, matches: NDArray[np.bool_]) -> tuple[Values, Values]:
    """A blend of the marks that mends what `odds` get wrong, and each mark's odds without itself.

    This is a Gaussian process, by Laplace's method. Its variance is the one with the most evidence,
    so the more the marks contradict `odds`, the further they reach.
    """
    results, identity = [], np.eye(len(kernel))
    for variance in _CORRECTIONS:
        prior, pulls = variance * kernel, np.zeros(len(kernel))
        step = np.linalg.inv(identity + prior / 4)  # The curvature's bound, so it cannot overshoot.
        for _ in range(_ITERATIONS):
            pulls += step @ (matches - chance(odds + prior @ pulls) - pulls)
        fitted = odds + prior @ pulls
        curvature = identity + (chance(fitted) * chance(-fitted))[:, None] * prior
        misfit = np.logaddexp(0, np.where(matches, -fitted, fitted)).sum()
        evidence = -misfit - (pulls @ prior @ pulls + np.linalg.slogdet(curvature)[1]) / 2
        inverse = np.linalg.inv(curvature)
        held_out = fitted - pulls * np.diag(prior @ inverse) / np.diag(inverse)
        results.append((evidence, variance * pulls, held_out))
    _, blend, held_out = max(results, key=lambda result: result[0])
    return blend.astype(np.float32), held_out


def _expected_f1(chances: Values, judged: NDArray[np.bool_], matches: NDArray[np.bool_]) -> float:
    """By the unmarked tiles' own probabilities, and no higher than the marks bear out."""
    found = np.r_[chances >= 0.5, judged]
    truth = np.r_[chances, matches]
    expected = 2 * truth[found].sum() / max(found.sum() + truth.sum(), 1e-6)
    return max(0.0, float(min(expected, (judged == matches).mean())) - _OPTIMISM)
