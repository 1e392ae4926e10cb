"""Choosing an image's caption by the CIDEr that two regressions on its neighbours expect."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.ensemble.consensus import Consensus
from benchmarks.ensemble.proposals import BEAMS
from crsr.inference.heads.caption.reranking import SHARPNESS
from crsr.networks.retriever import NEIGHBOURS

# The tuned features pick this many images, and each regression takes its neighbours from them.
SHORTLIST = 256
TEXTURE_AXES = 256
RIDGE = 1.0


@dataclass(frozen=True)
class Recipe:
    beams: int = BEAMS
    texture_shares: tuple[float, ...] = (0.0, 0.5)
    """For each regression, how much of two images' similarity is that of their textures."""
    likelihood: float = 0.04
    """What a unit of the decoder's log-probability is worth, in CIDEr."""
    lenders: int = 8
    """How many of the nearest images add their own captions to the candidates."""


@dataclass(frozen=True)
class Described:
    """Unit vectors, one row for each image."""

    tuned: np.ndarray
    texture: np.ndarray

    def joined(self, rows: np.ndarray | int, texture_share: float) -> np.ndarray:
        tuned, texture = (1 - texture_share) ** 0.5, texture_share**0.5
        return np.concatenate([tuned * self.tuned[rows], texture * self.texture[rows]], axis=-1)


def unit(rows: np.ndarray) -> np.ndarray:
    rows = rows.astype(np.float32)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def textures(known: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both on the principal axes of `known`, half whitened so that colour does not decide all."""
    centre, spread = known.mean(0, np.float32), known.std(0, np.float32) + 1e-4
    known, new = (known - centre) / spread, (new - centre) / spread
    variances, axes = np.linalg.eigh(known.T @ known)
    basis = axes[:, -TEXTURE_AXES:] / variances[-TEXTURE_AXES:] ** 0.25
    return unit(known @ basis), unit(new @ basis)


def choose(
    known: Described,
    new: Described,
    beams: Sequence[Mapping[str, float]],
    consensus: Consensus,
    recipe: Recipe,
) -> Iterator[str]:
    """Each new image's caption. No image's choice depends on another new image."""
    for image, found in enumerate(beams):
        nearest = np.argsort(known.tuned @ -new.tuned[image], kind="stable")[:SHORTLIST]
        votes = np.mean(
            [
                _votes(known.joined(nearest, share), new.joined(image, share))
                for share in recipe.texture_shares
            ],
            axis=0,
        )
        kept = {consensus.rows[text]: score for text, score in [*found.items()][: recipe.beams]}
        # A caption that the search passed over is less likely than any that it kept.
        lent = consensus.shares[nearest[: recipe.lenders]].indices.tolist()
        candidates = dict.fromkeys(lent, min(kept.values()) - 1) | kept
        rows, voters = np.array([*candidates]), votes != 0
        worth = consensus.cider(rows, nearest[voters]) @ votes[voters]
        worth += recipe.likelihood * np.array([*candidates.values()])
        yield consensus.sentences[rows[worth.argmax()]]


def _votes(known: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Kernel ridge regression on the nearest of `known`, as the product's re-ranking does it."""
    nearest = np.argsort(-known @ new, kind="stable")[:NEIGHBOURS]
    kernel = np.exp(SHARPNESS * (known[nearest] @ np.vstack([known[nearest], new]).T - 1)) + 1
    votes = np.zeros(len(known))
    votes[nearest] = np.linalg.solve(kernel[:, :-1] + RIDGE * np.eye(len(nearest)), kernel[:, -1])
    return votes
