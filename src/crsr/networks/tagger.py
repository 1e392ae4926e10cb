"""What is in an image: for each tag, whether it is there, and whether it is a main thing."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

HIDDEN, PATCH_HIDDEN = 384, 192


class Tagger(nn.Module):
    """Gives logits [B, 2, tags]: of being there, and of being a main thing."""

    reads: ClassVar[tuple[str, ...]]
    """The fields of `Encoded` that `forward` takes."""
    # Calibration, fitted last and on other images.
    scale: Tensor
    offset: Tensor

    def __init__(self, features: int, tags: int) -> None:
        super().__init__()
        self.output = nn.Linear(features, 2 * tags)
        self.register_buffer("scale", torch.ones(2, tags))
        self.register_buffer("offset", torch.zeros(2, tags))

    def logits(self, features: Tensor) -> Tensor:
        raw: Tensor = self.output(features)
        return raw.float().view(raw.shape[0], 2, -1) * self.scale + self.offset


class LinearTagger(Tagger):
    """Reads only the embedding, and so can tag a layer from its stored vectors."""

    reads = ("embeddings",)

    def forward(self, embedding: Tensor) -> Tensor:
        return self.logits(embedding * embedding.shape[1] ** 0.5)  # To a mean square of 1.


class WideTagger(Tagger):
    reads = ("summaries", "patches")

    def __init__(self, summary: int, patch: int, tags: int) -> None:
        super().__init__(HIDDEN, tags)
        self.per_patch = nn.Linear(patch, PATCH_HIDDEN)
        self.hidden = nn.Sequential(
            nn.Dropout(0.2),
            nn.Linear(summary + 2 * PATCH_HIDDEN, HIDDEN),
            nn.LayerNorm(HIDDEN),
            nn.GELU(),
            nn.Dropout(0.2),
        )

    def forward(self, summary: Tensor, patches: Tensor) -> Tensor:
        # The summary averages patches, which drowns a small thing; the strongest patch keeps it.
        found = F.gelu(self.per_patch(F.layer_norm(patches, patches.shape[-1:])))
        return self.logits(self.hidden(torch.cat([summary, found.amax(1), found.mean(1)], dim=1)))
