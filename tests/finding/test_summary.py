from datetime import date

import pytest

from crsr.finding.summary import summarise
from tests.finding.layers import WEST, make_layer, scene


def shares(summary):
    return {cover.name: round(cover.share, 3) for cover in summary.covers if cover.share}


def test_the_paragraph_gives_covers_and_things(tmp_path):
    summary = summarise(make_layer(tmp_path / "t.gpkg", scene("WWW..", "H..H.")).path)
    assert str(summary) == (
        "The imagery covers 10.0 ha. It is about 50% grass (5.00 ha), 30% water (3.00 ha) and "
        "20% built-up land (2.00 ha). Found in it: lake and houses (2 places)."
    )


def test_overlapping_tiles_count_once(tmp_path):
    summary = summarise(make_layer(tmp_path / "t.gpkg", scene("W..", "W..", stride=50)))
    assert summary.area_ha == pytest.approx(3, rel=1e-3)
    assert shares(summary) == {"grass": 0.625, "water": 0.375}


def test_the_latest_date_that_can_be_described_has_the_ground(tmp_path):
    before = scene("....", source="old.tif", date=date(2019, 1, 1))
    after = scene("HH?", source="new.tif", date=date(2024, 1, 1), west=WEST + 50)
    summary = summarise(make_layer(tmp_path / "t.gpkg", before + after))
    assert summary.area_ha == pytest.approx(4, rel=1e-3)
    assert shares(summary) == {"grass": 0.5, "buildings": 0.5}


def test_ground_that_is_missing_or_out_of_domain_is_not_described(tmp_path):
    tiles = scene("W.?")
    tiles[0]["valid_fraction"] = tiles[2]["valid_fraction"] = 0.5
    summary = summarise(make_layer(tmp_path / "t.gpkg", tiles))
    assert shares(summary) == {"grass": 0.667, "water": 0.333}
    assert "covers 2.00 ha. 25% of it is out of the model's domain. The rest is" in str(summary)
    assert "None of it" in str(summarise(make_layer(tmp_path / "u.gpkg", scene("??"), seed=1)))


def test_a_layer_with_no_arrays_or_no_crs_gets_what_can_be_said(tmp_path):
    bare = make_layer(tmp_path / "t.gpkg", scene("W."), arrays=())
    assert str(summarise(bare)) == "The imagery covers 2.00 ha."
    unplaced = make_layer(tmp_path / "u.gpkg", scene("WW.."), crs=None, seed=1)
    assert str(summarise(unplaced)) == "It is about 50% water and 50% grass. Found in it: lake."


def test_water_that_the_tags_do_not_bear_out_is_not_counted(tmp_path):
    summary = summarise(make_layer(tmp_path / "t.gpkg", scene("Wx..")))
    assert shares(summary) == {"grass": 0.5, "water": 0.25, "other": 0.25}
