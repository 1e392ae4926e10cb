"""What a backbone's small configuration file says, so that it is judged before its weights come."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crsr.errors import InputError

PLAIN_SETTINGS = {"image_size", "patch_size", "context_length", "vocab_size"}
PLAIN_SETTINGS |= {"layers", "width", "heads", "head_width", "mlp_ratio"}
PLAIN_SETTINGS |= {"embed_dim", "vision_cfg", "text_cfg", "quick_gelu"}
PLAIN_SETTINGS |= {"init_logit_scale", "init_logit_bias"}

CLIP_PREPROCESS = {
    "mean": (0.48145466, 0.4578275, 0.40821073),
    "std": (0.26862954, 0.26130258, 0.27577711),
}
SIGLIP_PREPROCESS = {"mean": (0.5, 0.5, 0.5), "std": (0.5, 0.5, 0.5)}

# transformers leaves out of config.json whatever has these values.
_SIGLIP_TOWER = {
    "hidden_size": 768,
    "intermediate_size": 3072,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "layer_norm_eps": 1e-6,
    "hidden_act": "gelu_pytorch_tanh",
}
_SIGLIP_VISION = _SIGLIP_TOWER | {"image_size": 224, "patch_size": 16}
_SIGLIP_TEXT = _SIGLIP_TOWER | {"vocab_size": 32000, "max_position_embeddings": 64}

SUPPORTED = (
    "crsr takes a CLIP in open_clip's layout, such as timm/vit_base_patch16_clip_224.openai, "
    "or a SigLIP in that of transformers, such as google/siglip-base-patch16-224"
)


@dataclass(frozen=True)
class Architecture:
    is_siglip: bool
    model: dict[str, Any]
    """The arguments of open_clip's `CLIP`; or SigLIP's "vision" and "text" settings."""
    preprocess: dict[str, Any]
    context_length: int


def read_architecture(path: Path, name: str) -> Architecture:
    """Read open_clip's or transformers' configuration of the backbone that users call `name`."""
    try:
        return architecture_of(json.loads(path.read_bytes()), name)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(path, f"not a CLIP or SigLIP configuration ({error})") from error


def architecture_of(document: dict[str, Any], name: str) -> Architecture:
    """Raises InputError for any model that crsr's towers would misread."""
    if "model_cfg" not in document:
        return _siglip(document, name)
    model = document["model_cfg"]
    # Other settings build towers that ours would misread, or fetch other people's models.
    settings = {*model, *model.get("vision_cfg", ()), *model.get("text_cfg", ())}
    if unknown := sorted(settings - PLAIN_SETTINGS):
        raise InputError(name, f"not a plain CLIP: it sets {', '.join(unknown)}. {SUPPORTED}")
    given = CLIP_PREPROCESS | document.get("preprocess_cfg", {})
    preprocess = {key: tuple(map(float, given[key])) for key in CLIP_PREPROCESS}
    return Architecture(False, model, preprocess, int(model["text_cfg"].get("context_length", 77)))


def _siglip(document: dict[str, Any], name: str) -> Architecture:
    if (kind := document.get("model_type")) != "siglip":
        what = f"a {kind} model in the layout of transformers" if kind else "not a CLIP or a SigLIP"
        raise InputError(name, f"{what}. {SUPPORTED}")
    vision = _SIGLIP_VISION | document.get("vision_config", {})
    text = _SIGLIP_TEXT | document.get("text_config", {})
    if text["vocab_size"] > _SIGLIP_TEXT["vocab_size"]:
        cause = (
            "SigLIP 2 and the multilingual SigLIP have other tokenizers, which are not supported"
        )
        raise InputError(name, f"{cause}. {SUPPORTED}")
    if other := {vision["hidden_act"], text["hidden_act"]} - {_SIGLIP_TOWER["hidden_act"]}:
        raise InputError(name, f"not a plain SigLIP: its activation is {other.pop()}")
    model = {"vision": vision, "text": text}
    return Architecture(True, model, SIGLIP_PREPROCESS, int(text["max_position_embeddings"]))
