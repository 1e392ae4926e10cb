import shutil
from pathlib import Path

import pandas as pd
import pyogrio
import pytest
import rasterio
import shapely

import crsr
from crsr.errors import InputError
from crsr.maps import writing
from crsr.maps.layer import Layer
from crsr.maps.search import captioner_for, search
from tests.fakes import FakeCaptioner
from tests.maps.scenes import FORMATS, NORTH, WEST, read_frame, run_map, save_frame, write_scene

FIXTURES = Path(__file__).parents[1] / "fixtures" / "layers"
EXAMPLE = Path(crsr.__file__).parent / "examples" / "example.tif"


@pytest.fixture(params=FORMATS)
def layer_path(request, tmp_path):
    path = tmp_path / "project" / f"tiles.{request.param}"
    run_map([write_scene(tmp_path / "project" / "scenes" / "a.tif")], path)
    return path


def best(path, colour):
    return search(path, colour, captioner=FakeCaptioner())[0]


@pytest.mark.parametrize("name", ["v1.gpkg", "v1.parquet", "v1.geojson", "v1-parts.parquet"])
def test_format_version_1_opens(name):
    layer = Layer.open(FIXTURES / name)
    assert (len(layer), layer.metadata["format_version"]) == (5, 2)
    assert (layer.metadata["encoder"], layer.array_notes) == ("f" * 64, {})
    assert [column.name for column in layer.columns] == [
        *("tile_id", "caption", "confidence", "concepts", "in_domain"),
        *("source", "valid_fraction", "resolution_m"),
    ]
    hit = best(layer, "green")
    assert (hit.caption, hit.concepts) == ("a green field", ("green", "field"))
    assert hit.score == pytest.approx(1, abs=0.01)
    west = 15.000814 if name.endswith("geojson") else WEST + 64
    assert hit.bounds[0] == pytest.approx(west, abs=1e-5)


def test_a_layer_of_release_0_1_0_finds_its_encoder_and_is_searched():
    layer = Layer.open(FIXTURES / "v1-bundled.gpkg")
    captioner = captioner_for(layer)
    forest, harbour = (search(layer, words, captioner=captioner) for words in ("trees", "boats"))
    assert len(forest) == 4 and forest[-1].score > harbour[0].score
    assert "forest" in forest[0].concepts
    with rasterio.open(EXAMPLE) as scene:
        last_tile = scene.read(window=((200, 400), (200, 400)))
    [hit] = search(layer, like=last_tile, top=1, captioner=captioner)
    assert (hit.row, hit.score) == (3, pytest.approx(1, abs=0.02))


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_newer_format_is_refused(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(writing, "FORMAT_VERSION", 3)
    run_map([write_scene(tmp_path / "a.tif")], tmp_path / f"new.{suffix}")
    with pytest.raises(InputError, match=r"layer format 3.*upgrade crsr"):
        Layer.open(tmp_path / f"new.{suffix}")


def test_search_survives_edits_saved_over_the_layer(layer_path):
    frame = read_frame(layer_path)
    frame = frame[frame["caption"] != "a red field"].iloc[::-1].assign(checked="yes")
    save_frame(frame.to_crs(4326), layer_path)
    layer = Layer.open(layer_path)
    assert len(layer) == 4
    assert layer.crs.to_epsg() == 4326
    for colour in ("green", "blue", "yellow"):
        assert best(layer, colour).concepts == (colour, "field")
    assert best(layer, "red").caption != "a red field"


@pytest.mark.parametrize("suffix", FORMATS)
def test_search_survives_saving_under_another_name_and_format(layer_path, suffix):
    copy = layer_path.with_name(f"my copy é.{suffix}")
    save_frame(read_frame(layer_path).iloc[2:], copy)
    assert best(copy, "yellow").caption == "a yellow field"


def test_merged_layers_are_searched_as_one(tmp_path):
    for colour in ("red", "blue"):
        run_map([write_scene(tmp_path / "a.tif", [colour])], tmp_path / f"{colour}.gpkg")
    frames = [read_frame(tmp_path / f"{colour}.gpkg") for colour in ("red", "blue")]
    save_frame(pd.concat(frames), tmp_path / "both.gpkg")
    for colour in ("red", "blue"):
        assert best(tmp_path / "both.gpkg", colour).caption == f"a {colour} field"


def test_rows_that_the_user_drew_are_left_out(layer_path, caplog):
    frame = read_frame(layer_path)
    save_frame(pd.concat([frame[["geometry"]].iloc[:1], frame], ignore_index=True), layer_path)
    layer = Layer.open(layer_path)
    assert len(layer) == 5
    assert "1 rows have no embedding" in caplog.text
    assert (best(layer, "blue").caption, best(layer, "blue").in_domain) == ("a blue field", True)
    assert best(layer, "purple").in_domain is False


def test_a_layer_with_every_row_deleted_has_no_hits(layer_path):
    save_frame(read_frame(layer_path).iloc[:0], layer_path)
    assert search(layer_path, "red", captioner=FakeCaptioner()) == []


def test_other_layers_in_a_geopackage_are_passed_over(tmp_path):
    run_map([write_scene(tmp_path / "a.tif")], tmp_path / "tiles.gpkg")
    frame = read_frame(tmp_path / "tiles.gpkg")
    pyogrio.write_dataframe(frame[["geometry"]], tmp_path / "tiles.gpkg", layer="renamed")
    (tmp_path / "tiles.gpkg").rename(tmp_path / "renamed.gpkg")
    assert len(Layer.open(tmp_path / "renamed.gpkg")) == 5


def test_sources_are_found_after_the_folder_moves(layer_path, tmp_path):
    moved = layer_path.parent.rename(tmp_path / "elsewhere")
    layer = Layer.open(moved / layer_path.name)
    assert best(layer, "red").source == "scenes/a.tif"
    assert layer.resolve("scenes/a.tif") == str(moved / "scenes" / "a.tif")


def test_sources_that_stay_behind_are_found_too(tmp_path):
    scene = write_scene(tmp_path / "archive" / "a.tif")
    run_map([scene], tmp_path / "out" / "tiles.gpkg")
    moved = Path(shutil.move(tmp_path / "out", tmp_path / "far" / "away"))
    layer = Layer.open(moved / "tiles.gpkg")
    assert layer.resolve(best(layer, "red").source) == str(scene)
    assert str(tmp_path).encode() not in (moved / "tiles.gpkg").read_bytes()


def test_polygons_and_bounds_follow_the_rows():
    layer = Layer.open(FIXTURES / "v1.gpkg")
    assert layer.bounds[1].tolist() == [WEST + 64, NORTH - 64, WEST + 128, NORTH]
    assert layer.polygons([1])[0].equals(shapely.box(*layer.bounds[1]))


def test_missing_embeddings_are_named(layer_path):
    Path(f"{layer_path}.crsr").unlink()
    with pytest.raises(InputError, match=rf"put {layer_path.name}\.crsr"):
        Layer.open(layer_path)


@pytest.mark.parametrize("ending", ["", ".crsr"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_cut_off_file_is_named(layer_path, ending, kept):
    damaged = Path(f"{layer_path}{ending}")
    damaged.write_bytes(damaged.read_bytes()[: int(damaged.stat().st_size * kept)])
    with pytest.raises(InputError, match="cannot be read") as raised:
        Layer.open(layer_path)
    assert raised.value.source == str(damaged)


def test_a_deleted_column_is_named(layer_path):
    save_frame(read_frame(layer_path).drop(columns="tile_id"), layer_path)
    with pytest.raises(InputError, match=r"lacks columns .*: tile_id"):
        Layer.open(layer_path)


def test_a_folder_of_images_is_not_a_layer(tmp_path):
    write_scene(tmp_path / "a.tif")
    with pytest.raises(InputError, match="cannot be read as a"):
        Layer.open(tmp_path)
