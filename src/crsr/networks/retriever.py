"""From the encoder's output to the captioner's features, sentences and neighbours."""

from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from crsr.config import FeatureConfig
from crsr.networks.layers import Fitted

NEIGHBOURS = 96
STYLE_JUDGE = ("style_in", "style_in_bias", "style_out", "style_out_bias")
# Against features of size 1, so that the captioner learns to heed it before the pixels' hints.
STYLE_STRENGTH = 8.0


class Retriever(Fitted):
    """Datasets describe one scene in different words, and a mixture would match neither.

    So each image is given one dataset's style, which decides its sentences and its neighbours.
    """

    centre: Tensor
    basis: Tensor
    pool: Tensor
    pool_scales: Tensor
    pool_styles: Tensor
    neighbour_vectors: Tensor
    neighbour_styles: Tensor
    style_in: Tensor
    style_in_bias: Tensor
    style_out: Tensor
    style_out_bias: Tensor

    def __init__(self, tensors: Mapping[str, NDArray[Any]], config: FeatureConfig) -> None:
        super().__init__(tensors)
        self.source = config.source

    def forward(self, embedding: Tensor, summary: Tensor) -> tuple[Tensor, ...]:
        """Features [B, F], similarities [B, pool], the nearest training images [B, M], and cosines.

        The cosines [B, M, M + 1] are of those images with each other, then with the new one.
        """
        style = judge_style(summary, *map(self.get_buffer, STYLE_JUDGE))
        features = ((summary if self.source == "summary" else embedding) - self.centre) @ self.basis
        similarities = pool_similarities(
            embedding, style, self.pool, self.pool_scales, self.pool_styles
        )
        return (
            with_style(features, style, len(self.pool_styles)),
            similarities,
            *self._neighbours(F.normalize(features, dim=-1), style),
        )

    def _neighbours(self, features: Tensor, style: Tensor) -> tuple[Tensor, Tensor]:
        known = F.normalize(self.neighbour_vectors, dim=-1)
        closeness = features @ known.T + 2 * (style[:, None] == self.neighbour_styles)
        nearest = closeness.topk(min(NEIGHBOURS, len(known))).indices
        found = F.embedding(nearest, known)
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


class SentenceRetriever(Fitted):
    """The same for a head that has one style and consults no neighbours."""

    centre: Tensor
    basis: Tensor
    pool: Tensor
    pool_scales: Tensor

    def forward(self, embedding: Tensor, summary: Tensor) -> tuple[Tensor, Tensor]:
        """Features [B, F] and similarities [B, pool]."""
        return (summary - self.centre) @ self.basis, embedding @ self.pool * self.pool_scales
