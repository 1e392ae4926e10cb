import json
import shutil
from dataclasses import replace

import onnx
import pytest

from crsr import Captioner, InputError
from crsr.files import checksum, digest_of
from crsr.inference.folder import ModelFolder
from tests import tiny

IMAGE = tiny.picture((30, 140, 40), 99)


@pytest.fixture
def copy(tiny_model, tmp_path):
    return shutil.copytree(tiny_model, tmp_path / "copy")


def edit(folder, change):
    document = json.loads((folder / "model.json").read_text())
    del document["digest"]
    change(document)
    document["digest"] = digest_of(document)
    (folder / "model.json").write_text(json.dumps(document))


def test_a_newer_format_says_to_upgrade(copy):
    edit(copy, lambda document: document.update(format_version=3))
    with pytest.raises(InputError, match=r"version 3 is newer.*upgrade"):
        ModelFolder.open(copy)


@pytest.mark.parametrize("name", ["model.json", "caption.safetensors", "caption.step.onnx"])
def test_a_cut_off_or_missing_file_is_named(copy, name):
    (copy / name).write_bytes((copy / name).read_bytes()[:200])
    with pytest.raises(InputError, match=f"{name}: damaged"):
        ModelFolder.open(copy)
    (copy / name).unlink()
    with pytest.raises(InputError, match=f"has no {name}"):
        ModelFolder.open(copy)


def test_a_manifest_that_still_parses_but_has_changed_is_damaged(copy):
    manifest = copy / "model.json"
    manifest.write_bytes(manifest.read_bytes().replace(b"\n", b"\r\n"))
    assert ModelFolder.open(copy).manifest.image_size == 32
    manifest.write_bytes(manifest.read_bytes().replace(b'"trees",', b""))
    with pytest.raises(InputError, match=r"model\.json: damaged"):
        ModelFolder.open(copy)


def test_a_link_out_of_the_folder_is_refused(copy, tiny_model):
    (copy / "domain.safetensors").unlink()
    (copy / "domain.safetensors").symlink_to(tiny_model / "domain.safetensors")
    with pytest.raises(InputError, match="outside the model folder"):
        ModelFolder.open(copy)


def read_a_file(graph):
    graph.initializer[0].data_location = onnx.TensorProto.EXTERNAL
    graph.initializer[0].external_data.add(key="location", value="../secret")


def use_a_custom_operator(graph):
    graph.node[0].domain = "ai.onnx.contrib"


@pytest.mark.parametrize("tamper", [read_a_file, use_a_custom_operator])
def test_a_graph_that_reaches_outside_is_refused(copy, tamper):
    model = onnx.load(copy / "caption.step.onnx")
    tamper(model.graph)
    (copy / "caption.step.onnx").write_bytes(model.SerializeToString())
    edit(
        copy,
        lambda d: d["sha256"].update({"caption.step.onnx": checksum(copy / "caption.step.onnx")}),
    )
    with pytest.raises(InputError, match=r"step\.onnx: refused"):
        Captioner.load(copy).caption(IMAGE)


def test_other_clip_weights_are_refused(copy):
    edit(copy, lambda document: document["backbone"].update(sha256="0" * 64))
    with pytest.raises(InputError, match="not the expected weights"):
        Captioner.load(copy).caption(IMAGE)


def test_a_mistyped_path_is_not_taken_for_a_hub_id(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models").mkdir()
    with pytest.raises(InputError, match="not a model folder"):
        ModelFolder.open("models/mnie")


def test_a_hub_id_opens_from_the_hubs_cache(tiny_model, tmp_path, monkeypatch):
    repository = tmp_path / "models--someone--captioner"
    shutil.copytree(tiny_model, repository / "snapshots" / ("a" * 40))
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("a" * 40)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    folder = ModelFolder.open("someone/captioner")
    assert folder.fingerprint == ModelFolder.open(tiny_model).fingerprint


def test_the_folder_names_no_path_of_the_machine_that_trained_it(tiny_model):
    for file in tiny_model.iterdir():
        assert str(tiny_model.parent).encode() not in file.read_bytes()
        assert b"site-packages" not in file.read_bytes()


def test_a_manifest_cannot_name_a_file_elsewhere(copy):
    edit(copy, lambda document: document["sha256"].update({"../secret.onnx": "0" * 64}))
    with pytest.raises(InputError, match="no part of a model"):
        ModelFolder.open(copy)


def test_clip_is_fetched_at_a_pinned_revision(monkeypatch, tmp_path):
    asked, known = [], ModelFolder.open("benchmark").manifest.backbone
    monkeypatch.delenv("CRSR_CLIP", raising=False)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(
        "huggingface_hub.hf_hub_download", lambda *_, revision, **__: asked.append(revision) or "x"
    )
    replace(known, revision=None).file("tokenizer.json")  # As a version 1 folder records it.
    assert asked == ["a6f597a30f7b82c51704746581f9a4e41421e878"]
