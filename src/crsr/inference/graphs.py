"""Turning a graph stored without weights into one that runs: check, fill and quantise."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import AttributeProto, TensorProto, helper, numpy_helper
from safetensors import safe_open

from crsr.errors import InputError, UsageError
from crsr.inference import siglip_names

Weights = Callable[[str], NDArray[Any]]

# AVX2 sums two byte products in 16 bits. Seven-bit weights cannot overflow that, so the integer
# products are exact on every processor. The float32 steps between them are not: see docs/speed.md.
WEIGHT_LIMIT = 63
LARGEST_GRAPH = 2**31  # Bytes, which is protobuf's limit.
_NESTED = {
    AttributeProto.GRAPH,
    AttributeProto.GRAPHS,
    AttributeProto.TENSORS,
    AttributeProto.SPARSE_TENSOR,
    AttributeProto.SPARSE_TENSORS,
}


def read_graph(content: bytes, path: Path) -> onnx.ModelProto:
    """Load a graph, refusing any that could read a file or run more than standard operators."""
    try:
        model: onnx.ModelProto = onnx.ModelProto.FromString(content)
    except DecodeError as error:
        raise InputError(path, "damaged: not an ONNX graph") from error
    graph = model.graph
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    tensors = [*graph.initializer, *(attribute.t for attribute in attributes)]
    if (
        model.functions
        or graph.sparse_initializer
        or any(node.domain for node in graph.node)
        or any(a.type in _NESTED or a.HasField("g") for a in attributes)
        or any(t.external_data or t.data_location == TensorProto.EXTERNAL for t in tensors)
    ):
        raise InputError(path, "refused: it refers to other files or to non-standard operators")
    return model


@contextmanager
def tuned_weights(public: Path, delta: Mapping[str, NDArray[Any]]) -> Iterator[Weights]:
    """A backbone's weights with the fine-tuning merged in, read one tensor at a time."""
    with safe_open(public, framework="numpy") as file:
        is_siglip = siglip_names.MARK in file.keys()  # noqa: SIM118  It is no dict.

        def stored(name: str) -> NDArray[Any]:
            if is_siglip:
                return np.concatenate([*map(file.get_tensor, siglip_names.stored_names(name))])
            return np.asarray(file.get_tensor(name))

        def weight(name: str) -> NDArray[Any]:
            value = stored(name).astype(np.float32, copy=False)
            if f"{name}.up" in delta:
                # In float64, so that the rounding does not depend on the BLAS library.
                up, down = (delta[f"{name}.{part}"].astype(np.float64) for part in ("up", "down"))
                value = value + (up @ down).astype(np.float32)
            elif name in delta:
                value = value + delta[name]
            return value

        yield weight


def fill(model: onnx.ModelProto, weights: Weights, *, quantise: bool = False) -> bytes:
    """Give every empty initialiser its value; with `quantise`, run linear layers in int8."""
    graph = model.graph
    empty = {tensor.name: tensor for tensor in graph.initializer if not tensor.raw_data}
    if quantise:
        for name in _quantise_linear_layers(graph, empty, weights):
            graph.initializer.remove(empty.pop(name))
        model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    if 4 * sum(math.prod(tensor.dims) for tensor in empty.values()) >= LARGEST_GRAPH:
        raise UsageError("in float32 this backbone is over ONNX's limit of 2 GB; run it in int8")
    for name, tensor in empty.items():
        dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
        if np.prod(tensor.dims):
            tensor.raw_data = weights(name).astype(dtype).tobytes()
    return bytes(model.SerializeToString())


def _quantise_linear_layers(
    graph: onnx.GraphProto, empty: Mapping[str, TensorProto], weights: Weights
) -> list[str]:
    """Rewrite each `x @ weight.T + bias` in place, and return the names of the weights replaced.

    Activations take one scale for a whole call, so these graphs take one image at a time.
    The patch embedding is no such product and stays in float32: rounding it alone moves
    CLIP's embedding more than rounding all the other layers does.
    """
    transposes = {
        node.output[0]: node
        for node in graph.node
        if node.op_type == "Transpose" and node.input[0] in empty
    }
    biases = {
        node.input[0]: node
        for node in graph.node
        if node.op_type == "Add" and node.input[1] in empty
    }
    replaced = []
    for node in list(graph.node):
        if node.op_type != "MatMul" or node.input[1] not in transposes:
            continue
        transpose = transposes[node.input[1]]
        name = transpose.input[0]
        weight = weights(name)
        scale = np.maximum(np.abs(weight).max(axis=1), 1e-12) / WEIGHT_LIMIT
        rounded = np.rint(weight / scale[:, None]).astype(np.int8)
        graph.initializer.append(numpy_helper.from_array(rounded.T, f"{name}.int8"))
        graph.initializer.append(numpy_helper.from_array(scale, f"{name}.scale"))
        node.op_type, node.domain = "DynamicQuantizeMatMul", "com.microsoft"
        node.input[1:] = [f"{name}.int8", f"{name}.scale"]
        graph.node.remove(transpose)
        if addition := biases.get(node.output[0]):  # Added in the same pass, after no zero point.
            node.input.extend(["", addition.input[1]])
            node.output[0] = addition.output[0]
            graph.node.remove(addition)
        replaced.append(name)
    return replaced
