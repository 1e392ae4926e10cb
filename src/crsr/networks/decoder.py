"""The gated cross-modal decoder (section 3.3)."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crsr.config import NetworkConfig
from crsr.networks.layers import Attention, KeysValues, feed_forward


class Memory(NamedTuple):
    """What one block knows of an image: made once, and shared by its captions."""

    image: KeysValues
    words: KeysValues | None = None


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

    def remember(self, visual: Tensor, semantic: Tensor) -> Memory:
        image = self.to_image.keys_and_values(visual)
        return Memory(image, self.to_words.keys_and_values(semantic) if self.to_words else None)

    def forward(
        self,
        s: Tensor,
        memory: Memory,
        visible: Tensor,
        earlier: Tensor | None,
        past: KeysValues | None,
    ) -> tuple[Tensor, KeysValues, Tensor]:
        """The new states, the keys and values so far, and the attention to retrieved words."""
        x = self.input_norm(s)
        cache = self.to_caption.keys_and_values(x)
        cache = past.followed_by(cache) if past else cache
        z, _ = self.to_caption.attend(x, cache, earlier)  # Eq. 9
        attended, _ = self.to_image.attend(z, memory.image)  # Eq. 10
        weights = visible.to(s.dtype)
        if self.to_words and memory.words:
            semantic, weights = self.to_words.attend(z, memory.words, visible)  # Eq. 11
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

    def remember(self, visual: Tensor, semantic: Tensor) -> list[Memory]:
        blocks = (block for block in self.blocks if isinstance(block, DecoderBlock))
        return [block.remember(visual, semantic) for block in blocks]

    def forward(
        self,
        tokens: Tensor,
        positions: Tensor,
        memory: Sequence[Memory],
        visible: Tensor,
        earlier: Tensor | None = None,
        past: Sequence[KeysValues] = (),
    ) -> tuple[Tensor, list[KeysValues], Tensor]:
        """Logits [C, T, words], the cache, and the attention to retrieved words [C, T, N].

        `earlier` says which tokens each one sees. With `past` instead, `tokens` is the one next
        word of each caption.
        """
        s = self.dropout(self.embedding(tokens) * self.width**0.5 + self._sinusoids(positions))
        cache, attention = [], []
        for block, own, own_past in zip_longest(self.blocks, memory, past):
            s, block_cache, weights = block(s, own, visible, earlier, own_past)
            cache.append(block_cache)
            attention.append(weights)
        logits = F.linear(self.norm(s), self.embedding.weight, self.word_bias)
        return logits, cache, torch.cat(attention, dim=1).mean(dim=1)[..., 1:]

    def _sinusoids(self, positions: Tensor) -> Tensor:
        steps = torch.arange(self.width, device=positions.device).float()
        angles = positions[..., None] * 1000 ** (-steps / self.width)
        return (angles + steps % 2 * (torch.pi / 2)).sin()
