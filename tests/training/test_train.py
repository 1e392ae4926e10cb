import json
import shutil
import tomllib

import numpy as np
import pytest
import rasterio
import torch

from crsr import Captioner, InputError, UsageError, train
from crsr.cli.main import main
from crsr.config import Config, with_settings
from crsr.datasets.reading import read_dataset
from crsr.inference.folder import ModelFolder
from crsr.inference.heads.caption.reranking import Neighbours
from crsr.training.caption.features import feature_file
from crsr.training.encoder.retriever import tune_encoder
from crsr.training.job import Job
from tests import tiny
from tests.devices import DEVICES

SETTINGS = tomllib.loads(tiny.SETTINGS)


def run_on(captions, device="cpu", **changes):
    config = with_settings(with_settings(Config(), SETTINGS), changes)
    return Job.of([read_dataset(captions)], config, 0, torch.device(device))


def test_a_tiny_model_learns_a_tiny_dataset_through_the_command_line(tiny_model, capsys):
    captions = tiny_model.parent / "data" / "captions.csv"
    capsys.readouterr()
    assert main(["evaluate", str(captions), "--model", str(tiny_model), "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["scores"]["bleu4"] == pytest.approx(1)
    log = [
        json.loads(line) for line in (tiny_model / "training_log.jsonl").read_text().splitlines()
    ]
    assert {record["stage"] for record in log} == {"retriever", "captioner"}
    (dataset,) = ModelFolder.open(tiny_model).manifest.training["datasets"]
    assert (dataset["training_images"], dataset["validation_images"]) == (24, 6)


@pytest.mark.parametrize("device", DEVICES)
def test_adapting_teaches_new_words_and_keeps_old_ids(tiny_model, tmp_path, device):
    scenes = tiny.SCENES | {"red roofs near a café": (210, 40, 40)}
    captions = tiny.write_dataset(tmp_path / "data", scenes)
    schedule = {"schedule": SETTINGS["schedule"]}
    model = train(captions, tmp_path / "adapted", init=tiny_model, config=schedule, device=device)
    (record,) = Captioner.load(model).caption(tiny.picture((210, 40, 40), 500))
    assert record.caption == "Red roofs near a café."
    old, new = (
        ModelFolder.open(path).manifest.parts["caption"]["vocabulary"]
        for path in (tiny_model, model)
    )
    assert all(new[name][: len(old[name])] == old[name] for name in ("words", "concepts"))


@pytest.mark.parametrize("device", DEVICES)
def test_a_model_of_two_datasets_keeps_their_styles_apart(tiny_clip, tmp_path, device):
    terse = {"dense forest": (30, 140, 120), "harbor with boats": (130, 60, 200)}
    datasets = [tiny_clip / "data" / "captions.csv", tiny.write_dataset(tmp_path / "b", terse, 11)]
    model = train(datasets, tmp_path / "joint", config=SETTINGS, device=device)
    captioner = Captioner.load(model, device=device)
    for scenes in (tiny.SCENES, terse):
        for caption, colour in scenes.items():
            (record,) = captioner.caption(tiny.picture(colour, 500), explain=True)
            assert record.caption == f"{caption.capitalize()}."
            assert set(record.explanation.retrieved) <= set(" ".join(scenes).split())


def test_held_out_training_images_become_neighbours_only_after_calibration(
    tiny_clip, tmp_path, monkeypatch
):
    captions = tiny.write_dataset(tmp_path / "data")
    text = captions.read_text().replace(",val", ",train")
    captions.write_text(text + "10.png,a forest,train\n")  # The first by name, so it is held out.
    lengths, around = [], Neighbours.around
    monkeypatch.setattr(
        Neighbours, "around", lambda *a: lengths.append((found := around(*a)).length) or found
    )
    model = train(captions, tmp_path / "model", config=SETTINGS, device="cpu")
    assert ModelFolder.open(model).tensors("caption")["borrowed"].tolist() == [0] * 27 + [1] * 3
    calibrating = lengths[0]
    Captioner.load(model).caption(tmp_path / "data" / "10.png")
    assert lengths[-1] < calibrating - 0.1  # Its own short caption now has a say.


def test_an_image_never_retrieves_a_sentence_that_only_it_has(tiny_clip, tmp_path):
    captions = tiny.write_dataset(tmp_path / "data")
    captions.write_text(captions.read_text() + "20.png,a lonely windmill,train\n")
    everything = {"features": {"sentences": 9, "words": 20}, "tower": {"tuning": "frozen"}}
    job = run_on(captions, **everything)
    data, _ = feature_file(job, tune_encoder(job)[0])
    finds = (data.retrieved == data.vocabulary.concepts.index("windmill")).any(1)
    names = np.repeat([image.name for image in data.images], [i.views for i in data.images])
    assert set(names[~finds]) == {"20.png"}


def test_nothing_comes_from_the_test_split(tiny_clip, tmp_path):
    captions = tiny.write_dataset(tmp_path / "data")
    shutil.copy(tmp_path / "data/0.png", tmp_path / "data/copy.png")
    captions.write_text(captions.read_text() + "0.png,a volcano,test\ncopy.png,a volcano,train\n")
    run = run_on(captions)
    assert "volcano" not in run.vocabulary.words
    assert not any("volcano" in sentence for sentence in run.pool.sentences)
    assert {example.entry.split for example in run.corpus.train} == {"train"}


def test_the_semantic_mask_is_what_clip_sees(tiny_clip):
    captions = tiny_clip / "data" / "captions.csv"
    assert "green trees forest" in run_on(captions).pool.sentences
    assert run_on(captions, retriever={"semantic_mask": False}).pool.sentences == [*tiny.SCENES]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("vision", [None, {"image_size": 32, "layers": [1] * 4, "width": 4}])
def test_whole_tuning_changes_both_towers_and_lowers_the_loss(
    tiny_clip, tmp_path, monkeypatch, vision, device
):
    monkeypatch.setenv("CRSR_CLIP", str(tiny.write_clip(tmp_path / "clip", vision)))
    settings = {"tower": {"tuning": "whole"}, "retriever": {"epochs": 8, "learning_rate": 0.2}}
    run = run_on(tiny_clip / "data" / "captions.csv", device, **settings)
    clip, history = tune_encoder(run)
    delta = clip.delta
    assert np.abs(delta["visual.conv1.weight"]).max() > 0 < np.abs(delta["text_projection"]).max()
    assert history[-1]["contrastive_loss"] < history[0]["contrastive_loss"]
    assert np.isfinite(feature_file(run, clip)[0].scales).all()


def test_a_handoff_refuses_weights_from_other_settings(tiny_model, tmp_path):
    from crsr.training.stages import write_result

    arguments = tiny_model.parent / "data" / "captions.csv", tmp_path / "model"
    assert train(*arguments, config=SETTINGS, handoff=tmp_path, device="cpu") is None
    assert (tmp_path / "features.npz").exists()
    write_result(tmp_path / "captioner.safetensors", ({}, []), "another run")
    with pytest.raises(InputError, match="other data or settings"):
        train(*arguments, config=SETTINGS, handoff=tmp_path, device="cpu")


def test_it_replaces_neither_a_model_nor_other_files(tiny_model, tmp_path):
    with pytest.raises(UsageError, match="--overwrite"):
        train("unread.csv", tiny_model)
    (tmp_path / "thesis.txt").write_text("precious")
    with pytest.raises(UsageError, match="not a model's"):
        train("unread.csv", tmp_path, overwrite=True)


def test_the_model_being_adapted_is_never_the_output(tiny_model, capsys):
    captions, model = str(tiny_model.parent / "data" / "captions.csv"), str(tiny_model)
    assert main(["train", captions, "--init", model, "-o", model, "--overwrite"]) == 2
    assert "is the input" in capsys.readouterr().err


def test_bands_choose_what_training_sees(tiny_clip, tmp_path):
    captions = tiny.write_dataset(tmp_path / "data")
    for path in captions.parent.glob("*.png"):
        with rasterio.open(path) as source:
            rgb = source.read()
        profile = {
            "width": 32,
            "height": 32,
            "count": 5,
            "dtype": "uint8",
            "photometric": "minisblack",
        }
        with rasterio.open(path.with_suffix(".tif"), "w", **profile) as file:
            file.write(np.concatenate([255 - rgb[:2], rgb[::-1]]))
    captions.write_text(captions.read_text().replace(".png", ".tif"))
    model = train(captions, tmp_path / "model", config=SETTINGS, bands=(5, 4, 3), device="cpu")
    for caption, colour in tiny.SCENES.items():
        (record,) = Captioner.load(model).caption(tiny.picture(colour, 500))
        assert record.caption == f"{caption.capitalize()}."
