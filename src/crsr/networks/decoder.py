"""The gated cross-modal decoder (section 3.3)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crsr.config import NetworkConfig
from crsr.networks.layers import Attention, feed_forward


class DecoderBlock(nn.Module):
    def __init__(self, config: NetworkConfig, semantic: bool) -> None:
        super().__init__()
        width = config.width
        self.input_norm, self.output_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.to_caption, self.to_image = Attention(config), Attention(config)
        self.to_words = Attention(config) if semantic else None
        self.fusion = nn.Linear(2 * width if semantic else width, width)
        self.gate = nn.Linear(2 * width, width)
        self.feed_forward = feed_forward(config, config.feed_forward)

    def remember(self, visual: Tensor, semantic: Tensor) -> list[Tensor]:
        memory = [*self.to_image.keys_and_values(visual)]
        return [*memory, *self.to_words.keys_and_values(semantic)] if self.to_words else memory

    def forward(
        self,
        s: Tensor,
        memory: Sequence[Tensor],
        visible: Tensor,
        earlier: Tensor | None,
        past: Sequence[Tensor],
    ) -> tuple[Tensor, list[Tensor], Tensor]:
        """The new states, the keys and values so far, and the attention to retrieved words."""
        x = self.input_norm(s)
        cache = [*self.to_caption.keys_and_values(x)]
        if past:
            cache = [torch.cat(pair, dim=2) for pair in zip(past, cache, strict=True)]
        z, _ = self.to_caption.attend(x, cache[0], cache[1], earlier)  # Eq. 9
        attended, _ = self.to_image.attend(z, memory[0], memory[1])  # Eq. 10
        weights = visible.to(s.dtype)
        if self.to_words:
            semantic, weights = self.to_words.attend(z, memory[2], memory[3], visible)  # Eq. 11
            attended = torch.cat([attended, semantic], dim=-1)
        fused = self.fusion(attended)  # Eq. 12
        gamma = self.gate(torch.cat([z, fused], dim=-1)).sigmoid()  # Eq. 13
        s = s + self.output_norm(gamma * z + (1 - gamma) * fused)  # Eq. 14
        return s + self.feed_forward(s), cache, weights


class Decoder(nn.Module):
    def __init__(self, config: NetworkConfig, words: int, semantic: bool) -> None:
        super().__init__()
        self.width = config.width
        self.embedding = nn.Embedding(words, config.width)
        nn.init.normal_(self.embedding.weight, std=config.width**-0.5)
        self.dropout = nn.Dropout(config.dropout)
        self.blocks = nn.ModuleList(
            DecoderBlock(config, semantic) for _ in range(config.decoder_layers)
        )
        self.norm = nn.LayerNorm(config.width)
        self.word_bias = nn.Parameter(torch.zeros(words))

    def remember(self, visual: Tensor, semantic: Tensor) -> list[Tensor]:
        """Every block's keys and values for an image: made once, and shared by its captions."""
        blocks = (block for block in self.blocks if isinstance(block, DecoderBlock))
        return [tensor for block in blocks for tensor in block.remember(visual, semantic)]

    def forward(
        self,
        tokens: Tensor,
        positions: Tensor,
        memory: Sequence[Tensor],
        visible: Tensor,
        earlier: Tensor | None = None,
        past: Sequence[Tensor] = (),
    ) -> tuple[Tensor, list[Tensor], Tensor]:
        """Logits [C, T, words], the cache, and the attention to retrieved words [C, T, N].

        `earlier` says which tokens each one sees. With `past` instead, `tokens` is the one next
        word of each caption.
        """
        s = self.dropout(self.embedding(tokens) * self.width**0.5 + self._sinusoids(positions))
        cache, attention, share = [], [], len(memory) // len(self.blocks)
        for i, block in enumerate(self.blocks):
            own = memory[i * share : (i + 1) * share]
            s, block_cache, weights = block(s, own, visible, earlier, past[2 * i : 2 * i + 2])
            cache += block_cache
            attention.append(weights)
        logits = F.linear(self.norm(s), self.embedding.weight, self.word_bias)
        return logits, cache, torch.cat(attention, dim=1).mean(dim=1)[..., 1:]

    def _sinusoids(self, positions: Tensor) -> Tensor:
        steps = torch.arange(self.width, device=positions.device).float()
        angles = positions[..., None] * 1000 ** (-steps / self.width)
        return (angles + steps % 2 * (torch.pi / 2)).sin()
