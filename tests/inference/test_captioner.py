import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from PIL import Image

from crsr import Captioner, InputError, UsageError
from crsr.inference.describer import Describer
from crsr.inference.folder import ModelFolder
from crsr.inference.onnx_engine import OnnxEngine
from crsr.networks.engine import TorchEngine
from tests import tiny
from tests.devices import DEVICES

COLOURS = np.random.default_rng(0).integers(256, size=(21, 3))
PIXELS = np.stack([tiny.picture(colour, seed) for seed, colour in enumerate(COLOURS)])


@pytest.mark.parametrize("device", DEVICES)
def test_onnx_equals_pytorch_in_float32(tiny_model, device):
    folder = ModelFolder.open(tiny_model)
    onnx = OnnxEngine(folder, exact=True)
    pytorch = TorchEngine(folder, torch.device(device), exact=True)
    for a, b in zip(onnx.encode_images(PIXELS), pytorch.encode_images(PIXELS), strict=True):
        np.testing.assert_allclose(a, b, atol=2e-3)
    for tokens in ([30, 31], [30, 5, 2, 9, 31]):
        np.testing.assert_allclose(onnx.encode_text(tokens), pytorch.encode_text(tokens), atol=1e-5)
    first, second = (Describer(folder, engine, 4, True)(PIXELS) for engine in (onnx, pytorch))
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
