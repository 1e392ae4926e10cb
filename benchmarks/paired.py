"""A model's captions for some images, and how much of their CIDEr another run keeps."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from crsr import Captioner
from crsr.datasets.dataset import Entry
from crsr.evaluation.results import Evaluation
from crsr.metrics.cider import cider_scores
from crsr.metrics.statistics import Statistics, mean_of
from crsr.text.words import split_words


class Scored(NamedTuple):
    captions: list[list[str]]
    cider: np.ndarray


def scored(captioner: Captioner, entries: Sequence[Entry], images: Iterable) -> Scored:
    written = [split_words(record.caption) for record in captioner.caption(images)]
    references = [list(map(split_words, entry.captions)) for entry in entries]
    return Scored(written, cider_scores(written, references))


def mean_cider(runs: Sequence[Evaluation]) -> Statistics:
    """Each image's CIDEr, as its mean over several runs."""
    return mean_of(np.mean([run.statistics["cider"].rows[:, 0] for run in runs], axis=0))


def compared(base: Scored, changed: Scored) -> dict:
    draws = np.random.default_rng(0).integers(len(base.cider), size=(1000, len(base.cider)))
    ratios = changed.cider[draws].mean(1) / base.cider[draws].mean(1)
    same = [a == b for a, b in zip(base.captions, changed.captions, strict=True)]
    return {
        "cider_kept": round(changed.cider.mean() / base.cider.mean(), 3),
        "interval": np.quantile(ratios, [0.025, 0.975]).round(3).tolist(),
        "same_caption": round(np.mean(same), 3),
    }
