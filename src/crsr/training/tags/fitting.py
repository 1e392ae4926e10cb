"""The tags head: fitting a tagger to fixed features, calibrating one, and exporting it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from crsr.inference.folder import Part
from crsr.networks.tagger import LinearTagger, Tagger
from crsr.text.naming import TAGS
from crsr.training.onnx_export import exported
from crsr.training.tags.targets import PRESENT, tag_loss

STEPS, BATCH = 2500, 256
# How firmly each tag's calibration is held to the one that all share, in validation images.
PRIOR = 10.0
# A tag is left out with fewer training images than this, or with a lower precision on validation.
FEWEST_EXAMPLES, LEAST_PRECISION, FEWEST_TO_JUDGE = 30, 0.45, 4


def fit_probe(features: Tensor, targets: Tensor, seed: int = 0) -> Tagger:
    """A linear tagger on unit vectors."""
    torch.manual_seed(seed)
    tagger, centre = LinearTagger(features.shape[1], targets.shape[2]), features.mean(0)
    layer = start_at_priors(tagger, targets).output
    torch.nn.init.zeros_(layer.weight)
    groups: list[dict[str, Any]] = [
        {"params": [layer.weight], "weight_decay": 0.3},
        {"params": [layer.bias], "weight_decay": 0},
    ]
    optimiser = torch.optim.AdamW(groups)
    rates = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=STEPS)
    for _ in range(STEPS):
        rows = torch.randint(len(features), (BATCH,))
        optimiser.zero_grad()
        tag_loss(tagger(features[rows] - centre), targets[rows]).backward()
        optimiser.step()
        rates.step()
    layer.bias.data -= layer.weight.data @ centre * len(centre) ** 0.5
    return tagger.eval().requires_grad_(False)


def start_at_priors(tagger: Tagger, targets: Tensor) -> Tagger:
    shares = (targets.nansum(0) + 1) / (targets.isfinite().sum(0) + 2)
    tagger.output.bias.data = shares.logit().flatten()
    return tagger


def calibrate(tagger: Tagger, logits: Tensor, targets: Tensor) -> None:
    """Platt scaling on validation images: one line for all tags, and a small offset for each."""
    scale, offset = torch.ones(2, 1, requires_grad=True), torch.zeros(2, 1, requires_grad=True)
    own = torch.zeros(logits.shape[1:], requires_grad=True)
    optimiser = torch.optim.LBFGS([scale, offset, own], max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        fitted = logits * scale + offset + own
        each = F.binary_cross_entropy_with_logits(fitted, targets.nan_to_num(), reduction="none")
        total = (each * targets.isfinite()).sum() + PRIOR * own.square().sum() / 2
        total.backward()
        return total

    optimiser.step(loss)
    tagger.scale = scale.detach().expand_as(own).clone()
    tagger.offset = (offset + own).detach()


def learned_tags(logits: Tensor, validation: Tensor, training: Tensor) -> list[str]:
    """The tags that had examples enough, unless validation shows that they were not learned."""
    names = []
    for index, name in enumerate(TAGS):
        truth = validation[:, PRESENT, index]
        ranked = truth[logits[:, PRESENT, index].argsort(descending=True)]
        ranked = ranked[ranked.isfinite()]
        precision = (ranked.cumsum(0) / torch.arange(1, len(ranked) + 1))[ranked > 0]
        failed = len(precision) >= FEWEST_TO_JUDGE and precision.mean() < LEAST_PRECISION
        if (training[:, PRESENT, index] == 1).sum() >= FEWEST_EXAMPLES and not failed:
            names.append(name)
    return names


def tags_part(tagger: Tagger, inputs: Sequence[Tensor], names: Sequence[str]) -> Part:
    """The head, for only `names` of the guide's tags. `inputs` are a few images' features."""
    kept = torch.tensor([TAGS.index(name) for name in names])

    def logits(tagger: Tagger, *inputs: Tensor) -> Tensor:
        found: Tensor = tagger(*inputs)[..., kept]
        return found

    graph = exported(tagger, logits, [rows.float() for rows in inputs], [[0]] * len(inputs))
    tensors = {
        name: value.numpy().astype(np.float16) for name, value in tagger.state_dict().items()
    }
    return Part(tensors, {"logits": graph}, {"names": list(names), "reads": list(tagger.reads)})
