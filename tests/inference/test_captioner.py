import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from PIL import Image

from crsr import Captioner, InputError, UsageError
from crsr.columns import Column
from crsr.inference.encoder import OnnxEncoder
from crsr.inference.folder import ModelFolder, Part
from crsr.inference.heads import HEADS
from crsr.inference.heads.base import Head
from crsr.inference.pipeline import Pipeline
from crsr.networks.devices import device_named
from crsr.networks.encoder import TorchEncoder
from tests import tiny
from tests.devices import DEVICES

COLOURS = np.random.default_rng(0).integers(256, size=(21, 3))
PIXELS = np.stack([tiny.picture(colour, seed) for seed, colour in enumerate(COLOURS)])


@pytest.mark.parametrize("device", DEVICES)
def test_onnx_equals_pytorch_in_float32(tiny_model, device):
    folder = ModelFolder.open(tiny_model)
    onnx = OnnxEncoder(folder, exact=True)
    pytorch = TorchEncoder(folder, torch.device(device), exact=True)
    for a, b in zip(onnx.encode_images(PIXELS), pytorch.encode_images(PIXELS), strict=True):
        np.testing.assert_allclose(a, b, atol=2e-3)
    for tokens in ([30, 31], [30, 5, 2, 9, 31]):
        np.testing.assert_allclose(onnx.encode_text(tokens), pytorch.encode_text(tokens), atol=1e-5)
    first, second = (
        Captioner(Pipeline(folder, e, folder.manifest.config.decoding), 1, 8).caption(
            PIXELS, explain=True
        )
        for e in (onnx, pytorch)
    )
    for a, b in zip(first, second, strict=True):
        assert a.explanation == b.explanation
        np.testing.assert_allclose(a.explanation.attention, b.explanation.attention, atol=1e-3)


def test_batch_order_and_threads_change_nothing(tiny_model):
    alone = [Captioner.load(tiny_model, threads=1).caption(image)[0] for image in PIXELS[:3]]
    together = Captioner.load(tiny_model, threads=3).caption(PIXELS[::-1])[::-1]
    for a, b in zip(alone, together, strict=False):
        assert (a.caption, a.confidence, a.in_domain) == (b.caption, b.confidence, b.in_domain)
        assert (a.embedding == b.embedding).all()


def test_paths_images_and_arrays_give_the_same_record(tiny_model, tmp_path):
    pixels, path = tiny.picture((30, 60, 200), 77), tmp_path / "lake.png"
    Image.fromarray(pixels).save(path)
    records = Captioner.load(tiny_model).caption([path, Image.fromarray(pixels), pixels])
    assert [record.image for record in records] == [str(path), "<image 1>", "<image 2>"]
    assert {record.caption for record in records} == {"Some white boats are on a blue lake."}
    assert {record.concepts for record in records} == {("white", "boats", "blue", "lake")}


def test_the_explanation_accounts_for_every_retrieved_word(tiny_model):
    for record in Captioner.load(tiny_model).caption(PIXELS, explain=True):
        steps = record.explanation
        assert sorted(steps.kept + steps.dropped) == sorted(steps.retrieved)
        assert not set(steps.added) & set(steps.retrieved)
        assert steps.attention.shape == (len(record.caption.split()), len(steps.retrieved))


def test_a_bad_file_takes_its_own_place_in_the_stream(tiny_model, tmp_path):
    captioner, images = Captioner.load(tiny_model), [PIXELS[0], tmp_path / "gone.png", PIXELS[1]]
    assert [isinstance(r, InputError) for r in captioner.stream(images)] == [False, True, False]
    with pytest.raises(InputError, match=r"gone\.png"):
        captioner.caption(images)


def test_a_damaged_cache_and_two_first_runs_end_well(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setenv("CRSR_CACHE", str(tmp_path))

    def caption(_=None):
        return Captioner.load(tiny_model).caption(PIXELS[:2])

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(caption, range(2))
    for graph in tmp_path.glob("graphs/*.onnx"):
        graph.write_bytes(graph.read_bytes()[:-50] + bytes(50))
    assert first == second == caption()


@pytest.mark.parametrize("options", [{"device": "tpu"}, {"device": "cuda:63"}, {"beams": 0}])
def test_a_wrong_option_is_a_usage_error(tiny_model, options):
    with pytest.raises(UsageError):
        Captioner.load(tiny_model, **options)


def test_captioning_imports_no_pytorch(tiny_model):
    program = (
        "import sys, crsr; model = crsr.Captioner.load(sys.argv[1]); model.caption(sys.argv[2]);"
        "model.embed_text('lake'); sys.exit('torch' in sys.modules)"
    )
    image = tiny_model.parent / "data" / "0.png"
    assert subprocess.run([sys.executable, "-c", program, tiny_model, image]).returncode == 0


def test_embedding_images_runs_no_head(tiny_model, monkeypatch):
    expected = np.stack([r.embedding for r in Captioner.load(tiny_model).caption(PIXELS)])
    for head in HEADS:
        monkeypatch.setattr(head, "__init__", None)
    assert np.array_equal(Captioner.load(tiny_model).embed_images(PIXELS), expected)


def test_only_the_heads_asked_for_run(tiny_model):
    captioner = Captioner.load(tiny_model)
    (record,) = captioner.stream(PIXELS[0], heads=["domain"])
    assert (record.caption, record.candidates) == ("", ())
    with pytest.raises(UsageError, match="has no tags head"):
        list(captioner.stream(PIXELS[0], heads=["tags"]))


def test_candidates_are_the_beams_likeliest_first(tiny_model):
    (record,) = Captioner.load(tiny_model, beams=4, rerank=False).caption(PIXELS[0])
    captions, scores = zip(*record.candidates, strict=True)
    assert (captions[0], len(set(captions))) == (record.caption, 4)
    assert list(scores) == sorted(scores, reverse=True)
    assert np.exp(scores).sum() <= 1


def test_a_new_head_needs_only_its_class_and_a_place_in_the_list(tiny_model, tmp_path, monkeypatch):
    class BrightnessHead(Head):
        name = "brightness"
        columns = (Column("brightness", "number", "From 0 to 1"),)

        def __init__(self, folder, decoding):
            self.weights = folder.tensors(self.name)["weights"]

        def __call__(self, images, found):
            for pixels, findings in zip(images.pixels, found, strict=True):
                findings.values["brightness"] = float(pixels.mean((0, 1)) @ self.weights)

    part = Part({"weights": np.array([0.3, 0.6, 0.1]) / 255}, {})
    ModelFolder.open(tiny_model).with_parts({"brightness": part}).write(tmp_path)
    with pytest.raises(InputError, match="does not know its brightness head"):
        Captioner.load(tmp_path)
    monkeypatch.setattr("crsr.inference.pipeline.HEADS", [BrightnessHead, *HEADS])
    captioner, before = Captioner.load(tmp_path), Captioner.load(tiny_model)
    (record,) = captioner.caption(np.full((32, 32, 3), 51, np.uint8))
    assert captioner.columns[-1].name == "brightness"
    assert record.to_row()["brightness"] == pytest.approx(0.2)
    assert captioner.shares_encoder(before.encoder_fingerprint)
    assert captioner.fingerprint != before.fingerprint


def test_a_gpu_that_is_counted_but_fails_is_named_or_passed_over(monkeypatch):
    def ones(*shape, device, real=torch.ones):
        if device.type == "cuda":
            raise RuntimeError("no kernel image is available\nfor debugging, pass ...")
        return real(*shape)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", ones)
    assert device_named(None).type == "cpu"
    with pytest.raises(UsageError, match=r"cannot use cuda: no kernel image is available$"):
        device_named("cuda")


@pytest.mark.parametrize("command", ["caption", "train"])
def test_a_run_in_an_empty_home_writes_only_our_cache(tiny_model, tmp_path, command):
    data, home = tiny_model.parent / "data", tmp_path / "home"
    home.mkdir()
    arguments = {
        "caption": [data / "0.png", "--model", tiny_model],
        "train": [data / "captions.csv", "--init", tiny_model, "-o", tmp_path / "model"],
    }
    # ONNX Runtime keeps quiet by itself where `CI` is set, which would hide a leak.
    kept = {
        name: os.environ[name] for name in ("PATH", "PYTHONPATH", "CRSR_CLIP") if name in os.environ
    }
    program = [sys.executable, "-m", "crsr", command, *arguments[command]]
    subprocess.run(program, env=kept | {"HOME": str(home)}, check=True)
    written = {path.relative_to(home).parts[:2] for path in home.rglob("*") if path.is_file()}
    assert written == {(".cache", "crsr")}
