import json
import os
import shutil
import subprocess
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import open_clip
import pytest
import torch
from safetensors.torch import load_file
from torch.testing import assert_close

import crsr
from crsr.config import TowerConfig
from crsr.errors import CrsrError, InputError, UsageError
from crsr.inference import clip
from crsr.inference.clip_tokens import ClipTokenizer
from crsr.networks.backbones import add_backbone, chosen_backbone
from crsr.networks.clip import load_clip
from tests import tiny, tiny_siglip

CONFIG = TowerConfig("tiny/clip", top_blocks=1, rank=2, merge_patches=False)
PIXELS = torch.randint(256, (2, 32, 32, 3), generator=torch.Generator().manual_seed(0)).byte()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty cache, no network, and an open_clip that knows only the tiny architectures."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CRSR_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("CRSR_CLIP", raising=False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    known = {"T": tiny.ARCHITECTURE | {"quick_gelu": False}, "T-quickgelu": tiny.ARCHITECTURE}
    monkeypatch.setattr(open_clip, "list_models", lambda: list(known))
    monkeypatch.setattr(open_clip, "get_model_config", known.get)


@pytest.fixture
def state(tiny_home):
    shutil.copy(tiny_home / "clip" / "tokenizer.json", ".")
    return load_file(tiny_home / "clip" / clip.WEIGHTS)


def trained(backbone, tiny_home, **tower):
    settings = tomllib.loads(tiny.SETTINGS)
    settings["tower"] |= {"backbone": str(backbone), **tower}
    return crsr.train(tiny_home / "data" / "captions.csv", "model", config=settings, device="cpu")


@pytest.mark.parametrize(
    "saved",
    [
        lambda state: state,
        lambda state: {name: value.bfloat16() for name, value in state.items()},
        lambda state: {
            "epoch": 3,
            "loss": np.float64(0.5),
            "state_dict": {f"module.{name}": value for name, value in state.items()},
        },
    ],
    ids=["plain", "bfloat16", "training run"],
)
@pytest.mark.parametrize("architecture", ["T", "T-quickgelu"])
def test_a_checkpoint_gives_open_clips_embeddings(saved, architecture, state):
    state = {name: value.bfloat16().float() for name, value in state.items()}
    torch.save(saved(state), "own.pt")
    image, _ = load_clip(add_backbone(f"own.pt:{architecture}"), CONFIG)
    stock = open_clip.CLIP(**open_clip.get_model_config(architecture)).eval()
    stock.load_state_dict(state)
    mean, std = map(torch.tensor, (open_clip.OPENAI_DATASET_MEAN, open_clip.OPENAI_DATASET_STD))
    expected = stock.encode_image(((PIXELS / 255 - mean) / std).permute(0, 3, 1, 2), True)
    assert_close(image(PIXELS)[0], expected.detach())


def test_the_activation_is_never_guessed(state):
    for name in ("own.pt", "RemoteCLIP-ViT-B-32.pt", "RS5M_ViT-B-32.pt"):
        torch.save(state, name)
    with pytest.raises(InputError, match=r'"own\.pt:T" or "own\.pt:T-quickgelu"'):
        add_backbone("own.pt")
    plain, quick = (add_backbone(f"own.pt:{name}").sha256 for name in ("T", "T-quickgelu"))
    assert plain != quick  # Or they would share cached features.
    assert add_backbone("RemoteCLIP-ViT-B-32.pt").sha256 == plain
    assert add_backbone("RS5M_ViT-B-32.pt").sha256 == quick


def test_it_is_converted_once_and_again_if_damaged(tiny_home, monkeypatch):
    backbone = add_backbone(tiny_home / "clip")
    backbone.weights().write_bytes(b"")
    assert add_backbone(tiny_home / "clip") == backbone
    monkeypatch.delattr("crsr.networks.backbones._convert")
    assert add_backbone(tiny_home / "clip").weights().stat().st_size


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_what_is_not_weights_is_refused(state):
    torch.save({"state_dict": state, "extra": MakesAFolder()}, "code.pt")
    torch.save(state, "whole.pt")
    torch.save({k: v for k, v in state.items() if k != "visual.proj"}, "part.pt")
    torch.save([1, 2], "list.pt")
    Path("cut.pt").write_bytes(Path("whole.pt").read_bytes()[:5000])
    Path("empty.pt").touch()
    Path("page.pt").write_text("<html>Sign in</html>")
    Path("page.safetensors").write_text("version 1")
    for name, cause in {
        **dict.fromkeys(["code.pt", "cut.pt", "empty.pt", "page.pt"], "weights alone"),
        "page.safetensors": "weights alone",
        "list.pt": "not a state_dict",
        "part.pt": "not the weights of any plain CLIP",
        "part.pt:T": "it has no visual.proj",
        "whole.pt:ViT-Z": "no architecture named ViT-Z",
        "models/absent.pt": "no such file",
        "ViT-B-32": "ViT-B/32",
        ".": "name one of its files",
    }.items():
        with pytest.raises(InputError, match=cause):
            chosen_backbone(replace(CONFIG, backbone=name))
    assert not Path("ran").exists()


def test_a_model_on_a_local_backbone_travels(tiny_home, tmp_path, monkeypatch):
    source = shutil.copytree(tiny_home / "clip", tmp_path / "private" / "my-clip")
    model, image = trained(source, tiny_home), tiny_home / "data" / "0.png"
    assert not [file for file in model.iterdir() if b"private" in file.read_bytes()]
    (record,) = crsr.Captioner.load(model).caption(image)

    monkeypatch.setenv("CRSR_CACHE", str(tmp_path / "elsewhere"))
    with pytest.raises(CrsrError, match=r"built on my-clip, which is not on the hub") as error:
        crsr.Captioner.load(model).caption(image)
    (kept,) = Path("cache").glob("backbones/*/")
    assert str(kept.relative_to("cache")) in str(error.value)

    shutil.copytree(kept, Path("elsewhere", "backbones", kept.name))
    shutil.rmtree(source)
    program = (
        "import sys, crsr; sys.modules['torch'] = None; model = crsr.Captioner.load('model');"
        "model.embed_text('trees'); print(model.caption(sys.argv[1])[0].caption)"
    )
    written = subprocess.check_output([sys.executable, "-c", program, image], text=True)
    assert written.strip() == record.caption


@pytest.mark.parametrize(
    ("files", "tower", "cause"),
    [
        ({"config.json": {"model_type": "clip"}}, {}, "a clip model in the layout of transformers"),
        ({"config.json": {"model_type": "siglip", "text_config": {"vocab_size": 256000}}}, {}, "2"),
        ({clip.ARCHITECTURE: {"model_cfg": tiny.ARCHITECTURE | {"custom_text": True}}}, {}, "sets"),
        (
            {clip.ARCHITECTURE: {"model_cfg": tiny.ARCHITECTURE | {"embed_dim": "16"}}},
            {},
            "no network",
        ),
        ({"config.json": tiny_siglip.CONFIG}, {"top_blocks": 9}, "top_blocks"),
        ({"config.json": tiny_siglip.CONFIG}, {}, "no tokenizer.json"),
        (
            {"config.json": {"model_type": "siglip", "text_config": {"num_hidden_layers": 80}}},
            {},
            "2 GB",
        ),
    ],
)
def test_what_cannot_run_is_refused_before_its_weights_come(files, tower, cause, monkeypatch):
    asked = []

    def hub_file(repository, name, revision=None):
        asked.append(name)
        if name not in files:
            raise CrsrError(f"no {name}")
        Path(name).write_text(json.dumps(files[name]))
        return Path(name)

    monkeypatch.setattr(clip, "hub_file", hub_file)
    with pytest.raises((CrsrError, UsageError), match=cause):
        chosen_backbone(replace(CONFIG, backbone="some/model", **tower))
    assert not [name for name in asked if name.endswith(".safetensors")]


@pytest.mark.parametrize("source", ["as on the hub", "converted"])
def test_siglips_towers_equal_the_reference(source, monkeypatch):
    folder = tiny_siglip.write(Path("siglip"))
    if source == "converted":
        backbone = add_backbone(folder)
    else:
        monkeypatch.setenv("CRSR_CLIP", str(folder))
        backbone = clip.Backbone("tiny/siglip")
    image, text = load_clip(backbone, CONFIG)
    tokens = ClipTokenizer(backbone)(["green trees", "a blue lake " * 9])
    assert [len(row) for row in tokens] == [3, 12]
    assert_close(image(PIXELS)[0], tiny_siglip.embed_images(folder, PIXELS))
    assert_close(text.embed(tokens), tiny_siglip.embed_text(folder, tokens))


def test_a_model_trains_on_siglip_and_runs_on_onnx(tiny_home):
    model = trained(tiny_siglip.write(Path("siglip")), tiny_home)
    captioner = crsr.Captioner.load(model, exact=True)
    records = captioner.caption(tiny_home / "data" / f"{number}.png" for number in range(3))
    assert [record.caption.lower().rstrip(".") for record in records] == list(tiny.SCENES)
    tokens = ClipTokenizer(captioner.pipeline.folder.manifest.backbone)(["green trees"])
    expected = tiny_siglip.embed_text(Path("siglip"), tokens).numpy()
    np.testing.assert_allclose(captioner.embed_text("green trees"), expected, atol=1e-5)
