"""Layers that several networks share."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from crsr.config import NetworkConfig
from crsr.errors import UsageError


class Fitted(nn.Module):
    """A module whose tensors, listed as its annotations, are fitted by no optimiser of its own."""

    def __init__(self, tensors: Mapping[str, NDArray[Any]]) -> None:
        super().__init__()
        for name in type(self).__annotations__:
            self.register_buffer(name, torch.tensor(tensors[name]).float())


class KeysValues(NamedTuple):
    """Each is [B, heads, S, width / heads]."""

    keys: Tensor
    values: Tensor

    def followed_by(self, later: "KeysValues") -> "KeysValues":
        return KeysValues(*(torch.cat(pair, dim=2) for pair in zip(self, later, strict=True)))


class Attention(nn.Module):
    """Multi-head attention whose keys and values are made apart, so that they can be cached."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        if config.width % config.heads:
            raise UsageError("network.width must be a multiple of network.heads")
        self.heads = config.heads
        self.query = nn.Linear(config.width, config.width)
        self.key = nn.Linear(config.width, config.width, bias=False)
        self.value = nn.Linear(config.width, config.width)
        self.output = nn.Linear(config.width, config.width)
        self.dropout = nn.Dropout(config.dropout)

    def keys_and_values(self, source: Tensor) -> KeysValues:
        return KeysValues(self._split(self.key(source)), self._split(self.value(source)))

    def attend(
        self, x: Tensor, source: KeysValues, visible: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The output [B, T, width] and the weights [B, heads, T, S]."""
        keys, values = source
        scores = self._split(self.query(x)) @ keys.mT / math.sqrt(keys.shape[-1])
        if visible is not None:
            scores = torch.where(visible, scores, -torch.inf)
        weights = scores.softmax(-1)
        return self.dropout(self.output((weights @ values).transpose(1, 2).flatten(2))), weights

    def forward(self, x: Tensor, source: Tensor, visible: Tensor | None = None) -> Tensor:
        return self.attend(x, self.keys_and_values(source), visible)[0]

    def _split(self, x: Tensor) -> Tensor:  # [B, T, width] to [B, heads, T, width / heads]
        return torch.unflatten(x, -1, (self.heads, -1)).transpose(1, 2)


def feed_forward(config: NetworkConfig, hidden: int) -> nn.Module:
    return nn.Sequential(
        nn.LayerNorm(config.width),
        nn.Linear(config.width, hidden),
        nn.ReLU(),
        nn.Linear(hidden, config.width),
        nn.Dropout(config.dropout),
    )
