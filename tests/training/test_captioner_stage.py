import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from crsr.training.caption.cuda_graph import graphed
from crsr.training.caption.network import CaptionerStage
from crsr.training.stages import read_result
from tests.training.samples import feature_file

CPU = torch.device("cpu")


def test_a_killed_run_resumes_to_the_same_weights(tmp_path):
    whole = CaptionerStage(feature_file(), CPU)
    whole.run()

    killed = CaptionerStage(feature_file(), CPU)
    steps, losses = iter(range(11)), killed.losses
    killed.losses = lambda *batch: (next(steps), losses(*batch))[1]
    with pytest.raises(StopIteration):
        killed.run(tmp_path / "checkpoint")
    assert (tmp_path / "checkpoint").exists()
    resumed = CaptionerStage(feature_file(), CPU)
    assert [record["epoch"] for record in resumed.run(tmp_path / "checkpoint")] == [1, 2, 3, 4]
    assert_close(resumed.network.state_dict(), whole.network.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(("validation_images", "kept_epoch"), [(99, 4), (100, 2)])
def test_only_enough_validation_images_choose_the_epoch(validation_images, kept_epoch):
    data = feature_file()
    images = data.images[:9] + data.images[-1:] * validation_images
    stage, weights = CaptionerStage(replace(data, images=images), CPU), []

    def validate():
        weights.append(stage.network.mapper.queries.clone())
        return {"cider": float(len(weights) == 2)}

    stage.validate = validate
    stage.run()
    assert torch.equal(stage.network.mapper.queries, weights[kept_epoch - 1])


def test_another_seed_gives_other_weights():
    first, second = (CaptionerStage(replace(feature_file(), seed=seed), CPU) for seed in (0, 1))
    assert not torch.equal(first.network.mapper.queries, second.network.mapper.queries)


def test_the_stage_runs_from_its_file_without_the_other_dependencies(tmp_path):
    data = feature_file()
    data.save(tmp_path / "features.npz")
    absent = "open_clip onnx onnxruntime PIL rasterio huggingface_hub tokenizers platformdirs"
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({absent.split()}));"
        "from crsr.training.handoff import main; main()"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True, capture_output=True)
    _, history = read_result(tmp_path / "captioner.safetensors", data.key)
    assert history[-1]["caption_loss"] < history[0]["caption_loss"]


def test_padding_to_a_graphs_fixed_shapes_changes_no_loss(monkeypatch):
    monkeypatch.setattr(
        torch.cuda, "make_graphed_callables", lambda module, *_, **__: module.eval()
    )
    stage, plan = CaptionerStage(feature_file(), CPU), (np.array([1, 2]), np.array([0, 1]))
    stage.network.eval()
    plain = stage.losses(plan, np.random.default_rng(0))
    stage.forward = graphed(stage.network, stage.largest_inputs())
    assert_close(stage.losses(plan, np.random.default_rng(0)), plain)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_replayed_graph_gives_the_same_losses_and_gradients():
    data = feature_file()
    network = replace(data.config.network, dropout=0, feature_dropout=0)
    data, results = replace(data, config=replace(data.config, network=network)), []
    for replay in (False, True):
        stage = CaptionerStage(data, torch.device("cuda"))
        if replay:
            stage.forward = graphed(stage.network, stage.largest_inputs())
        for images in ([0, 2], [1]):
            stage.network.zero_grad()
            plan = np.array(images), np.zeros(len(images), int)
            losses = stage.losses(plan, np.random.default_rng(0))
            sum(losses.values()).backward()
        results.append((losses, [p.grad.clone() for p in stage.network.parameters()]))
    assert_close(*results, atol=0.02, rtol=0.05)
