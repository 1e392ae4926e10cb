import json
from pathlib import Path

import pytest

from crsr import Captioner, train
from crsr.files import digest_of
from crsr.inference.folder import ModelFolder
from tests import tiny

FIXTURE = Path(__file__).parents[1] / "fixtures" / "models"


@pytest.mark.parametrize(("caption", "colour"), tiny.SCENES.items())
def test_a_model_folder_of_format_version_1_opens_whole(caption, colour, tmp_path, monkeypatch):
    monkeypatch.setenv("CRSR_CLIP", str(FIXTURE / "clip"))
    monkeypatch.setenv("CRSR_CACHE", str(tmp_path))
    captioner = Captioner.load(FIXTURE / "v1")
    (record,) = captioner.caption(tiny.picture(colour, 1000), explain=True)
    assert record.caption == f"{caption.capitalize()}."
    assert record.explanation.retrieved
    assert captioner.embed_text(caption).shape == (1, *record.embedding.shape)


def test_a_model_folder_of_format_version_1_can_be_adapted(tmp_path, monkeypatch):
    monkeypatch.setenv("CRSR_CLIP", str(FIXTURE / "clip"))
    monkeypatch.setenv("CRSR_CACHE", str(tmp_path / "cache"))
    captions = tiny.write_dataset(tmp_path / "data")
    model = train(captions, tmp_path / "adapted", init=FIXTURE / "v1", device="cpu")
    for caption, colour in tiny.SCENES.items():
        (record,) = Captioner.load(model).caption(tiny.picture(colour, 1000))
        assert record.caption == f"{caption.capitalize()}."


def test_a_version_1_model_still_owns_the_layers_that_it_wrote(tmp_path):
    document = json.loads((FIXTURE / "v1" / "model.json").read_text())
    recorded = digest_of(document["sha256"], document["vocabulary"])
    ModelFolder.open(FIXTURE / "v1").write(tmp_path)
    for path in (FIXTURE / "v1", tmp_path):
        assert ModelFolder.open(path).shares_encoder(recorded)
        assert not ModelFolder.open(path).shares_encoder("f" * 32)
    assert json.loads((tmp_path / "model.json").read_text())["format_version"] == 2
