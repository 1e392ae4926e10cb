"""Fitting the two judges behind `in_domain`."""

from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from crsr.files import digest_of
from crsr.inference.folder import Tensors
from crsr.networks.heads import domain_evidence
from crsr.training.counterexamples import KINDS, draw
from crsr.training.encoder.trunk_cache import View
from crsr.training.logistic import fit_logistic
from crsr.training.run import Run

_PLACES = [
    *("the ground", "a city", "houses", "buildings", "roads", "a car park", "an airport"),
    *("farmland", "a forest", "trees", "grassland", "a desert", "mountains", "snow"),
    *("a river", "the sea", "a beach", "a harbour", "a sports field"),
]
_VIEWS = [
    "an aerial photo of {}",
    "a satellite image of {}",
    "a black and white aerial photo of {}",
]
_THINGS = [
    *("a person", "a face", "people", "an animal", "a pet", "a bird", "an insect", "a flower"),
    *("food", "fruit", "a car", "a toy", "a tool", "an object on a table", "a room", "furniture"),
    *("a street", "the front of a building", "a landscape with the sky", "a sunset", "clouds"),
    *("a wall", "fabric", "a circuit board", "outer space", "a sports match"),
]
AERIAL = [view.format(place) for view in _VIEWS for place in _PLACES]
OTHER = [
    *(f"a photo of {thing}" for thing in _THINGS),
    *("a close-up photo", "a medical scan", "a microscope image", "a painting", "a cartoon"),
    *("a logo", "a diagram", "a chart", "a page of text", "a screenshot", "a 3D rendering"),
    *("an abstract wallpaper", "a drawing"),
]

JUDGES = ("probe", "aerial_prompts", "other_prompts")
# Each judge lets in all but this share of the training views.
REJECTED_SHARE = 0.002
# Far larger, so that a stray logo among a user's images cannot let every logo in.
ADAPTED_SHARE = 0.05
# Other sensors' imagery scores below the training set with the probe, so its threshold is only
# this far from the boundary towards the training views. Set on benchmarks/domain_images.py's
# `calibrate` half.
PROBE_MARGIN = 0.85


def domain_tensors(run: Run) -> Tensors:
    train = run.corpus.train
    embeddings, summaries = run.encoded
    sample = np.random.default_rng(run.seed).permutation(len(embeddings))[:4000]
    embeddings, summaries = embeddings[sample], summaries[sample].float()

    def lowest(judges: Tensors, share: float) -> NDArray[np.float32]:
        evidence = domain_evidence(embeddings, summaries, *map(torch.tensor, judges.values()))
        return evidence.quantile(share, dim=0).numpy()

    if run.init:  # The domain only widens, to take in the new images.
        old = run.init.tensors("heads")
        judges = {name: old[name] for name in JUDGES}
        return judges | {"thresholds": np.minimum(old["thresholds"], lowest(judges, ADAPTED_SHARE))}

    seeds = range(int(np.clip(len(train) // 20, 4, 100)))
    drawn = [View(partial(draw, kind, n), digest_of(kind, n)) for kind in KINDS for n in seeds]
    inputs = torch.cat([summaries, run.encode(drawn)[1].float()]).numpy()
    probe, intercept = fit_logistic(inputs, np.arange(len(inputs)) < len(summaries), penalty=30)
    prompts = (run.embed(texts).T.numpy() for texts in (AERIAL, OTHER))
    judges = dict(zip(JUDGES, (probe.astype(np.float32), *prompts), strict=True))
    thresholds = lowest(judges, REJECTED_SHARE)
    thresholds[0] = PROBE_MARGIN * (thresholds[0] + intercept) - intercept
    return judges | {"thresholds": thresholds}
