"""Exporting a PyTorch module as an ONNX graph without its weights."""

import logging
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import onnx
import onnxscript  # noqa: F401  The exporter needs it last of all: too late to find it missing.
import torch
from torch import Tensor, nn


class _Method(nn.Module):
    """The exporter traces only `forward`; this lends it any other computation of a module."""

    def __init__(self, owner: nn.Module, method: Callable[..., Any]) -> None:
        super().__init__()
        self.owner, self.method = owner, method

    def forward(self, inputs: list[Tensor]) -> Any:
        return self.method(self.owner, *inputs)


@torch.no_grad()
def exported(
    module: nn.Module,
    method: Callable[..., Any],
    inputs: Sequence[Tensor],
    dynamic_axes: Sequence[Sequence[int]] | None = None,
) -> bytes:
    """A graph as a model folder holds it. Axes that may vary need example sizes above 1."""
    graph = weightless_graph(module.cpu().eval(), method, inputs, dynamic_axes)
    return bytes(graph.SerializeToString())


def weightless_graph(
    module: nn.Module,
    method: Callable[..., Any],
    inputs: Sequence[Tensor],
    dynamic_axes: Sequence[Sequence[int]] | None = None,
) -> onnx.ModelProto:
    """Trace `method(module, *inputs)`. Its weights stay as empty, named initialisers."""
    shapes = [dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in dynamic_axes or ()]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        # The optimiser would fold weights into constants and lose their names.
        program = torch.onnx.export(
            _Method(module, method).eval(),
            (list(inputs),),
            dynamic_shapes=[shapes] if shapes else None,
            dynamo=True,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    graph, state = model.graph, {f"owner.{name}" for name in module.state_dict()}
    for tensor in graph.initializer:
        if tensor.name in state:
            tensor.ClearField("raw_data")
            tensor.name = tensor.name.removeprefix("owner.")
    for node in graph.node:
        node.input[:] = [n.removeprefix("owner.") if n in state else n for n in node.input]
    # Debugging notes hold the stack trace of every operator, with this machine's paths.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    return model
