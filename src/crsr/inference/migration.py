"""Reading a model folder of format version 1 as one of today's. The folder itself is untouched.

Version 1 kept the domain judges and the caption's retrieval in one graph and one file of tensors.
"""

from collections.abc import Mapping
from pathlib import Path

import onnx
from onnx.utils import Extractor
from safetensors import SafetensorError
from safetensors.numpy import load

from crsr.errors import InputError
from crsr.files import digest_of
from crsr.inference.folder import Part
from crsr.inference.graphs import read_graph
from crsr.inference.manifest import ENCODER, Document

DOMAIN_TENSORS = ("probe", "aerial_prompts", "other_prompts", "thresholds")
RENAMED = {
    "anchors": "neighbour_vectors",
    "anchor_styles": "neighbour_styles",
    "anchor_lengths": "neighbour_lengths",
}


def from_version_1(
    document: Document, files: Mapping[str, bytes], folder: Path
) -> tuple[Document, dict[str, bytes]]:
    try:
        delta, heads, network = (
            load(files[f"{name}.safetensors"]) for name in ("clip_delta", "heads", "captioner")
        )
    except SafetensorError as error:
        raise InputError(folder, f"its tensors are damaged: {error}") from error
    heads = {RENAMED.get(name, name): tensor for name, tensor in heads.items()}
    fused = read_graph(files["heads.onnx"], folder / "heads.onnx")
    for tensor in fused.graph.initializer:
        tensor.name = RENAMED.get(tensor.name, tensor.name)
    for node in fused.graph.node:
        node.input[:] = [RENAMED.get(name, name) for name in node.input]
    *retrieval, margins = (output.name for output in fused.graph.output)

    parts = {
        ENCODER: Part(
            delta,
            {name: files[f"{name}.onnx"] for name in ("image", "text")},
            {"version_1_model": digest_of(document["sha256"], document["vocabulary"])},
        ),
        "domain": Part(
            {name: heads.pop(name) for name in DOMAIN_TENSORS}, {"judge": _giving(fused, [margins])}
        ),
        "caption": Part(
            heads | network,
            {"retrieve": _giving(fused, retrieval)}
            | {name: files[f"{name}.onnx"] for name in ("prepare", "step")},
            {name: document[name] for name in ("vocabulary", "max_words", "confidence")},
        ),
    }
    notes = {name: part.notes for name, part in parts.items()}
    migrated = {k: v for name, part in parts.items() for k, v in part.files(name).items()}
    return document | {"parts": notes}, migrated


def _giving(model: onnx.ModelProto, outputs: list[str]) -> bytes:
    inputs = [value.name for value in model.graph.input]
    return bytes(Extractor(model).extract_model(inputs, outputs).SerializeToString())
