import json
from pathlib import Path

import pytest

from crsr.cli.main import main
from crsr.inference.captioner import Captioner
from tests.fakes import FakeCaptioner
from tests.maps.scenes import colours_of, read_frame, run_map, write_photo, write_scene

LAYER = str(Path(__file__).parents[1] / "fixtures" / "layers" / "v1.gpkg")


@pytest.fixture(autouse=True)
def fake_model(monkeypatch):
    monkeypatch.setattr(Captioner, "load", FakeCaptioner.load)
    monkeypatch.setattr(Captioner, "for_encoder", FakeCaptioner.for_encoder)


def test_text_gives_the_place_and_marks_what_is_out_of_domain(capsys):
    assert main(["search", LAYER, "purple", "--top", "2"]) == 0
    first, second = capsys.readouterr().out.splitlines()
    assert first == "1.000  a purple field [out of domain]  scene.tif at 500096, 4999904"
    assert "domain" not in second


def test_an_image_finds_tiles_and_they_are_written(tmp_path, capsys):
    photo, hits = write_photo(tmp_path / "a.png", "blue"), tmp_path / "hits.geojson"
    command = ["search", LAYER, "--like", str(photo), "--top", "1", "-o", str(hits)]
    assert main([*command, "--format", "jsonl"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert (record["caption"], record["in_domain"]) == ("a blue field", True)
    assert record["bounds"] == [500128, 4999936, 500192, 5000000]
    assert colours_of(read_frame(hits)) == ["blue"]
    assert main(command) == 2
    assert main([*command, "--overwrite"]) == 0


def test_the_query_may_follow_the_options(capsys):
    assert main(["search", LAYER, "--top", "1", "green"]) == 0
    assert "a green field" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([LAYER], 2, "either words"),
        ([LAYER, "лодки в гавани"], 2, "script of 'л' is not supported"),
        ([LAYER, "red 船"], 2, "script of '船' is not supported"),
        ([LAYER, "caf\udce9"], 2, "not valid UTF-8"),
        ([LAYER, "red", "--model", "other"], 1, "made with another model"),
        ([LAYER, "--like", "gone.png"], 1, "gone.png"),
        (["gone.gpkg", "red"], 1, "gone.gpkg: no such file"),
    ],
)
def test_mistakes_are_explained(capsys, arguments, status, message):
    assert main(["search", *arguments]) == status
    assert message in capsys.readouterr().err


def test_accents_and_signs_are_ordinary_words(capsys):
    assert main(["search", LAYER, "a green café, 50 m² near Łódź", "--top", "1"]) == 0
    assert "a green field" in capsys.readouterr().out


def test_the_searched_layer_is_never_the_output(tmp_path, capsys):
    layer = str(run_map(write_scene(tmp_path / "a.tif"), tmp_path / "t.gpkg").layer)
    assert main(["search", layer, "red", "--top", "1", "-o", layer, "--overwrite"]) == 2
    assert "is the input" in capsys.readouterr().err
    assert len(read_frame(Path(layer))) == 5
