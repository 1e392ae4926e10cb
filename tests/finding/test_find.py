import numpy as np
import pytest

from crsr import InputError, UnknownThing, UsageError, find, summarise
from tests.fakes import FakeCaptioner
from tests.finding.layers import make_layer, scene
from tests.maps.scenes import read_frame


@pytest.fixture
def layer(tmp_path):
    return make_layer(tmp_path / "t.gpkg", scene("HT.W?", "H'..."))


@pytest.mark.parametrize(
    ("words", "rows"),
    [
        ("homes", [0, 1, 5, 6]),
        ("houses and water", [6]),
        ("buildings without trees", [0, 5, 6]),
        ("trees or ponds", [1, 3, 6]),
        ("trees near water", [1]),
        ("no grass", [0, 1, 3, 5, 6]),
    ],
)
def test_combinations_pick_their_tiles(layer, words, rows):
    assert find(layer, words).rows.tolist() == rows


def test_an_absent_thing_gives_no_region_and_says_what_was_not_searched(layer):
    found = find(layer.path, "solar farm")
    assert (list(found.regions), found.area_ha) == ([], 0)
    assert str(found) == "solar panels: none was found."
    assert "1 of the 10 tiles" in found.notes[0]


def test_one_borderline_tile_in_a_scene_is_no_region_but_a_sure_one_is(tmp_path):
    rows = ["." * 12] * 6
    lone = make_layer(tmp_path / "a.gpkg", scene(*rows, "..b...", *rows))
    assert not find(lone, "boats").regions
    assert len(find(lone, "boats", threshold=0.03).regions) == 1
    sure = make_layer(tmp_path / "b.gpkg", scene(*rows, "..B...", *rows), seed=1)
    assert [region.probability > 0.8 for region in find(sure, "boats").regions] == [True]


def test_an_empty_answer_says_if_it_was_close(tmp_path):
    found = find(make_layer(tmp_path / "t.gpkg", scene("b.....", "......")), "boats")
    assert not found.regions and "probability of 0.36" in found.notes[0]


def test_a_borderline_tile_beside_sure_ones_joins_their_region(tmp_path):
    layer = make_layer(tmp_path / "t.gpkg", scene("BBb..", "BB...", "....."))
    assert find(layer, "boats").rows.tolist() == [0, 1, 2, 5, 6]


def test_a_stream_never_counts_as_whole_tiles_of_water(tmp_path):
    unseen = make_layer(tmp_path / "a.gpkg", scene("ss."))
    assert not (water := find(unseen, "water")).regions and "2 tiles" in water.notes[0]
    assert "area of the tiles" in str(find(unseen, "streams"))
    faint = find(make_layer(tmp_path / "b.gpkg", scene(",,."), seed=1), "water")
    assert faint.area_ha == pytest.approx(2 / 7, rel=0.01) and "rough" in faint.notes[0]


def test_unknown_words_name_the_nearest_tags_and_the_ways_on(layer):
    with pytest.raises(
        UnknownThing, match=r"does not know 'red boats'.*search.*--examples"
    ) as error:
        find(layer, "red boats", captioner=FakeCaptioner())
    assert error.value.nearest[0] == "boats"


@pytest.mark.parametrize(
    ("thing", "threshold", "message"),
    [
        ("boats", 0, "probability"),
        ("boats", 50, "probability"),
        ("boats", float("nan"), "probability"),
        (" ", None, "name the thing"),
        ("boats " * 100, None, "at most"),
        ("b\udcffats", None, "encoding"),
        ("池塘", None, "English"),
    ],
)
def test_a_wrong_call_is_refused(layer, thing, threshold, message):
    with pytest.raises(UsageError, match=message):
        find(layer, thing, threshold=threshold)


class Tagger(FakeCaptioner):
    """Sees water in whatever resembles one vector."""

    def __init__(self, water):
        super().__init__()
        self.water = water

    def tag_embeddings(self, vectors):
        if self.water is None:
            raise UsageError("the model fake cannot tell tags from stored vectors")
        return ["water"], (vectors @ self.water > 0.8)[:, None].astype(np.float32)


def test_a_layer_with_no_arrays_gets_whole_tiles_from_its_vectors(tmp_path):
    layer = make_layer(tmp_path / "t.gpkg", scene("WW..", "...."), arrays=())
    with pytest.raises(InputError, match=r"has no tags.*--examples"):
        find(layer, "water", captioner=Tagger(None))
    water = layer.embeddings.codes[0] * layer.embeddings.scales[0]
    found = find(layer, "water", captioner=Tagger(water))
    assert (found.rows.tolist(), found.outlined) == ([0, 1], False)
    assert "map the scenes again" in found.notes[0]


def test_a_layer_emptied_in_an_editor_has_nothing_in_it(layer):
    read_frame(layer.path)[:0].to_file(layer.path)
    found = find(layer.path, "water")
    assert (len(found.regions), found.regions.rows(), len(found.mark_next)) == (0, [], 0)
    assert not summarise(layer.path).covers
