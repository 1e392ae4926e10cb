"""CLIP's image tower, cut into a frozen trunk, whose output can be cached, and a tunable top."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crsr.config import TowerConfig
from crsr.errors import UsageError

ADAPTED = ("attn.in_proj_weight", "attn.out_proj.weight", "mlp.c_fc.weight", "mlp.c_proj.weight")


class LowRank(nn.Module):
    """The update `up @ down` to a weight matrix. It starts at zero."""

    def __init__(self, weight: Tensor, rank: int) -> None:
        super().__init__()
        rows, columns = weight.shape
        self.down = nn.Parameter(torch.randn(rank, columns) / math.sqrt(columns))
        self.up = nn.Parameter(torch.zeros(rows, rank))

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(F.linear(x, self.down), self.up)


class ImageTower(nn.Module):
    """Pixels to an embedding, for retrieval and search, and to a wider summary."""

    def __init__(self, visual: Any, preprocess: dict[str, Any], config: TowerConfig) -> None:
        super().__init__()
        self.visual, self.config = visual, config
        size = visual.image_size
        self.image_size: int = size if isinstance(size, int) else size[0]
        self.mean, self.std = tuple(preprocess["mean"]), tuple(preprocess["std"])

    def normalise(self, pixels: Tensor) -> Tensor:  # uint8 [..., 3, rows, columns]
        x = pixels.float()
        mean, std = (x.new_tensor(values)[:, None, None] * 255 for values in (self.mean, self.std))
        return (x - mean) / std

    def trunk(self, pixels: Tensor) -> Tensor:  # uint8 [B, size, size, 3]
        raise NotImplementedError

    def top(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        return self.top(self.trunk(pixels))

    def encode(self, pixels: Tensor) -> tuple[Tensor, ...]:
        """The fields of `Encoded` that follow the pixels."""
        return self.forward(pixels)


class ResNetTower(ImageTower):
    def __init__(self, visual: Any, preprocess: dict[str, Any], config: TowerConfig) -> None:
        if config.tuning == "low-rank":
            raise UsageError(f'{config.backbone} is a ResNet: set tuning to "frozen" or "whole"')
        super().__init__(visual, preprocess, config)

    def trunk(self, pixels: Tensor) -> Tensor:
        hidden: Tensor = self.visual(self.normalise(pixels.permute(0, 3, 1, 2)))
        return hidden

    def top(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        embedding = F.normalize(hidden, dim=-1)
        return embedding, embedding


class VisionTransformerTower(ImageTower):
    """Runs open_clip's own parameters, with patch merging and low-rank updates in the top."""

    def __init__(self, visual: Any, preprocess: dict[str, Any], config: TowerConfig) -> None:
        super().__init__(visual, preprocess, config)
        self.depth = len(visual.transformer.resblocks)
        if not 1 <= config.top_blocks <= self.depth:
            raise UsageError(f"top_blocks must be from 1 to {self.depth} for {config.backbone}")
        self.split = self.depth - config.top_blocks
        self.patch = visual.conv1.kernel_size[0]
        self.side = self.image_size // self.patch
        self.updates = nn.ModuleList(nn.ModuleList() for _ in range(self.depth))

    def add_low_rank_updates(self) -> dict[str, LowRank]:
        """Make the top blocks tunable. Returns each update by the name of its weight."""
        added: dict[str, LowRank] = {}
        for index in range(self.split, self.depth):
            names = [f"visual.transformer.resblocks.{index}.{name}" for name in ADAPTED]
            updates = {name: LowRank(self.get_parameter(name), self.config.rank) for name in names}
            self.updates[index] = nn.ModuleList(updates.values())
            added |= updates
        return added

    def tokens(self, pixels: Tensor) -> Tensor:
        """What the first block reads."""
        visual, x = self.visual, self._patch_embeddings(pixels)
        x = torch.cat([visual.class_embedding.to(x.dtype).expand(x.shape[0], 1, -1), x], dim=1)
        tokens: Tensor = visual.ln_pre(x + visual.positional_embedding)
        return tokens

    def trunk(self, pixels: Tensor) -> Tensor:
        hidden = self.tokens(pixels)
        for index in range(self.split):
            hidden = self.block(index, hidden)
        return hidden  # [B, 1 + patches, width]

    def top(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        x, counts = self._merged_or_whole(hidden)
        # A merged token draws as much attention as the patches that it stands for.
        bias = counts.log()[:, None]
        for index in range(self.split, self.depth - 1):
            x = self.block(index, x, bias)
        late_patches = (counts[..., 1:] @ x[:, 1:])[:, 0]
        token = self.block(self.depth - 1, x, bias, class_only=True)[:, 0]
        projected = self.visual.ln_post(token) @ self.visual.proj
        embedding = F.normalize(projected.to(token.dtype), dim=-1)  # Never in bfloat16.
        parts = torch.stack([hidden[:, 0], hidden[:, 1:].mean(1), token, late_patches], dim=1)
        return embedding, F.layer_norm(parts, parts.shape[-1:]).flatten(1)  # [B, 4 * width]

    def encode(self, pixels: Tensor) -> tuple[Tensor, ...]:
        hidden = self.trunk(pixels)
        return *self.top(hidden), hidden[:, 1:]

    def _patch_embeddings(self, pixels: Tensor) -> Tensor:
        side, patch = self.side, self.patch
        patches = pixels.reshape(-1, side, patch, side, patch, 3).permute(0, 1, 3, 5, 2, 4)
        patches = self.normalise(patches.reshape(-1, side * side, 3, 1, patch * patch))
        return F.linear(patches.flatten(2), self.visual.conv1.weight.flatten(1))

    def _merged_or_whole(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """The top's tokens, and how many patches each stands for, as [B, 1, tokens]."""
        if self.config.merge_patches:
            return self._merge(hidden)
        return hidden, torch.ones_like(hidden[:, None, :, 0])

    def _merge(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Average each patch into the most similar of a few seeds: 16 of ViT-B/32's 49."""
        patches, side = x[:, 1:], self.side
        seeds = [row * side + col for row in range(0, side, 2) for col in range(0, side, 2)]
        if self.training:  # Other seed patches give another view of a cached image for free.
            seeds = torch.randperm(side * side)[: len(seeds)].tolist()
        keys = F.normalize(self.visual.transformer.resblocks[self.split].ln_1(patches), dim=-1)
        nearest = (keys[:, seeds] @ keys.mT).argmax(dim=1, keepdim=True)  # [B, 1, patches]
        members = (nearest == torch.arange(len(seeds), device=x.device)[:, None]).to(x.dtype)
        counts = members.sum(-1).clamp(min=1e-6)  # Equal patches leave some seeds empty.
        merged = torch.cat([x[:, :1], members @ patches / counts[..., None]], dim=1)
        return merged, torch.cat([torch.ones_like(counts[:, :1]), counts], dim=1)[:, None]

    def block(
        self, index: int, x: Tensor, bias: Tensor | None = None, *, class_only: bool = False
    ) -> Tensor:
        block = self.visual.transformer.resblocks[index]
        updates: Any = self.updates[index]

        def linear(layer: int, x: Tensor) -> Tensor:
            name = ADAPTED[layer]
            weight, offset = (block.get_parameter(n) for n in (name, name[:-6] + "bias"))
            y = F.linear(x, weight, offset)
            return y + updates[layer](x) if updates else y

        heads = block.attn.num_heads
        q, k, v = linear(0, block.ln_1(x)).unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4)
        if class_only:
            q, x = q[:, :, :1], x[:, :1]
        scores = q @ k.mT / math.sqrt(q.shape[-1])
        attended = (scores if bias is None else scores + bias).softmax(-1) @ v
        x = x + linear(1, attended.transpose(1, 2).flatten(2))
        return x + linear(3, block.mlp.gelu(linear(2, block.ln_2(x))))
