import pytest

from crsr.errors import InputError, UsageError
from crsr.maps.layer import Layer
from crsr.maps.search import search, write_hits
from tests.fakes import FakeCaptioner
from tests.maps.scenes import (
    FORMATS,
    NORTH,
    WEST,
    colours_of,
    paint,
    read_frame,
    run_map,
    write_photo,
    write_scene,
)

MODEL = FakeCaptioner()


@pytest.fixture(scope="module")
def layer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layer")
    run_map([write_scene(folder / "a.tif")], folder / "tiles.gpkg")
    return Layer.open(folder / "tiles.gpkg")


def test_hits_come_best_first_with_the_map_fields(layer):
    hits = search(layer, "somewhere blue", top=3, captioner=MODEL)
    assert len(hits) == 3
    assert hits[0].score > hits[1].score > hits[2].score
    assert hits[0].to_dict() == {
        "tile_id": layer.tiles["tile_id"][2].as_py(),
        "caption": "a blue field",
        "confidence": pytest.approx(1, abs=0.01),
        "concepts": ["blue", "field"],
        "in_domain": True,
        "source": "a.tif",
        "date": None,
        "valid_fraction": 1.0,
        "resolution_m": pytest.approx(1, abs=0.01),
        "score": pytest.approx(1, abs=0.01),
        "bounds": [WEST + 128, NORTH - 64, WEST + 192, NORTH],
    }


def test_top_may_exceed_the_layer(layer):
    assert len(search(layer, "red", top=99, captioner=MODEL)) == 5


def test_an_image_finds_its_like(layer):
    assert search(layer, like=paint(["yellow"]), captioner=MODEL)[0].caption == "a yellow field"


def test_equal_tiles_keep_their_order(tmp_path):
    photos = [write_photo(tmp_path / f"{number}.png", "red") for number in range(5)]
    run_map(photos, tmp_path / "tiles.parquet")
    hits = search(tmp_path / "tiles.parquet", "red", top=3, captioner=MODEL)
    assert [hit.source for hit in hits] == ["0.png", "1.png", "2.png"]


def test_another_model_is_refused(layer):
    with pytest.raises(InputError, match=r"made with another model.*--model"):
        search(layer, "red", captioner=FakeCaptioner("other"))


@pytest.mark.parametrize(("query", "like"), [(None, None), (" ", None), ("red", "a.png")])
def test_one_query_is_needed(layer, query, like):
    with pytest.raises(UsageError, match="either words"):
        search(layer, query, like=like, captioner=MODEL)


@pytest.mark.parametrize("suffix", FORMATS)
def test_written_hits_are_a_searchable_layer(layer, tmp_path, suffix):
    path, hits = tmp_path / f"hits.{suffix}", search(layer, "purple", top=3, captioner=MODEL)
    write_hits(layer, hits, path)
    frame = read_frame(path)
    assert frame["score"].tolist() == [hit.score for hit in hits]
    assert (colours_of(frame)[0], frame["in_domain"][0]) == ("purple", False)

    written = Layer.open(path)
    again = search(written, "purple", captioner=MODEL)
    assert [(hit.tile_id, hit.score) for hit in again] == [(h.tile_id, h.score) for h in hits]
    assert written.resolve(again[0].source) == layer.resolve("a.tif")
    with pytest.raises(UsageError, match="--overwrite"):
        write_hits(layer, hits, path)


@pytest.mark.parametrize("suffix", FORMATS)
def test_no_hits_make_an_empty_layer(layer, tmp_path, suffix):
    write_hits(layer, [], tmp_path / f"none.{suffix}")
    assert len(Layer.open(tmp_path / f"none.{suffix}")) == 0


def test_hits_in_a_mosaic_still_know_all_its_files(tmp_path):
    write_scene(tmp_path / "in" / "a.tif", ["red"])
    write_scene(tmp_path / "in" / "b.tif", ["blue"], west=WEST + 64)
    layer = Layer.open(run_map(tmp_path / "in", tmp_path / "t.gpkg").layer)
    write_hits(layer, search(layer, "red", top=1, captioner=MODEL), tmp_path / "out" / "h.gpkg")
    written = Layer.open(tmp_path / "out" / "h.gpkg")
    assert written.metadata["mosaics"] == [["../in/a.tif", "../in/b.tif"]]
