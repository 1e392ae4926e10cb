"""A page of an evaluation's scores and cases, the worst first."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from crsr.records import Caption
from crsr.reports.html import write_page


@dataclass(frozen=True)
class Case:
    """One image's caption beside its references or tags."""

    name: str
    picture: NDArray[np.uint8] | None = field(repr=False, compare=False)
    caption: str
    notes: Mapping[str, Sequence[str]]
    """Lists to show beside it, by their headings."""
    score: float
    record: Caption | None = None
    """The model's whole result; a predictions file has none."""


def write_evaluation(
    cases: Iterable[Case],
    scores: Mapping[str, float | None],
    intervals: Mapping[str, tuple[float, float] | None],
    titles: Mapping[str, str],
    signature: str,
    path: str | os.PathLike[str],
) -> None:
    """Write one self-contained page: the scores, then every case by rising score."""
    write_page(
        "evaluation.html",
        path,
        cases=sorted(cases, key=lambda case: case.score),
        scores=scores,
        intervals=intervals,
        signature=signature,
        titles=titles,
    )
