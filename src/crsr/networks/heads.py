"""The small maps between CLIP's image tower and the rest of the model."""

from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from crsr.config import FeatureConfig

NEIGHBOURS = 96
STYLE_JUDGE = ("style_in", "style_in_bias", "style_out", "style_out_bias")
# Against features of size 1, so that the captioner learns to heed it before the pixels' hints.
STYLE_STRENGTH = 8.0


class Heads(nn.Module):
    """Datasets describe one scene in different words, and a mixture would match neither.

    So each image is given one dataset's style, which decides its sentences and its neighbours.
    """

    centre: Tensor
    basis: Tensor
    pool: Tensor
    pool_scales: Tensor
    pool_styles: Tensor
    anchors: Tensor
    anchor_styles: Tensor
    style_in: Tensor
    style_in_bias: Tensor
    style_out: Tensor
    style_out_bias: Tensor
    probe: Tensor
    aerial_prompts: Tensor
    other_prompts: Tensor
    thresholds: Tensor

    def __init__(self, tensors: Mapping[str, NDArray[Any]], config: FeatureConfig) -> None:
        super().__init__()
        self.source = config.source
        for name in Heads.__annotations__:
            self.register_buffer(name, torch.tensor(tensors[name]).float())

    @property
    def feature_count(self) -> int:
        styles = len(self.pool_styles)
        return with_style(self.basis[:1], torch.zeros(1, dtype=torch.int64), styles).shape[1]

    def forward(self, embedding: Tensor, summary: Tensor) -> tuple[Tensor, ...]:
        """The fields of `Encoded`."""
        style = judge_style(summary, *map(self.get_buffer, STYLE_JUDGE))
        features = ((summary if self.source == "summary" else embedding) - self.centre) @ self.basis
        similarities = pool_similarities(
            embedding, style, self.pool, self.pool_scales, self.pool_styles
        )
        evidence = domain_evidence(
            embedding, summary, self.probe, self.aerial_prompts, self.other_prompts
        )
        return (
            with_style(features, style, len(self.pool_styles)),
            similarities,
            *self._neighbours(F.normalize(features, dim=-1), style),
            evidence - self.thresholds,
        )

    def _neighbours(self, features: Tensor, style: Tensor) -> tuple[Tensor, Tensor]:
        anchors = F.normalize(self.anchors, dim=-1)
        closeness = features @ anchors.T + 2 * (style[:, None] == self.anchor_styles)
        nearest = closeness.topk(min(NEIGHBOURS, len(anchors))).indices
        found = F.embedding(nearest, anchors)
        return nearest, found @ torch.cat([found, features[:, None]], dim=1).mT


def judge_style(
    summary: Tensor, first: Tensor, first_bias: Tensor, second: Tensor, second_bias: Tensor
) -> Tensor:
    """[B]: the dataset that each image looks to be from."""
    return ((summary @ first + first_bias).relu() @ second + second_bias).argmax(1)


def with_style(features: Tensor, style: Tensor, styles: int) -> Tensor:
    """The captioner's input. A model of one dataset has no style to choose."""
    if styles == 1:
        return features
    flags = style[:, None] == torch.arange(styles, device=style.device)
    return torch.cat([features, STYLE_STRENGTH * flags.to(features.dtype)], dim=1)


def pool_similarities(
    embedding: Tensor, style: Tensor, pool: Tensor, scales: Tensor, pool_styles: Tensor
) -> Tensor:
    """[B, pool], with the sentences of an image's own style ahead of all others."""
    return embedding @ pool * scales + 2 * (F.embedding(style, pool_styles) - 1)


def domain_evidence(
    embedding: Tensor, summary: Tensor, probe: Tensor, aerial: Tensor, other: Tensor
) -> Tensor:
    """[B, 2]: how much more an image is like overhead imagery than like anything else.

    One judge is a probe trained against drawn counterexamples; the other is CLIP's language.
    """
    by_words = (embedding @ aerial).amax(1) - (embedding @ other).amax(1)
    return torch.stack([(summary * probe).sum(1), by_words], dim=1)
