import sys

import pytest

from crsr.cli.main import main
from crsr.inference.captioner import Captioner
from crsr.maps.layer import Layer
from tests.fakes import FakeCaptioner
from tests.maps.scenes import colours_of, read_frame, write_scene


@pytest.fixture(autouse=True)
def in_a_folder_with_a_scene(tmp_path, monkeypatch):
    monkeypatch.setattr(Captioner, "load", FakeCaptioner.load)
    monkeypatch.chdir(tmp_path)
    write_scene(tmp_path / "a.tif")


def test_the_summary_is_the_output(capsys):
    assert main(["map", "a.tif", "-o", "t.gpkg", "--tile-size", "64px", "--beams", "2"]) == 0
    assert capsys.readouterr().out == (
        "t.gpkg: 5 tiles from 1 scene, 1 out of domain; 1 empty tile skipped\n"
        "The imagery covers 2.05 ha. 20% of it is out of the model's domain.\n"
    )
    assert Layer.open("t.gpkg").metadata["settings"]["beams"] == 2


def test_a_western_box_is_not_taken_for_an_option(tmp_path):
    write_scene(tmp_path / "w.tif", crs="EPSG:4326", west=-115, north=36, pixel=1e-5)
    box = "-114.9999,35.9998,-114.9998,35.9999"
    assert main(["map", "w.tif", "-o", "t.gpkg", "--tile-size", "64px", "--aoi", box]) == 0
    assert colours_of(read_frame(tmp_path / "t.gpkg")) == ["red"]


def test_a_failed_scene_is_status_1_and_the_rest_are_mapped(capsys):
    assert main(["map", "gone.tif", "a.tif", "-o", "t.gpkg"]) == 1
    assert "gone.tif: no such file" in capsys.readouterr().err
    assert set(Layer.open("t.gpkg").tiles["source"].to_pylist()) == {"a.tif"}


@pytest.mark.parametrize(
    ("options", "message"), [(["--tile-size", "150"], "its unit"), (["--overlap", "1"], "fraction")]
)
def test_a_wrong_setting_is_status_2(capsys, options, message):
    assert main(["map", "a.tif", "-o", "t.gpkg", *options]) == 2
    assert message in capsys.readouterr().err


def test_ray_names_its_extra(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.delitem(sys.modules, "crsr.maps.cluster", raising=False)
    assert main(["map", "a.tif", "-o", "t.parquet", "--ray"]) == 2
    assert "'ray' extra" in capsys.readouterr().err
