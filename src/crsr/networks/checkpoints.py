"""Reading a bare open_clip checkpoint, which holds weights and says nothing of their network."""

import logging
import re
from pathlib import Path
from typing import Any

import numpy as np
import open_clip
import torch
from safetensors.torch import load_file
from torch import Tensor

from crsr.config import TowerConfig
from crsr.errors import InputError
from crsr.inference.architecture import Architecture, architecture_of
from crsr.networks.clip import empty_towers

log = logging.getLogger(__name__)

State = dict[str, Tensor]

# No weight tells GELU from OpenAI's QuickGELU. These are loaded as their publishers' READMEs say.
USES_QUICK_GELU = {r"RemoteCLIP-.*": False, r"RS5M_ViT-[BL]-.*": True, r"RS5M_ViT-H-.*": False}

# open_clip's training runs save their validation losses as NumPy scalars.
_NUMPY_SCALARS: list[Any] = [np.float64(0).__reduce__()[0], np.dtype, np.dtypes.Float64DType]


def read_state(path: Path) -> State:
    """A checkpoint's tensors. Nothing in the file can run code."""
    try:
        if path.suffix == ".safetensors":
            saved: object = load_file(path)
        else:
            with torch.serialization.safe_globals(_NUMPY_SCALARS):
                saved = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # A damaged pickle or zip can raise nearly anything.
        cause = "cannot be read as weights alone: it is damaged, holds code, or is no checkpoint"
        raise InputError(path, f"{cause}. Save only the model's state_dict()") from error
    if isinstance(saved, dict):
        saved = saved.get("state_dict", saved)
    if not isinstance(saved, dict):
        raise InputError(path, "not a state_dict of a model")
    # Training on several GPUs, and torch.compile, each put a prefix on every name.
    return {
        re.sub(r"^(module\.|_orig_mod\.)+", "", str(name)): value
        for name, value in saved.items()
        if isinstance(value, Tensor)
    }


def misfit(state: State, architecture: Architecture) -> str | None:
    """The first weight that the architecture needs and `state` lacks, or has in another shape."""
    towers = empty_towers(architecture, TowerConfig(tuning="frozen", top_blocks=1))
    wanted = {name: value.shape for tower in towers for name, value in tower.state_dict().items()}
    for name, shape in wanted.items():
        if name not in state:
            return f"it has no {name}"
        if state[name].shape != shape:
            return f"its {name} is {list(state[name].shape)}, not {list(shape)}"
    spare = (name for name in state if name.startswith(("visual.", "transformer.")))
    return next((f"it also has {name}" for name in spare if name not in wanted), None)


def configuration_for(path: Path, state: State, name: str | None) -> dict[str, Any]:
    """open_clip's configuration `name`, or else the only one that these weights can have."""
    if name:
        # Only a listed name: open_clip would take any other for something to fetch.
        if (listed := name.replace("/", "-")) not in open_clip.list_models():
            raise InputError(path, f"open_clip has no architecture named {name}")
        return {"model_cfg": open_clip.get_model_config(listed)}
    fitting = {name: model for name, model in _likely(state).items() if _fits(state, model)}
    for pattern, is_quick in USES_QUICK_GELU.items():
        if re.fullmatch(pattern, path.name):
            fitting = {n: m for n, m in fitting.items() if m.get("quick_gelu", False) == is_quick}
    if not fitting:
        cause = "not the weights of any plain CLIP that open_clip has a name for"
        raise InputError(path, f"{cause}. Put its open_clip_config.json beside it")
    if len(fitting) > 1:
        choices = " or ".join(f'"{path.name}:{name}"' for name in fitting)
        raise InputError(
            path,
            "its weights fit several networks, which would give different results. Name the one "
            f"that it was trained as: {choices}. OpenAI's weights are of the quickgelu kind",
        )
    ((name, model),) = fitting.items()
    log.info("Reading %s as open_clip's %s", path.name, name)
    return {"model_cfg": model}


def _likely(state: State) -> dict[str, dict[str, Any]]:
    """Those of the right widths, since building all of open_clip's models takes seconds."""
    models = {name: open_clip.get_model_config(name) for name in open_clip.list_models()}
    shape = tuple(state.get("text_projection", torch.empty(0)).shape)
    return {
        name: model
        for name, model in models.items()
        if (model.get("text_cfg", {}).get("width"), model.get("embed_dim")) == shape
    }


def _fits(state: State, model: dict[str, Any]) -> bool:
    try:
        return misfit(state, architecture_of({"model_cfg": model}, "")) is None
    except InputError:  # Not a plain CLIP.
        return False
