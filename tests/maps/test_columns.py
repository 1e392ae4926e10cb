"""A model's columns and arrays, and a user's own, from `map` through to the results."""

import csv
import io
import pickle
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from crsr.columns import Column
from crsr.errors import InputError
from crsr.maps.formats.writers import FORMATS
from crsr.maps.layer import Layer
from crsr.maps.search import search, write_hits
from crsr.records import Caption
from crsr.reports.listing import Listing
from tests.fakes import COLOURS, FakeCaptioner
from tests.maps.scenes import paint, read_frame, run_map, save_frame, write_scene
from tests.web.serving import client_of, find


@dataclass(frozen=True)
class Counted(Caption):
    def to_row(self):
        colour = self.concepts[0]
        return super().to_row() | {"letters_in_name": len(colour), "checked": date(2024, 5, 17)}


class TwoMoreColumns(FakeCaptioner):
    """Another head on the same encoder."""

    columns = (
        *FakeCaptioner.columns,
        Column("letters_in_name", "integer", "The length of the colour's name"),
        Column("checked", "date", "A day"),
    )

    def __init__(self):
        super().__init__()
        self.fingerprint, self.array_notes = "more", {"rgb": {"names": list("rgb")}}

    def describe(self, picture, explain):
        record = super().describe(picture, explain)
        rgb = np.uint8(COLOURS[record.concepts[0]])
        return Counted(**vars(replace(record, arrays={"rgb": rgb})))


def best(layer, colour):
    return search(layer, colour, captioner=FakeCaptioner())[0]


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_new_column_and_array_reach_every_format_and_its_hits(tmp_path, suffix):
    path = tmp_path / f"t{suffix}"
    run_map(write_scene(tmp_path / "a.tif"), path, captioner=TwoMoreColumns())
    layer = Layer.open(path)
    write_hits(layer, [best(layer, "blue")], tmp_path / f"hits{suffix}")
    for opened in (layer, Layer.open(tmp_path / f"hits{suffix}")):
        hit = pickle.loads(pickle.dumps(best(opened, "blue")))
        assert (hit.letters_in_name, hit.checked, hit.date) == (4, date(2024, 5, 17), None)
        assert (hit.in_domain, hit.valid_fraction, hit.source) == (True, 1, "a.tif")
        assert hit.to_dict()["checked"] == "2024-05-17"
        assert opened.array_notes == {"rgb": {"names": ["r", "g", "b"]}}
        assert tuple(opened.array("rgb")[hit.row]) == COLOURS["blue"]


def test_a_new_column_reaches_the_csv_listing():
    [record] = TwoMoreColumns().caption([paint(["green"])])
    Listing(file := io.StringIO(), "csv").write(record)
    [row] = csv.DictReader(io.StringIO(file.getvalue()))
    assert set(row) >= {"image", *(column.name for column in TwoMoreColumns.columns)}
    assert (row["letters_in_name"], row["checked"]) == ("5", "2024-05-17")


def test_arrays_follow_edited_rows(tmp_path):
    run_map(write_scene(tmp_path / "a.tif"), tmp_path / "t.gpkg", captioner=TwoMoreColumns())
    save_frame(read_frame(tmp_path / "t.gpkg").iloc[[3, 0]], tmp_path / "mine.gpkg")
    expected = [list(COLOURS["yellow"]), list(COLOURS["red"])]
    assert Layer.open(tmp_path / "mine.gpkg").array("rgb").tolist() == expected


def test_an_array_is_never_made_up(tmp_path):
    a, b = tmp_path / "a.gpkg", tmp_path / "b.gpkg"
    run_map(write_scene(tmp_path / "a.tif"), a, captioner=TwoMoreColumns())
    run_map(write_scene(tmp_path / "b.tif"), b)
    save_frame(pd.concat(map(read_frame, (a, b))), tmp_path / "both.gpkg")
    both, stale = Layer.open(tmp_path / "both.gpkg"), Layer.open(a)
    assert len(both) == 10
    with pytest.raises(InputError, match="has no 'rgb' array"):
        both.array("rgb")
    (tmp_path / "both.gpkg").unlink()
    run_map(
        write_scene(tmp_path / "a.tif", ["red blue"]), a, captioner=TwoMoreColumns(), overwrite=True
    )
    with pytest.raises(InputError, match="was replaced"):
        stale.array("rgb")


@pytest.mark.parametrize("suffix", ["gpkg", "parquet", "geojson"])
def test_a_users_columns_reach_hits_files_and_the_api(tmp_path, suffix):
    run_map(write_scene(tmp_path / "a.tif"), path := tmp_path / f"t.{suffix}")
    own = {"my note": list("abcdé"), "scale": range(5), "score": [0.5, 0.5, 0.5, 0.5, np.nan]}
    save_frame(read_frame(path).assign(**own), path)
    layer, expected = Layer.open(path), {"my note": "é", "scale": 4, "score_2": None}
    assert best(layer, "purple").to_dict().items() >= expected.items()

    write_hits(layer, [best(layer, "purple")], tmp_path / "hits.gpkg")
    [row] = read_frame(tmp_path / "hits.gpkg").to_dict("records")
    assert (row["my note"], row["scale"], row["score"]) == ("é", 4, pytest.approx(1, abs=0.01))

    client = client_of(path)
    assert find(client, "purple")[0].items() >= expected.items()
    fields = client.get("/openapi.json").json()["components"]["schemas"]["Hit"]["properties"]
    assert fields["scale"]["type"] == ["integer", "null"]
    assert fields["caption"]["description"] == "One sentence"


def test_a_deleted_column_is_null(tmp_path):
    run_map(write_scene(tmp_path / "a.tif"), path := tmp_path / "t.gpkg")
    save_frame(read_frame(path)[["tile_id", "geometry"]], path)
    assert (best(path, "red").caption, best(path, "red").concepts) == (None, ())
    assert find(client_of(path), "green")[0]["row"] == 1


def test_a_layer_gives_a_geodataframe(tmp_path):
    run_map(write_scene(tmp_path / "a.tif"), tmp_path / "t.gpkg")
    frame, expected = (
        Layer.open(tmp_path / "t.gpkg").to_geodataframe(),
        read_frame(tmp_path / "t.gpkg"),
    )
    assert list(frame.columns) == list(expected.columns)
    assert frame.crs == expected.crs and frame.geometry.equals(expected.geometry)
    assert frame["caption"].tolist() == expected["caption"].tolist()
