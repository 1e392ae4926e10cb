"""SigLIP's towers. Their blocks are CLIP's; they differ in how they begin and how they pool."""

import math
from collections import OrderedDict
from functools import partial
from typing import Any

import torch
from open_clip.transformer import Transformer
from torch import Tensor, nn
from torch.nn import functional as F

from crsr.networks.image_tower import VisionTransformerTower
from crsr.networks.text_tower import TextTower

END_OF_TEXT = 1
_GELU: Any = partial(nn.GELU, approximate="tanh")


class Siglip(nn.Module):
    """The parameters, named as open_clip names a CLIP's."""

    def __init__(self, vision: dict[str, Any], text: dict[str, Any]) -> None:
        super().__init__()
        self.visual, width = _Visual(vision), text["hidden_size"]
        self.token_embedding = nn.Embedding(text["vocab_size"], width)
        self.positional_embedding = nn.Parameter(
            torch.empty(text["max_position_embeddings"], width)
        )
        self.transformer, self.ln_final = _blocks(text), _norm(text)
        self.text_projection = nn.Linear(width, vision["hidden_size"])


class _Visual(nn.Module):
    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__()
        width, patch = settings["hidden_size"], settings["patch_size"]
        self.image_size = settings["image_size"]
        self.conv1 = nn.Conv2d(3, width, patch, patch)
        self.positional_embedding = nn.Parameter(
            torch.empty((self.image_size // patch) ** 2, width)
        )
        self.transformer, self.ln_post = _blocks(settings), _norm(settings)
        self.pool = _AttentionPool(settings)


class _AttentionPool(nn.Module):
    """One learned query attends to the patches, in place of a class token."""

    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__()
        width, inner = settings["hidden_size"], settings["intermediate_size"]
        self.probe = nn.Parameter(torch.empty(1, 1, width))
        self.attn = nn.MultiheadAttention(width, settings["num_attention_heads"])
        self.ln = _norm(settings)
        self.mlp = nn.Sequential(
            OrderedDict(c_fc=nn.Linear(width, inner), gelu=_GELU(), c_proj=nn.Linear(inner, width))
        )

    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        weights, offsets = self.attn.in_proj_weight.chunk(3), self.attn.in_proj_bias.chunk(3)
        q, k, v = (
            F.linear(rows, weight, offset).unflatten(-1, (self.attn.num_heads, -1)).transpose(1, 2)
            for rows, weight, offset in zip((self.probe, x, x), weights, offsets, strict=True)
        )
        attended = (q @ k.mT / math.sqrt(q.shape[-1]) + bias).softmax(-1) @ v
        pooled: Tensor = self.attn.out_proj(attended.transpose(1, 2).flatten(2))
        refined: Tensor = pooled + self.mlp(self.ln(pooled))
        return refined[:, 0]


def _blocks(settings: dict[str, Any]) -> Any:
    width = settings["hidden_size"]
    return Transformer(
        width,
        settings["num_hidden_layers"],
        settings["num_attention_heads"],
        # open_clip multiplies this by the width and rounds down.
        mlp_ratio=(settings["intermediate_size"] + 0.5) / width,
        act_layer=_GELU,
        norm_layer=lambda _: _norm(settings),
    )


def _norm(settings: dict[str, Any]) -> nn.LayerNorm:
    return nn.LayerNorm(settings["hidden_size"], eps=settings["layer_norm_eps"])


class SiglipImageTower(VisionTransformerTower):
    """The trunk puts the mean patch where CLIP has its class token, so heads read both alike."""

    def tokens(self, pixels: Tensor) -> Tensor:
        covered, visual = self.side * self.patch, self.visual
        x = self._patch_embeddings(pixels[:, :covered, :covered])  # 14 does not divide 384.
        tokens: Tensor = x + visual.conv1.bias + visual.positional_embedding
        return tokens

    def trunk(self, pixels: Tensor) -> Tensor:
        patches = super().trunk(pixels)
        return torch.cat([patches.mean(1, keepdim=True), patches], dim=1)

    def top(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        x, counts = self._merged_or_whole(hidden)
        x, counts = x[:, 1:], counts[..., 1:]
        bias = counts.log()[:, None]
        for index in range(self.split, self.depth):
            x = self.block(index, x, bias)
        pooled = self.visual.pool(self.visual.ln_post(x), bias).to(x.dtype)  # Never in bfloat16.
        parts = torch.stack([hidden[:, 0], pooled, (counts @ x)[:, 0]], dim=1)
        return F.normalize(pooled, dim=-1), F.layer_norm(parts, parts.shape[-1:]).flatten(1)


class SiglipTextTower(TextTower):
    def pooled(self, tokens: Tensor) -> Tensor:
        """It learned on text padded to its full length with end tokens, and reads the last one."""
        length = len(self.positional_embedding)
        tokens = torch.cat([tokens, tokens.new_zeros(tokens.shape[0], length)], dim=1)[:, :length]
        x = self.token_embedding(tokens.clamp(min=END_OF_TEXT)) + self.positional_embedding
        projected: Tensor = self.text_projection(self.ln_final(self.transformer(x))[:, -1])
        return projected
