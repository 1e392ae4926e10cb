"""A tiny random SigLIP as transformers saves one, and its embeddings by PyTorch's own layers."""

import json

import torch
from safetensors.torch import load_file, save_file
from torch.nn import functional as F

from tests import tiny

WIDTH, INNER, HEADS, LAYERS, LENGTH = 16, 27, 2, 2, 12
_TOWER = {"hidden_size": WIDTH, "intermediate_size": INNER}
_TOWER |= {"num_attention_heads": HEADS, "num_hidden_layers": LAYERS}
CONFIG = {
    "model_type": "siglip",
    "vision_config": _TOWER | {"image_size": 32, "patch_size": 7},  # It leaves a margin.
    "text_config": _TOWER | {"vocab_size": 32, "max_position_embeddings": LENGTH},
}


def write(folder):
    norm, square = (WIDTH,), (WIDTH, WIDTH)
    mlp = {"mlp.fc1": (INNER, WIDTH), "mlp.fc2": (WIDTH, INNER)}
    block = mlp | {"layer_norm1": norm, "layer_norm2": norm}
    block |= {f"self_attn.{role}_proj": square for role in ("q", "k", "v", "out")}
    layers = {
        f"{tower}_model.encoder.layers.{index}.{name}": shape
        for tower in ("vision", "text")
        for index in range(LAYERS)
        for name, shape in block.items()
    }
    head = mlp | {"layernorm": norm, "attention.out_proj": square}
    layers |= {f"vision_model.head.{name}": shape for name, shape in head.items()}
    layers |= {"vision_model.post_layernorm": norm, "text_model.final_layer_norm": norm}
    layers |= {
        "vision_model.embeddings.patch_embedding": (WIDTH, 3, 7, 7),
        "text_model.head": square,
    }
    shapes = {f"{name}.weight": shape for name, shape in layers.items()}
    shapes |= {f"{name}.bias": shape[:1] for name, shape in layers.items()}
    shapes |= {
        "vision_model.head.probe": (1, 1, WIDTH),
        "vision_model.head.attention.in_proj_weight": (3 * WIDTH, WIDTH),
        "vision_model.head.attention.in_proj_bias": (3 * WIDTH,),
        "vision_model.embeddings.position_embedding.weight": (16, WIDTH),
        "text_model.embeddings.position_embedding.weight": (LENGTH, WIDTH),
        "text_model.embeddings.token_embedding.weight": (32, WIDTH),
    }
    torch.manual_seed(0)
    folder.mkdir()
    state = {name: 0.3 * torch.randn(shape) for name, shape in shapes.items()}
    save_file(state, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(CONFIG))
    words = sorted({word for caption in tiny.SCENES for word in caption.split()})
    vocabulary = {word: index for index, word in enumerate(["<pad>", "</s>", "<unk>", *words])}
    text, end = (
        {"Sequence": {"id": "A", "type_id": 0}},
        {"SpecialToken": {"id": "</s>", "type_id": 0}},
    )
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [text, end],
            "pair": [text, end, {"Sequence": {"id": "B", "type_id": 0}}, end],
            "special_tokens": {"</s>": {"id": "</s>", "ids": [1], "tokens": ["</s>"]}},
        },
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "<unk>"},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


class _Tower:
    def __init__(self, folder, name):
        state = load_file(folder / "model.safetensors")
        self.state = {key.removeprefix(f"{name}_model."): value for key, value in state.items()}

    def pair(self, name):
        return self.state[f"{name}.weight"], self.state[f"{name}.bias"]

    def norm(self, name, x):
        return F.layer_norm(x, [WIDTH], *self.pair(name), eps=1e-6)

    def mlp(self, name, x):
        inner = F.gelu(F.linear(x, *self.pair(f"{name}.mlp.fc1")), approximate="tanh")
        return F.linear(inner, *self.pair(f"{name}.mlp.fc2"))

    def encode(self, x):
        x = x + self.state["embeddings.position_embedding.weight"]
        for name in (f"encoder.layers.{index}" for index in range(LAYERS)):
            even = self.norm(f"{name}.layer_norm1", x)
            roles = (F.linear(even, *self.pair(f"{name}.self_attn.{r}_proj")) for r in "qkv")
            heads = (rows.unflatten(-1, (HEADS, -1)).transpose(1, 2) for rows in roles)
            attended = F.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
            x = x + F.linear(attended, *self.pair(f"{name}.self_attn.out_proj"))
            x = x + self.mlp(name, self.norm(f"{name}.layer_norm2", x))
        return x


@torch.no_grad()
def embed_images(folder, pixels):
    tower, images = _Tower(folder, "vision"), (pixels / 127.5 - 1).permute(0, 3, 1, 2)
    x = F.conv2d(images, *tower.pair("embeddings.patch_embedding"), stride=7).flatten(2).mT
    x = tower.norm("post_layernorm", tower.encode(x))
    attention = torch.nn.MultiheadAttention(WIDTH, HEADS, batch_first=True)
    attention.load_state_dict(
        {k: tower.state[f"head.attention.{k}"] for k in attention.state_dict()}
    )
    pooled = attention(tower.state["head.probe"].expand(len(x), 1, -1), x, x)[0][:, 0]
    return F.normalize(pooled + tower.mlp("head", tower.norm("head.layernorm", pooled)))


def embed_text(folder, tokens):
    tower = _Tower(folder, "text")
    padded = torch.tensor([row + [1] * (LENGTH - len(row)) for row in tokens])
    x = tower.encode(tower.state["embeddings.token_embedding.weight"][padded])
    return F.normalize(F.linear(tower.norm("final_layer_norm", x)[:, -1], *tower.pair("head")))
