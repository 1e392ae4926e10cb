"""What is in an image: for each tag, whether it is there, and whether it is a main thing."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

HIDDEN, PATCH_HIDDEN = 384, 192


class Tagger(nn.Module):
    """Linear in the embedding. With `widths`, it also reads the summary and the patches."""

    def __init__(self, tags: int, embedding: int, widths: tuple[int, int] | None = None) -> None:
        super().__init__()
        self.from_embedding = nn.Linear(embedding, 2 * tags)
        self.gain = embedding**0.5  # Gives a unit vector the size of the other inputs.
        nn.init.zeros_(self.from_embedding.weight)
        self.wide = _Wide(tags, *widths) if widths else None
        # Calibration, fitted last and on other images.
        self.scale: Tensor
        self.offset: Tensor
        self.register_buffer("scale", torch.ones(2, tags))
        self.register_buffer("offset", torch.zeros(2, tags))

    def forward(
        self, embedding: Tensor, summary: Tensor | None = None, patches: Tensor | None = None
    ) -> Tensor:
        """Logits [B, 2, tags]: of being there, and of being a main thing."""
        logits: Tensor = self.from_embedding(embedding * self.gain)
        if self.wide:
            logits = logits + self.wide(summary, patches)
        return logits.float().unflatten(1, (2, -1)) * self.scale + self.offset


class _Wide(nn.Module):
    def __init__(self, tags: int, summary: int, patch: int) -> None:
        super().__init__()
        self.per_patch = nn.Linear(patch, PATCH_HIDDEN)
        self.layers = nn.Sequential(
            nn.Dropout(0.2),
            nn.Linear(summary + 2 * PATCH_HIDDEN, HIDDEN),
            nn.LayerNorm(HIDDEN),
            nn.GELU(),
            nn.Dropout(0.2),
            nn.Linear(HIDDEN, 2 * tags),
        )

    def forward(self, summary: Tensor, patches: Tensor) -> Tensor:
        # The summary averages patches, which drowns a small thing; the strongest patch keeps it.
        found = F.gelu(self.per_patch(F.layer_norm(patches, patches.shape[-1:])))
        logits: Tensor = self.layers(torch.cat([summary, found.amax(1), found.mean(1)], dim=1))
        return logits
