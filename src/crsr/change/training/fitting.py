"""Fitting a `Scorer` to pairs that the model has looked at."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.special import logit

from crsr.change.layers import CHANGED_SHARE
from crsr.change.looks import Look
from crsr.change.scoring import Scorer, Space, chances, patch_evidence, still_natural, tile_evidence
from crsr.inference.engine import Floats
from crsr.training.logistic import fit_logistic

UNCHANGED_SHARE = 0.01
AXES = 64
_SHRINKAGE = 1.0  # in units of the mean variance of unchanged patches
_SCALE = 3  # brings an unchanged patch's squared difference to about 1 an axis
_FOLDS = 3
_REAL_WEIGHT = 3  # Real changes are few beside the pasted ones, and far subtler.
PRIOR = 1 / 3
"""The share of changed tiles for which the chances in fine imagery are calibrated."""


class Example(NamedTuple):
    kind: str
    place: str
    before: Look
    after: Look
    shares: Floats
    """How much of each patch changed."""

    @property
    def is_changed(self) -> bool:
        return bool(self.shares.mean() >= UNCHANGED_SHARE)


def without_seasons(examples: Sequence[Example]) -> list[Example]:
    """One field pasted over another is a new crop, and no change. Unclear tiles are dropped."""
    kept = []
    for example in examples:
        if example.kind != "cities" and example.is_changed:
            is_lasting = still_natural(example.before, example.after) < 0.6
            share = (shares := example.shares * is_lasting).mean()
            if share < CHANGED_SHARE and share > example.shares.mean() / 10:
                continue
            example = example._replace(shares=shares * (share >= CHANGED_SHARE))
        kept.append(example)
    return kept


def fit_scorer(examples: Sequence[Example], trunk: str) -> tuple[Scorer, Floats]:
    """The scorer, and each example's chance in a space that was fitted without its place."""
    places = sorted({(example.kind, example.place) for example in examples})
    folds = [places.index((example.kind, example.place)) % _FOLDS for example in examples]
    spaces = [
        fit_space([example for example, own in zip(examples, folds, strict=True) if own != fold])
        for fold in range(_FOLDS)
    ]
    ground = np.ones_like(examples[0].shares)
    evidence = np.array(
        [
            patch_evidence(spaces[fold], example.before, example.after, ground)
            for example, fold in zip(examples, folds, strict=True)
        ]
    )
    changed = np.array([_changed_patches(example) for example in examples])
    known = changed | (np.array([example.shares for example in examples]) == 0)
    labels = np.array([example.is_changed for example in examples])
    is_coarse = np.array([example.kind == "cities" for example in examples])
    is_real = labels & is_coarse
    rows = np.repeat(np.arange(len(examples)), np.where(is_real, _REAL_WEIGHT, 1))
    # A patch in four is plenty, but for the real changes.
    known &= (np.random.default_rng(0).random(known.shape) < 0.25) | (changed & is_real[:, None])
    by_patch = _weights(evidence[rows][known[rows]], changed[rows][known[rows]])
    tiles = np.array([tile_evidence(patches, ground) for patches in chances(evidence, by_patch)])
    fine, coarse = (_weights(tiles[own], labels[own]) for own in (rows, is_coarse))
    fine[-1] += logit(PRIOR) - logit(labels[rows].mean())
    scorer = Scorer(fit_space(examples), by_patch, np.stack([fine, coarse]), trunk)
    return scorer, np.where(is_coarse, chances(tiles, coarse), chances(tiles, fine))


def fit_space(examples: Sequence[Example]) -> Space:
    """The axes with most variance in changed patches' differences, over that in unchanged ones'."""
    tokens = np.concatenate([example.after.patches[::5] for example in examples])
    plain = Space(tokens.mean(0), tokens.std(0), np.eye(tokens.shape[1], dtype=np.float32))
    moved, still = np.zeros((2, *plain.axes.shape), np.float32)
    for kind in sorted({example.kind for example in examples}):  # Each kind counts alike.
        for is_changed, total in ((True, moved), (False, still)):
            differences = np.concatenate(
                [
                    plain.units(e.after.patches[rows]) - plain.units(e.before.patches[rows])
                    for e in examples
                    if e.kind == kind and e.is_changed == is_changed
                    for rows in [_changed_patches(e) if is_changed else e.shares == 0]
                ]
            )
            total += differences.T @ differences / np.square(differences).sum()
    still += _SHRINKAGE * still.diagonal().mean() * plain.axes
    width = len(still)
    axes = eigh(moved, still, subset_by_index=[width - AXES, width - 1])[1]
    return Space(plain.centre, plain.spread, (axes * _SCALE).astype(np.float32))


def area_under_curve(scores: NDArray[Any], is_positive: NDArray[np.bool_]) -> float:
    """The chance that a positive scores above a negative; NaN if there is none of either."""
    signs = np.sign(scores[is_positive][:, None] - scores[~is_positive])
    return float((signs.mean() + 1) / 2) if signs.size else np.nan


def _changed_patches(example: Example) -> NDArray[np.bool_]:
    """Masks of real pairs outline buildings, and leave out the yards and roads between them."""
    return example.shares >= (0.25 if example.kind == "cities" else 0.5)


def _weights(evidence: Floats, labels: NDArray[np.bool_]) -> Floats:
    return np.append(*fit_logistic(evidence, labels, len(labels) / 500)).astype(np.float32)
