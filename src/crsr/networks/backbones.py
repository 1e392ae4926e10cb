"""From what `tower.backbone` says to a backbone that later runs can find without PyTorch."""

import json
import logging
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from crsr.config import TowerConfig
from crsr.errors import InputError
from crsr.files import atomic_path, cache_folder, checksum, digest_of
from crsr.inference.architecture import Architecture, architecture_of, read_architecture
from crsr.inference.clip import (
    ARCHITECTURE,
    HUB_ID,
    LAYOUTS,
    LOCAL,
    PAPER_BACKBONES,
    TOKENIZER,
    WEIGHTS,
    Backbone,
    converted_folder,
)
from crsr.inference.graphs import LARGEST_GRAPH
from crsr.inference.siglip_names import stored_names
from crsr.networks.checkpoints import State, configuration_for, misfit, read_state
from crsr.networks.clip import empty_towers

log = logging.getLogger(__name__)

CHECKPOINTS = (".safetensors", ".pt", ".pth", ".bin", ".ckpt")
CLIP_VOCABULARY = 49_408


def chosen_backbone(config: TowerConfig) -> tuple[Backbone, TowerConfig]:
    """The backbone with its weights at hand, and `config` as a model may record it: with no path.

    Raises:
        InputError: crsr cannot run it. From the hub, no weights have been downloaded by then.
        UsageError: The other settings do not fit it.
    """
    name = config.backbone
    if _is_local(name):
        backbone = add_backbone(name)
        config = replace(config, backbone=backbone.repository)
    else:
        backbone = Backbone.named(name.removeprefix("hf-hub:"))
    _check_size(*empty_towers(backbone.architecture(), config), name)
    return backbone.pinned(), config


def add_backbone(source: str | os.PathLike[str]) -> Backbone:
    """Convert a local backbone into crsr's cache, where every model built on it will find it.

    Args:
        source: An open_clip checkpoint; the same followed by ":" and open_clip's name for its
            architecture; or the folder of an open_clip model or of a SigLIP.

    Returns:
        The backbone, known by its file's name and the checksum of its converted weights.

    Raises:
        InputError: It is missing, damaged, holds more than weights, or is not supported.
    """
    path, named = _split(os.fspath(source))
    if not path.exists():
        short = ", ".join(PAPER_BACKBONES)
        raise InputError(path, f"no such file or folder, and neither a hub id nor one of {short}")
    weights = _weights_in(path) if path.is_dir() else path
    beside = [file for name in (*LAYOUTS, TOKENIZER) if (file := weights.with_name(name)).is_file()]
    name = (path.resolve() if path.is_dir() else path).name
    # So that a second run reads the checkpoint only to recognise it.
    key = digest_of(named, [(file.name, checksum(file)) for file in (weights, *beside)])
    receipt = cache_folder() / "backbones" / f"{key}.txt"
    if not (receipt.is_file() and _is_intact(receipt.read_text())):
        sha256 = _convert(weights, named)
        with atomic_path(receipt) as partial:
            partial.write_text(sha256)
    return Backbone(LOCAL + name, receipt.read_text())


def _is_local(name: str) -> bool:
    if name in PAPER_BACKBONES or name.startswith("hf-hub:"):
        return False
    path, _ = _split(name)
    return path.exists() or path.suffix in CHECKPOINTS or not HUB_ID.fullmatch(name)


def _split(source: str) -> tuple[Path, str | None]:
    """A path, and the architecture that follows it, if any."""
    file, _, architecture = source.rpartition(":")
    if Path(file).suffix in CHECKPOINTS:
        return Path(file).expanduser(), architecture
    return Path(source).expanduser(), None


def _weights_in(folder: Path) -> Path:
    usual = (*LAYOUTS.values(), "open_clip_pytorch_model.bin")
    found = [folder / name for name in usual if (folder / name).is_file()][:1]
    found = found or sorted(file for file in folder.iterdir() if file.suffix in CHECKPOINTS)
    if len(found) != 1:
        names = ", ".join(file.name for file in found)
        raise InputError(folder, f"name one of its files: {names}" if found else "holds no weights")
    return found[0]


def _is_intact(sha256: str) -> bool:
    folder = converted_folder(sha256, cache_folder())
    is_whole = all((folder / name).is_file() for name in (WEIGHTS, ARCHITECTURE, TOKENIZER))
    return is_whole and checksum(folder / WEIGHTS) == sha256


def _convert(weights: Path, named: str | None) -> str:
    log.info("Converting %s; this happens once", weights.name)
    state = read_state(weights)
    configuration = _configuration(weights, state, named)
    architecture = architecture_of(configuration, str(weights))
    if architecture.is_siglip:
        state = _renamed(state, architecture)
    if cause := misfit(state, architecture):
        raise InputError(weights, f"does not fit {named or 'its configuration'}: {cause}")
    tokenizer, text = _tokenizer(weights, architecture), json.dumps(configuration, sort_keys=True)
    # The checksum must stand for the whole backbone: one set of weights fits two activations.
    identity = {"crsr": digest_of(text, checksum(tokenizer))}
    with tempfile.TemporaryDirectory(dir=cache_folder()) as staging:
        written = Path(staging, WEIGHTS)
        save_file({name: _storable(value) for name, value in state.items()}, written, identity)
        Path(staging, ARCHITECTURE).write_text(text)
        shutil.copyfile(tokenizer, Path(staging, TOKENIZER))
        sha256 = checksum(written)
        folder = converted_folder(sha256, cache_folder())
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copymode(Path(staging, TOKENIZER), written)  # safetensors makes it private.
        for name in (WEIGHTS, ARCHITECTURE, TOKENIZER):  # The last one marks the folder as whole.
            Path(staging, name).replace(folder / name)
    return sha256


def _configuration(weights: Path, state: State, named: str | None) -> dict[str, Any]:
    is_transformers = any(name.startswith("vision_model.") for name in state)
    file = weights.with_name("config.json" if is_transformers else ARCHITECTURE)
    if named or not file.is_file():
        return configuration_for(weights, state, named)
    read_architecture(file, str(weights))
    configuration: dict[str, Any] = json.loads(file.read_bytes())
    configuration.pop("_name_or_path", None)
    return configuration


def _renamed(state: State, architecture: Architecture) -> State:
    towers = empty_towers(architecture, TowerConfig(tuning="frozen", top_blocks=1))
    sources = {name: stored_names(name) for tower in towers for name in tower.state_dict()}
    return {
        name: torch.cat([state[part] for part in parts])
        for name, parts in sources.items()
        if state.keys() >= set(parts)
    }


def _storable(value: Tensor) -> Tensor:
    """NumPy, which reads these later, has no bfloat16; and safetensors refuses shared memory."""
    value = value.float() if value.dtype == torch.bfloat16 else value
    return value.clone(memory_format=torch.contiguous_format)


def _tokenizer(weights: Path, architecture: Architecture) -> Path:
    if (own := weights.with_name(TOKENIZER)).is_file():
        return own
    size = architecture.model.get("text_cfg", {}).get("vocab_size", CLIP_VOCABULARY)
    if architecture.is_siglip or size != CLIP_VOCABULARY:
        raise InputError(weights, f"it has a vocabulary of its own: put its {TOKENIZER} beside it")
    return Backbone.named("ViT-B/32").file(TOKENIZER)


def _check_size(image: nn.Module, text: nn.Module, name: str) -> None:
    # The image tower runs in int8, and the text tower in float32.
    for title, tower, size in (("image", image, 1), ("text", text, 4)):
        if size * sum(parameter.numel() for parameter in tower.parameters()) >= LARGEST_GRAPH:
            raise InputError(name, f"its {title} tower is over ONNX's limit of 2 GB")
