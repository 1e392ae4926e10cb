"""SigLIP's weights under open_clip's names, so that one set of blocks and updates serves both.

They are renamed as they are read, so the hub's file is never converted or copied.
"""

_RENAMED = {
    "visual.conv1.": "vision_model.embeddings.patch_embedding.",
    "visual.positional_embedding": "vision_model.embeddings.position_embedding.weight",
    "visual.ln_post.": "vision_model.post_layernorm.",
    "visual.pool.attn.": "vision_model.head.attention.",
    "visual.pool.ln.": "vision_model.head.layernorm.",
    "visual.pool.": "vision_model.head.",
    "visual.transformer.resblocks.": "vision_model.encoder.layers.",
    "transformer.resblocks.": "text_model.encoder.layers.",
    "token_embedding.": "text_model.embeddings.token_embedding.",
    "positional_embedding": "text_model.embeddings.position_embedding.weight",
    "ln_final.": "text_model.final_layer_norm.",
    "text_projection.": "text_model.head.",
}
_WITHIN_A_BLOCK = {
    ".ln_1.": ".layer_norm1.",
    ".ln_2.": ".layer_norm2.",
    ".attn.": ".self_attn.",
    ".c_fc.": ".fc1.",
    ".c_proj.": ".fc2.",
}
MARK = "vision_model.head.probe"
"""Only a SigLIP's file has this tensor."""


def stored_names(name: str) -> list[str]:
    """The tensors that, joined along their first axis, are the one that our towers call `name`."""
    ours = next((start for start in _RENAMED if name.startswith(start)), "")
    name = _RENAMED.get(ours, "") + name.removeprefix(ours)
    for part, stored in _WITHIN_A_BLOCK.items():
        name = name.replace(part, stored)
    if ".self_attn.in_proj_" in name:
        return [name.replace("in_proj_", f"{role}_proj.") for role in "qkv"]
    return [name]
