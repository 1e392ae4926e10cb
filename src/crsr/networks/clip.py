"""Loading a backbone, CLIP or SigLIP, as an image tower and a text tower."""

from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import NDArray
from open_clip import CLIP

from crsr.config import TowerConfig
from crsr.errors import UsageError
from crsr.inference.architecture import Architecture
from crsr.inference.clip import Backbone
from crsr.inference.graphs import tuned_weights
from crsr.networks.image_tower import ImageTower, ResNetTower, VisionTransformerTower
from crsr.networks.siglip import Siglip, SiglipImageTower, SiglipTextTower
from crsr.networks.text_tower import TextTower

__all__ = ["TextTower", "empty_towers", "load_clip"]


def load_clip(
    backbone: Backbone, config: TowerConfig, delta: Mapping[str, NDArray[Any]] | None = None
) -> tuple[ImageTower, TextTower]:
    """Both towers, frozen and in evaluation mode, with any fine-tuning merged in."""
    image, text = empty_towers(backbone.architecture(), config)
    with tuned_weights(backbone.weights(), delta or {}) as weight:
        for tower in (image, text):
            state = {
                name: torch.as_tensor(weight(name), dtype=value.dtype)
                for name, value in tower.state_dict().items()
            }
            tower.load_state_dict(state, assign=True)
    return image.eval().requires_grad_(False), text.eval().requires_grad_(False)


def empty_towers(architecture: Architecture, config: TowerConfig) -> tuple[ImageTower, TextTower]:
    """Towers whose weights have shapes and no values. Raises UsageError if `config` cannot fit."""
    try:
        with torch.device("meta"):
            model = (Siglip if architecture.is_siglip else CLIP)(**architecture.model)
    except (TypeError, ValueError, AssertionError) as error:
        raise UsageError(f"the backbone's configuration describes no network: {error}") from error
    if architecture.is_siglip:
        image = SiglipImageTower(model.visual, architecture.preprocess, config)
        return image, SiglipTextTower(model)
    kind = VisionTransformerTower if hasattr(model.visual, "transformer") else ResNetTower
    return kind(model.visual, architecture.preprocess, config), TextTower(model)
