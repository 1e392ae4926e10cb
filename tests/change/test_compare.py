import sqlite3
from contextlib import closing
from importlib.resources import files

import numpy as np
import pytest
import rasterio.shutil
import shapely
from PIL import Image
from rasterio.vrt import WarpedVRT

from crsr.change.compare import map_change
from crsr.change.exposure import as_grey
from crsr.cli.main import main
from crsr.errors import InputError, UsageError
from crsr.imagery.scene import Scene
from crsr.maps import planning
from crsr.maps.layer import Layer
from tests.change.dates import AFTER, BEFORE, PLACE, FakeComparer, run_change, write_dates
from tests.maps.scenes import TILE, names_in, write_photo, write_scene


def changed(records):
    return [row for row, record in enumerate(records) if record["change"] >= 0.5]


def test_a_changed_tile_is_found_named_and_measured(tmp_path):
    summary, records = run_change(*write_dates(tmp_path), tmp_path / "c.gpkg")
    assert changed(records) == [0]
    first, second = records[:2]
    assert first["caption"] == "Houses were built on bare ground."
    assert (first["gained"], first["lost"]) == ("houses, buildings", "bare_ground")
    assert (first["before"], first["after"], first["kind"]) == ("bare_ground", "houses", "built")
    assert (first["before_source"], first["source"]) == ("before.tif", "after.tif")
    assert (second["caption"], second["gained"], second["kind"]) == (
        "No change was seen.",
        "",
        None,
    )
    assert summary.hectares == {"built": pytest.approx(2.25, rel=0.02)}
    assert "in 1 of 10 tiles: 2.25 ha newly built on." in str(summary)
    with closing(sqlite3.connect(summary.layer)) as database:
        assert (
            "probably changed"
            in database.execute("SELECT styleQML FROM layer_styles").fetchone()[0]
        )


def test_overlapping_tiles_count_their_ground_once(tmp_path):
    dates = write_dates(tmp_path, ["yellow yellow green green"] * 2, ["red red green green"] * 2)
    summary, _ = run_change(*dates, tmp_path / "c.gpkg", overlap=0.5)
    assert sum(summary.hectares.values()) == pytest.approx(9, rel=0.15)


def test_dates_may_differ_in_crs_resolution_and_extent(tmp_path):
    wide = PLACE | {"pixel": 300 / TILE}
    before = write_scene(tmp_path / "a.tif", ["yellow green blue green", "green " * 4], **wide)
    after = write_scene(tmp_path / "utm.tif", ["red green blue", "green " * 3], **wide)
    with rasterio.open(after) as source, WarpedVRT(source, crs="EPSG:4326") as warped:
        rasterio.shutil.copy(warped, tmp_path / "b.tif")
    summary, records = run_change(before, tmp_path / "b.tif", tmp_path / "c.gpkg", tile_size=None)
    layer = Layer.open(summary.layer)
    assert layer.crs.to_epsg() == 32633
    assert not (layer.bounds.round(3) % 600).any()
    assert layer.bounds[:, 0].max() < PLACE["west"] + 900
    assert changed(records)
    houses = shapely.box(PLACE["west"], PLACE["north"] - 300, PLACE["west"] + 300, PLACE["north"])
    assert shapely.intersects(layer.polygons(changed(records)), houses).all()


def test_a_gap_at_one_date_is_no_change(tmp_path):
    before, after = write_dates(tmp_path, ["red green red blue"] * 2, ["black green red blue"] * 2)
    _, records = run_change(before, after, tmp_path / "c.gpkg", overlap=0.5, tile_size="128px")
    assert changed(records) == []
    assert records[0]["valid_fraction"] == pytest.approx(0.5, abs=0.02)


def test_cloud_is_not_change(tmp_path):
    cloudy = ("purple green blue green green", BEFORE[1])
    summary, records = run_change(*write_dates(tmp_path, after=cloudy), tmp_path / "c.gpkg")
    assert (records[0]["change"], records[0]["caption"]) == (0, "Not compared: under cloud.")
    assert (summary.changed, summary.out_of_domain) == (0, 1)


def test_ground_that_two_earlier_scenes_cover_is_compared_once(tmp_path):
    before, after = write_dates(tmp_path)
    again = write_scene(tmp_path / "again.tif", BEFORE, **PLACE)
    summary, records = run_change([before, again], after, tmp_path / "c.gpkg")
    assert (len(records), summary.changed) == (10, 1)


def test_an_area_of_interest_limits_the_tiles(tmp_path):
    west, north = PLACE["west"], PLACE["north"]
    aoi = (west + 10, north - 100, west + 200, north - 10)
    _, records = run_change(*write_dates(tmp_path), tmp_path / "c.gpkg", aoi=aoi)
    assert (len(records), changed(records)) == (2, [0])


def test_plain_images_are_paired_by_name(tmp_path):
    for name, rows in {"a": AFTER, "b": BEFORE}.items():
        write_photo(tmp_path / "old" / f"{name}.png", *BEFORE)
        write_photo(tmp_path / "new" / f"{name}.png", *rows)
    write_photo(tmp_path / "new" / "alone.png", *AFTER)
    summary, records = run_change(tmp_path / "old", tmp_path / "new", tmp_path / "c.gpkg")
    assert [records[row]["source"] for row in changed(records)] == ["new/a.png"]
    assert "1 of 20 tiles changed: 1 newly built on." in str(summary)
    assert "alone.png" in summary.failures[0].source


def test_scenes_that_cannot_be_laid_on_each_other_are_refused(tmp_path, capsys):
    scene, output = write_scene(tmp_path / "a.tif"), tmp_path / "c.gpkg"
    beside = write_scene(tmp_path / "beside.tif", west=500_000 + 3 * TILE)
    small, large = (
        write_photo(tmp_path / "s.png", "red"),
        write_photo(tmp_path / "l.png", "red red"),
    )
    with pytest.raises(InputError, match=r"beside\.tif: it does not overlap .*a\.tif"):
        run_change(scene, beside, output)
    with pytest.raises(InputError, match=r"s\.png: it has no georeference"):
        run_change(scene, small, output)
    assert main(["change", str(small), str(large), "-o", str(output)]) == 1
    assert "128 x 64 pixels" in capsys.readouterr().err
    assert not output.exists()


def test_a_model_without_cover_is_refused(tmp_path):
    model = FakeComparer()
    model.heads = ("domain", "tags", "caption")
    with pytest.raises(UsageError, match="cannot compare dates"):
        run_change(*write_dates(tmp_path), tmp_path / "c.gpkg", captioner=model)


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_job_resumes_unless_the_earlier_scene_was_replaced(tmp_path, monkeypatch, is_replaced):
    monkeypatch.setattr(planning, "CHUNK_TILES", 2)
    dates, output = write_dates(tmp_path), tmp_path / "c.gpkg"
    with pytest.raises(KeyboardInterrupt):
        run_change(*dates, output, captioner=FakeComparer(most=16))
    if is_replaced:
        write_scene(dates[0], AFTER, **PLACE)
    _, records = run_change(*dates, output, captioner=(model := FakeComparer()))
    assert model.looked_at == (20 if is_replaced else 10)
    assert records == run_change(*dates, tmp_path / "whole.gpkg")[1]
    assert "c.gpkg.crsr-partial" not in names_in(tmp_path)


def judged_by_the_default_model(old, new, folder):
    """Four tiles, of which the later are moved, brightened and compressed."""
    Image.fromarray(old[:384, :384]).save(folder / "old.png")
    new = (new[2:386, 2:386] * 1.08).clip(0, 255).astype(np.uint8)
    Image.fromarray(new).save(folder / "new.jpg", quality=75)
    dates = folder / "old.png", folder / "new.jpg"
    summary = map_change(*dates, folder / "c.gpkg", tile_size="192px")
    assert summary.out_of_domain <= 1
    return Layer.open(summary.layer).records(range(4))


def test_the_default_model_sees_past_light_and_a_shift(tmp_path):
    pixels = np.asarray(Image.open(files("crsr") / "examples" / "example.tif").convert("RGB"))
    assert max(r["change"] for r in judged_by_the_default_model(pixels, pixels, tmp_path)) < 0.1


def test_the_default_model_finds_houses_put_on_farmland(tmp_path, real_rasters):
    def grey(name):
        with Scene.open(real_rasters / name) as scene:
            return as_grey(scene.read(scene.window, (400, 400))[0])

    old = grey("naip_farmland_rgbn8.tif")
    new = old.copy()
    new[:194, :194] = grey("vegas_houses_pan16_epsg4326.tif")[:194, :194]
    records = judged_by_the_default_model(old, new, tmp_path)
    assert (changed(records), records[0]["kind"]) == ([0], "built")
