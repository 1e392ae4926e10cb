import csv
import json
from pathlib import Path

import pytest
from pyproj import Transformer

from crsr.cli.main import main
from crsr.maps.formats.reading import read_every_layer
from crsr.maps.formats.writers import FORMATS
from tests.finding.layers import UTM, centre, make_layer, scene


@pytest.fixture(autouse=True)
def in_a_folder_with_a_layer_and_marks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_layer(Path("t.gpkg"), scene("WW..B", "NNNN.", "....."))
    to_degrees = Transformer.from_crs(UTM, "EPSG:4326", always_xy=True).transform
    lines = ["longitude,latitude,match"]
    for row, answer in (1, "yes"), (2, "no"):
        places = (to_degrees(*centre(row, column).coords[0]) for column in range(3))
        lines += [f"{x},{y},{answer}" for x, y in places]
    Path("marks.csv").write_text("\n".join(lines))


def test_text_lists_the_regions_and_their_total(capsys):
    assert main(["find", "t.gpkg", "ponds"]) == 0
    assert capsys.readouterr().out == (
        "0.99     2.00 ha  at 500100, 4999950\nlake: 1 region, 2.00 ha in all.\n"
    )


def test_records_are_alone_on_stdout(capsys):
    assert main(["find", "t.gpkg", "--format", "jsonl", "boats"]) == 0
    out, err = capsys.readouterr()
    record = json.loads(out)
    assert list(record) == ["name", "probability", "area_ha", "bounds"]
    assert record["bounds"] == pytest.approx([500_400, 4_999_900, 500_500, 5_000_000])
    assert "area of the tiles" in err
    assert main(["find", "t.gpkg", "=nests", "--examples", "marks.csv", "--format", "csv"]) == 0
    (row,) = csv.DictReader(capsys.readouterr().out.splitlines())
    assert (row["name"], round(float(row["area_ha"]))) == ("'=nests", 4)


@pytest.mark.parametrize("format", ["text", "jsonl"])
def test_nothing_found_is_a_sentence_on_stderr(capsys, format):
    assert main(["find", "t.gpkg", "airport", "--format", format]) == 0
    assert tuple(capsys.readouterr()) == ("", "airport: none was found.\n")


@pytest.mark.parametrize("ending", FORMATS)
def test_regions_are_written_in_every_format_and_none_leaves_none(ending):
    path = Path(f"r{ending}")
    assert main(["find", "t.gpkg", "water or boats", "-o", str(path)]) == 0
    ((table, _),) = read_every_layer(path)
    assert sorted(round(float(area)) for area in table["area_ha"].to_pylist()) == [1, 2]
    assert main(["find", "t.gpkg", "airport", "-o", str(path)]) == 2
    assert main(["find", "t.gpkg", "airport", "-o", str(path), "--overwrite"]) == 0
    assert not any(len(table) for table, _ in read_every_layer(path))


def test_what_was_taught_is_judged_saved_and_used_again(capsys):
    assert main(["find", "t.gpkg", "nests", "--examples", "marks.csv", "--save", "n.json"]) == 0
    out, err = capsys.readouterr()
    assert "likely to be" in err and "mark next" in err
    assert main(["find", "t.gpkg", "--lesson", "n.json"]) == 0
    assert capsys.readouterr().out.splitlines()[-1] == out.splitlines()[-1]


def test_with_no_thing_the_layer_is_summarised(capsys):
    assert main(["find", "t.gpkg"]) == 0
    assert capsys.readouterr().out.startswith("The imagery covers 15.0 ha. It is about 87% grass")


@pytest.mark.parametrize(
    "options",
    [
        ["llamas"],
        ["boats", "-o", "t.gpkg", "--overwrite"],
        ["it", "--examples", "marks.csv", "-o", "marks.csv", "--overwrite"],
        ["it", "--examples", "marks.csv", "--save", "t.gpkg", "--overwrite"],
        ["boats", "--save", "b.json"],
        ["--format", "jsonl"],
    ],
)
def test_a_wrong_call_is_status_2_and_changes_nothing(capsys, options):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert main(["find", "t.gpkg", *options]) == 2
    assert not capsys.readouterr().out
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
