"""The two judges of whether an image is overhead imagery."""

import torch
from torch import Tensor

from crsr.networks.layers import Fitted


class DomainJudges(Fitted):
    """One is a linear probe; the other is CLIP's language."""

    probe: Tensor
    aerial_prompts: Tensor
    other_prompts: Tensor
    thresholds: Tensor

    def forward(self, embedding: Tensor, summary: Tensor) -> Tensor:
        """[B, 2]: both are above 0 for an image that the model can describe."""
        aerial, other = embedding @ self.aerial_prompts, embedding @ self.other_prompts
        evidence = [(summary * self.probe).sum(1), aerial.amax(1) - other.amax(1)]
        return torch.stack(evidence, dim=1) - self.thresholds
