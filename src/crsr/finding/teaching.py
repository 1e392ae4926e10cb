"""Learning a thing from a few marked tiles' vectors."""

from dataclasses import dataclass

import numpy as np

from crsr.finding.evidence import vectors_of
from crsr.finding.marks import Marks
from crsr.finding.painting import Values
from crsr.maps.layer import Layer

_SAMPLE = 2048


@dataclass(frozen=True)
class Taught:
    weights: Values
    bias: float
    trust: float
    quality: str


def teach(layer: Layer, marks: Marks, prior: Values | None) -> Taught:
    """Whitened means: the yes marks against the layer and the no marks."""
    sample = vectors_of(layer, np.unique(np.linspace(0, len(layer) - 1, _SAMPLE).astype(np.intp)))
    marked, centre = vectors_of(layer, marks.rows), sample.mean(axis=0)
    spread = (sample - centre).T @ (sample - centre) / len(sample)
    spread += (3 * np.trace(spread) / len(spread) + 1e-6) * np.eye(len(spread), dtype=np.float32)
    yes = marked[marks.matches].mean(axis=0) if marks.matches.any() else centre
    no = (marked[~marks.matches].sum(axis=0) + 3 * centre) / ((~marks.matches).sum() + 3)
    weights = np.linalg.solve(spread, yes - no)
    weights *= 8 / max(float(weights @ (yes - no)), 1e-6)
    right = int(((marked @ weights > weights @ (yes + no) / 2) == marks.matches).sum())
    quality = f"The result agrees with {right} of the {len(marked)} marked tiles."
    return Taught(weights, -float(weights @ (yes + no)) / 2, float(prior is not None), quality)
