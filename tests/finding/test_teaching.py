import json

import geopandas as gpd
import numpy as np
import pytest
import shapely

from crsr import InputError, Lesson, UsageError, find
from crsr.finding.marks import marks_of
from tests.finding.layers import UTM, centre, make_layer, scene
from tests.maps.scenes import read_frame

ROWS = ["NNN.NN..NN", "H..WW..N.T", *["HH..W..T.."] * 4, "BB.BB..BBB", "..........", "?N...N...?"]
LETTERS = np.array(list("".join(ROWS)))
NEW = np.flatnonzero(LETTERS == "N").tolist()
MARKS = dict.fromkeys(NEW[:5], True) | dict.fromkeys([3, 6, 10, 13, 60], False)


@pytest.fixture
def layer(tmp_path):
    return make_layer(tmp_path / "t.gpkg", scene(*ROWS))


def write_marks(path, shapes, crs=UTM, **columns):
    frame = gpd.GeoDataFrame(columns, geometry=list(shapes), crs=UTM)
    frame.to_crs(crs).to_file(path)
    return path


def answers(path, layer):
    marks = marks_of(path, layer)
    return dict(zip(marks.rows.tolist(), marks.matches.tolist(), strict=True))


def test_ten_marks_find_the_rest_and_say_how_good_that_is(layer):
    found = find(layer, "nests", examples=MARKS)
    assert (found.name, found.rows.tolist(), found.outlined) == ("nests", NEW, False)
    assert "good" in found.quality and "10 are judged rightly" in found.quality
    assert len(found.mark_next) == 5 and MARKS.keys().isdisjoint(found.mark_next)


def test_marks_with_nothing_in_common_are_called_poor(layer):
    grass = np.flatnonzero(LETTERS == ".")
    found = find(layer, "luck", examples={row: n < 5 for n, row in enumerate(grass[:10])})
    assert "poor" in found.quality


@pytest.mark.parametrize("count", [1, 2, 5])
def test_yes_marks_alone_are_enough(layer, count):
    found = find(layer, "nests", examples=dict.fromkeys(NEW[:count], True))
    assert found.rows.tolist() == NEW
    assert "too few" in found.quality


def test_no_marks_alone_cannot_teach_a_new_thing(layer):
    with pytest.raises(UsageError, match="every mark is a no"):
        find(layer, "nests", examples={3: False, 6: False})


def test_no_marks_correct_a_tag_beyond_the_tiles_that_they_are_on(layer):
    assert set(NEW) <= set(find(layer, "grass").rows)
    found = find(layer, "grass", examples=dict.fromkeys(NEW[:4], False))
    assert found.rows.tolist() == np.flatnonzero(LETTERS == ".").tolist()
    assert found.outlined


def test_yes_marks_add_what_a_tag_missed(layer):
    found = find(layer, "boats", examples=dict.fromkeys([*NEW[:3], 60, 61], True) | {3: False})
    assert set(LETTERS[found.rows]) == {"B", "N"} and len(found.rows) == 17


def test_a_saved_lesson_works_on_another_layer_and_takes_more_marks(layer, tmp_path):
    find(layer, "nests", examples=MARKS).lesson.save(path := tmp_path / "nests.json")
    other = make_layer(tmp_path / "u.gpkg", scene("..NH", "WN.B"), seed=1)
    assert find(other, lesson=path).rows.tolist() == [2, 5]
    assert find(other, lesson=path, examples={2: False, 5: False}).rows.tolist() == []
    assert not find(make_layer(tmp_path / "v.gpkg", scene("H.WB"), seed=2), lesson=path).regions
    with pytest.raises(UsageError, match="already exists"):
        Lesson.load(path).save(path)
    foreign = make_layer(tmp_path / "w.gpkg", scene("N."), seed=3, encoder="e" * 64)
    with pytest.raises(InputError, match="another encoder"):
        find(foreign, lesson=path)


@pytest.mark.parametrize(
    "change",
    [{"format": "x"}, {"weights": [[1]]}, {"bias": "NaN"}, {"name": 3}, {"format_version": 2}],
)
def test_a_damaged_lesson_is_refused_by_name(layer, tmp_path, change):
    values = json.loads(find(layer, "nests", examples=MARKS).lesson.to_json())
    (path := tmp_path / "bad.json").write_text(json.dumps(values | change))
    with pytest.raises(InputError, match=r"bad\.json"):
        Lesson.load(path)


def test_a_layer_with_no_tags_and_no_model_can_be_taught(tmp_path):
    layer = make_layer(tmp_path / "t.gpkg", scene(*ROWS), arrays=())
    assert find(layer, "boats", examples=MARKS).rows.tolist() == NEW


def test_tiles_out_of_domain_are_searched_once_one_is_a_yes(layer):
    assert find(layer, "haze", examples={80: True}).rows.tolist() == [80, 89]


def test_marks_in_memory_go_by_row_or_by_id(layer):
    ids = layer.tiles["tile_id"].to_pylist()
    assert answers({ids[4]: True, 7: False}, layer) == {4: True, 7: False}
    for marks in ({"nothing": True}, {-1: True}, {1: "no"}, {ids[4]: True, 4: False}):
        with pytest.raises(UsageError):
            marks_of(marks, layer)


@pytest.mark.parametrize(
    ("name", "crs", "column", "values"),
    [
        ("m.gpkg", UTM, "match", [True, False]),
        ("m.geojson", "EPSG:4326", "match", ["Yes ", "no"]),
        ("m.shp", "EPSG:3857", "MATCH", [1, 0]),
        ("m.fgb", "EPSG:32634", "Match", [1.0, 0.0]),
        ("m.kml", "EPSG:4326", "match", ["y", "FALSE"]),
    ],
)
def test_marks_are_read_as_people_save_them(layer, tmp_path, name, crs, column, values):
    path = write_marks(tmp_path / name, [centre(0, 1), centre(1, 3)], crs, **{column: values})
    assert answers(path, layer) == {1: True, 13: False}


def test_without_the_column_all_are_yes_and_a_polygon_marks_what_it_mostly_covers(layer, tmp_path):
    wide = shapely.MultiPoint([centre(0, 0), centre(0, 2)]).convex_hull.buffer(60)
    path = write_marks(tmp_path / "m.gpkg", [wide, centre(4, 4).buffer(5)])
    assert answers(path, layer) == dict.fromkeys([0, 1, 2, 44], True)


def test_a_column_added_to_the_layer_itself_marks_its_judged_tiles(layer):
    frame = read_frame(layer.path)
    frame["match"] = ["yes", None, None, "no", *[None] * (len(frame) - 4)]
    frame.to_file(path := layer.path.with_name("judged.gpkg"))
    assert answers(path, layer) == {0: True, 3: False}


def test_marks_saved_in_the_layers_own_geopackage_are_told_from_its_tiles(layer):
    gpd.GeoDataFrame(geometry=[centre(0, 1)], crs=UTM).to_file(layer.path, layer="marks")
    assert answers(layer.path, layer) == {1: True}


def test_a_point_marks_one_of_several_overlapping_tiles(tmp_path):
    layer = make_layer(tmp_path / "t.gpkg", scene("....", stride=25))
    assert answers(write_marks(tmp_path / "m.gpkg", [centre(0, 0.3)]), layer) == {1: True}


def test_stray_and_contradicted_marks_are_left_out_with_a_warning(layer, tmp_path, caplog):
    points = [centre(0, 0), centre(0, 1), centre(0, 1), centre(50, 50), None]
    path = write_marks(tmp_path / "m.gpkg", points, match=[1, 1, 0, 1, 1])
    assert answers(path, layer) == {0: True}
    assert "2 of 5 marks lie on no tile" in caplog.text and "both yes and no" in caplog.text


@pytest.mark.parametrize(
    ("points", "values", "message"),
    [
        ([centre(50, 50)], ["yes"], "none of its 1 marks lies on a tile"),
        ([centre(0, 0)] * 2, ["yes", "no"], "contradict"),
        ([centre(0, 0)], ["perhaps"], "holds 'perhaps'; write yes or no"),
        ([centre(0, 0)], [""], "column is empty"),
        ([], [], "holds no marks"),
    ],
)
def test_marks_that_cannot_teach_are_refused(layer, tmp_path, points, values, message):
    with pytest.raises(InputError, match=rf"m\.gpkg: .*{message}"):
        find(layer, "it", examples=write_marks(tmp_path / "m.gpkg", points, match=values))
