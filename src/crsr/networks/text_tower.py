"""CLIP's text tower."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class TextTower(nn.Module):
    """CLIP's text encoder at the sentences' own length, not padded to 77 tokens."""

    def __init__(self, clip: Any) -> None:
        super().__init__()
        self.token_embedding, self.transformer = clip.token_embedding, clip.transformer
        self.positional_embedding, self.ln_final = clip.positional_embedding, clip.ln_final
        self.text_projection = clip.text_projection

    def forward(self, tokens: Tensor) -> Tensor:  # [B, L], padded with zeros
        return F.normalize(self.pooled(tokens), dim=-1)

    def pooled(self, tokens: Tensor) -> Tensor:
        length = tokens.shape[1]
        causal = torch.full((length, length), -torch.inf, device=tokens.device).triu(1)
        x = self.token_embedding(tokens) + self.positional_embedding[:length]
        x = self.ln_final(self.transformer(x, attn_mask=causal))
        end = tokens.argmax(dim=1)  # The end-of-text token has the highest id.
        rows = torch.arange(tokens.shape[0], device=tokens.device)
        projected: Tensor = x[rows, end] @ self.text_projection
        return projected

    def embed(self, sentences: Sequence[Sequence[int]]) -> Tensor:
        padded = nn.utils.rnn.pad_sequence([torch.tensor(s) for s in sentences], batch_first=True)
        embeddings: Tensor = self(padded.to(self.positional_embedding.device))
        return embeddings
