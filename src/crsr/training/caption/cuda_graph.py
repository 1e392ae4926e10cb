"""Replaying the network's forward and backward passes as CUDA graphs.

The network is small, so on a GPU nearly all of a step is spent launching its kernels.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from crsr.training.loop import mixed_precision

Forward = Callable[..., tuple[Tensor, Tensor, Tensor]]


class _Forward(nn.Module):
    """Capture replaces a module's `forward`, so it is given this stand-in."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Tensor) -> Any:
        with mixed_precision(inputs[0].device):
            return tuple(self.network(*inputs))


def graphed(network: nn.Module, largest: Sequence[Tensor]) -> Forward:
    """`network.forward` in training mode, for inputs no larger than `largest`.

    A graph's shapes are fixed. Inputs are padded to them, which changes no result.
    """
    replay: Any = torch.cuda.make_graphed_callables(
        _Forward(network).train(), tuple(largest), allow_unused_input=True
    )

    def forward(*inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        for buffer, tensor in zip(largest, inputs, strict=True):
            buffer.zero_()[tuple(map(slice, tensor.shape))] = tensor
        words, queries, logits = replay(*largest)
        images, nodes, retrieved = inputs[-1].shape
        return words[:images, :retrieved], queries[:images], logits[:images, :nodes]

    return forward
