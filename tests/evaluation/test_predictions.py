import json
from pathlib import Path

import pandas as pd
import pytest

from crsr.datasets.dataset import Dataset, Entry
from crsr.errors import InputError
from crsr.evaluation.predictions import read_predictions, write_predictions


def dataset_of(test, train=(), uncaptioned=()):
    """Ids count from 0 in the order given."""
    named = [*((name, "test") for name in test), *((name, "train") for name in train)]
    entries = tuple(
        Entry(str(number), name, Path("/data/north", name), split, ("a road",))
        for number, (name, split) in enumerate(named)
    )
    bare = tuple(Entry(name, name, Path(name), "test", ()) for name in uncaptioned)
    return Dataset("set", Path("set.json"), "0" * 64, entries, uncaptioned=bare)


def read(predictions, dataset):
    return read_predictions(predictions, dataset, dataset.split("test"), "mine")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("north/a.jpg", "south/a.jpg"),
        ("north\\a.jpg", ".\\south\\a.jpg"),
        ("D:\\work\\north\\a.jpg", "/elsewhere/south/a.jpg"),
        ("../north/a.jpg", "../south/a.jpg"),
        ("North/A.JPG", "south/a.png"),
        ("north/a", "south/a"),
        (0, 1),
        ("0", "south/a.jpg"),
    ],
)
def test_namesakes_in_two_folders_are_told_apart(first, second):
    dataset = dataset_of(["north/a.jpg", "south/a.jpg"])
    assert read({second: "two", first: "one"}, dataset) == ["one", "two"]


def test_the_longest_fit_wins_and_the_true_location_beats_it():
    dataset = dataset_of(["a.jpg", "north/a.jpg"])
    assert read({"x/north/a.jpg": "deep", "x/a.jpg": "top"}, dataset) == ["top", "deep"]
    located = {"/data/north/north/a.jpg": "deep", "/data/north/a.jpg": "top"}
    assert read(located, dataset) == ["top", "deep"]


def test_a_bare_name_means_the_one_in_the_split():
    assert read({"a.jpg": "one"}, dataset_of(["test/a.jpg"], ["train/a.jpg"])) == ["one"]


def test_a_bare_name_that_fits_two_images_is_refused():
    with pytest.raises(InputError, match=r"ambiguous: a.jpg \(north/a.jpg or south/a.jpg\)"):
        read({"a.jpg": "one"}, dataset_of(["north/a.jpg", "south/a.jpg"]))


def test_a_namesake_in_another_folder_is_not_the_image():
    with pytest.raises(InputError, match=r"(?s)missing: north/a.jpg.*extra.*south/a.jpg"):
        read({"south/a.jpg": "one"}, dataset_of(["north/a.jpg"]))


def test_numbers_are_all_ids_or_all_file_names():
    dataset = dataset_of(["1.tif", "2.tif", "3.tif"], ["4.tif"])
    assert read({0: "a", 1: "b", 2: "c"}, dataset) == ["a", "b", "c"]
    assert read({1: "a", 2: "b", 3: "c"}, dataset) == ["a", "b", "c"]


def test_accents_match_however_they_are_composed():
    assert read({"cafe\u0301.jpg": "one"}, dataset_of(["caf\u00e9.jpg"])) == ["one"]


def test_everything_amiss_is_named_at_once():
    dataset = dataset_of(["a.jpg", "b.jpg"], ["c.jpg"])
    with pytest.raises(InputError) as error:
        read(dict.fromkeys(["a.jpg", "x/a.jpg", "c.jpg", "d.jpg"], "a road"), dataset)
    assert str(error.value).splitlines() == [
        "mine: expected one prediction for each of 2 images",
        "  1 missing: b.jpg",
        "  1 duplicate: a.jpg",
        "  1 extra, not in set.json: d.jpg",
        "  1 extra, from the train split (see --split): c.jpg",
    ]


def test_a_prediction_for_an_image_without_references_is_not_extra():
    dataset = dataset_of(["a.jpg"], uncaptioned=["b.jpg"])
    assert read({"a.jpg": "one", "b.jpg": "two"}, dataset) == ["one"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "coco.json",
            b'[{"image_id":1,"caption":"A lake."},{"image_id":0,"caption":"A caf\\u00e9."}]',
        ),
        ("map.json", '{"a.jpg": "A café.", "b.jpg": ["A lake."]}'.encode()),
        (
            "excel.csv",
            "Run 3\r\nFile;Caption\r\nx\\a.jpg;A café.\r\n\r\nb.jpg;A lake.".encode("cp1252"),
        ),
        ("excel.txt", "image\tprediction\na.jpg\tA café.\nb.jpg\tA lake.\n".encode("utf-16")),
    ],
)
def test_files_as_people_save_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read(tmp_path / name, dataset_of(["a.jpg", "b.jpg"])) == ["A café.", "A lake."]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"image": "a.jpg", "caption": ["one", "two"]}, "duplicate: a.jpg"),
        ({"image": "a.jpg", "output": "one"}, "no 'caption' column.*'output'.*prediction=NAME"),
    ],
)
def test_a_record_needs_exactly_one_caption(tmp_path, record, message):
    (tmp_path / "p.json").write_text(json.dumps([record]))
    with pytest.raises(InputError, match=message):
        read(tmp_path / "p.json", dataset_of(["a.jpg"]))


@pytest.mark.parametrize(
    ("header", "named"),
    [
        ("image,caption,predicted_caption", "'caption' or 'predicted_caption' could be meant"),
        ("image,caption,ours", "'caption' or 'ours' could be meant"),
        ("image,caption,prediction", "'caption' or 'prediction' could be meant"),
        ("image,reference,generated", "only 'image', 'reference', 'generated'"),
    ],
)
def test_the_truth_is_never_taken_for_the_prediction(tmp_path, header, named):
    (tmp_path / "p.csv").write_text(f"{header}\na.jpg,a road in a wood,a pond in a park")
    with pytest.raises(InputError, match=f"{named}.*--columns prediction="):
        read(tmp_path / "p.csv", dataset_of(["a.jpg"]))


@pytest.mark.parametrize(
    "text",
    [
        "image,reference,prediction\na.jpg,a road in a wood,a pond",
        "image,caption,confidence,in_domain,reason\na.jpg,a pond,0.1,False,a class map",
        "image,caption,model,log_probability\na.jpg,a pond,blip,-3.5",
    ],
)
def test_other_columns_that_cannot_be_meant_are_passed_over(tmp_path, text):
    (tmp_path / "p.csv").write_text(text)
    assert read(tmp_path / "p.csv", dataset_of(["a.jpg"])) == ["a pond"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.txt", "A road, a pond.\n\nTrees.\n"),
        ("hypotheses", "A road, a pond.\r\n\r\nTrees.\r\n\r\n"),
        ("p.json", '["A road, a pond.", "", "Trees."]'),
    ],
)
def test_one_caption_a_line_follows_the_datasets_order(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    dataset = dataset_of(["c.jpg", "a.jpg", "b.jpg"], ["d.jpg"])
    assert read(tmp_path / name, dataset) == ["A road, a pond.", "", "Trees."]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("A road.\n", "1 captions for 2 images"),
        ("b.jpg A road.\na.jpg A pond.\n", "line 1 holds more than a caption"),
        ("1\tA road.\n0\tA pond.\n", "line 1 holds more than a caption"),
    ],
)
def test_lines_that_may_be_out_of_step_are_refused(tmp_path, text, cause):
    (tmp_path / "p.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "p.txt", dataset_of(["a.jpg", "b.jpg"]))


def test_a_list_a_series_and_a_data_frame_are_predictions():
    frame = pd.DataFrame({"image": ["b.jpg", "a.jpg"], "prediction": ["two", "one"]})
    by_name = frame.set_index("image")["prediction"]
    for predictions in (["one", "two"], pd.Series(["one", "two"]), frame, by_name):
        assert read(predictions, dataset_of(["a.jpg", "b.jpg"])) == ["one", "two"]


def test_saved_predictions_are_compact_and_read_back(tmp_path, caplog):
    dataset, path = dataset_of(["north/é.jpg", "b.jpg"]), tmp_path / "p.jsonl"
    write_predictions(path, dataset.entries, ["A road.", ""])
    assert path.read_text("utf-8").splitlines()[0] == '{"image":"north/é.jpg","caption":"A road."}'
    assert read(path, dataset) == ["A road.", ""]
    assert "1 empty caption(s), scored as such: b.jpg" in caplog.text
