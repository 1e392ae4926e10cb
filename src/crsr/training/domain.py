"""Fitting the two judges behind `in_domain`."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from crsr.inference.folder import Part, Tensors
from crsr.networks.domain import DomainJudges
from crsr.training.encoder.tuned import TunedClip
from crsr.training.logistic import fit_logistic
from crsr.training.onnx_export import exported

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
    *("an abstract wallpaper", "a drawing", "a street map", "a colour-coded map", "random noise"),
]

# The judge by language lets in all but this share of the training views.
REJECTED_SHARE = 0.002
# Far larger, so that a stray logo among a user's images cannot let every logo in.
ADAPTED_SHARE = 0.05
MOST_VIEWS = 6000

Views = tuple[Tensor, Tensor]
"""Embeddings and summaries."""


def domain_part(clip: TunedClip, inside: Views, outside: Views | None = None) -> Part:
    """Judges that let in nearly all of `inside`. The probe needs pictures from `outside`."""
    aerial, other = (clip.embed(texts).T.numpy() for texts in (AERIAL, OTHER))
    probe, intercept = np.zeros(inside[1].shape[1]), 1.0
    if outside:
        inputs = torch.cat([_sample(inside)[1], outside[1].float()]).numpy()
        is_inside = np.arange(len(inputs)) < len(inputs) - len(outside[1])
        probe, intercept = fit_logistic(inputs, is_inside, penalty=30)
    judges = {"probe": probe.astype(np.float32), "aerial_prompts": aerial, "other_prompts": other}
    thresholds = np.array([-intercept, _lowest(judges, inside, REJECTED_SHARE)[1]], np.float32)
    tensors = judges | {"thresholds": thresholds}
    examples = [rows[:1].repeat(3, 1).float() for rows in inside]
    graph = exported(DomainJudges(tensors), DomainJudges.forward, examples, [[0], [0]])
    return Part(tensors, {"judge": graph})


def widened(part: Part, inside: Views, share: float = ADAPTED_SHARE) -> Part:
    """The judges with a domain that has only grown, to take in all but `share` of `inside`."""
    lowest = _lowest(part.tensors, inside, share)
    thresholds = np.minimum(part.tensors["thresholds"], lowest)
    return Part(part.tensors | {"thresholds": thresholds}, part.graphs)


def _lowest(judges: Tensors, views: Views, share: float) -> NDArray[np.float32]:
    evidence: Tensor = DomainJudges(judges | {"thresholds": np.zeros(2)})(*_sample(views))
    return evidence.quantile(share, dim=0).numpy()


def _sample(views: Views) -> Views:
    rows = np.random.default_rng(0).permutation(len(views[0]))[:MOST_VIEWS]
    return views[0][rows], views[1][rows].float()
