import json
import logging
import sqlite3
import subprocess
import sys
from contextlib import closing

import pyarrow.parquet as pq
import pyogrio
import pytest
import rasterio
import shapely
from pyproj import Transformer

from crsr.errors import CrsrError, UsageError
from crsr.maps import jobs, planning
from crsr.maps.layer import Layer
from crsr.maps.mapping import map_scenes
from crsr.maps.schema import tile_columns
from tests.fakes import FakeCaptioner
from tests.imagery import range_server
from tests.maps.scenes import (
    FORMATS,
    NORTH,
    WEST,
    colours_of,
    names_in,
    read_frame,
    run_map,
    write_photo,
    write_scene,
)


@pytest.mark.parametrize("suffix", FORMATS)
def test_each_tile_lands_in_its_place(tmp_path, suffix):
    output = tmp_path / "new folder! é#1=2" / f"tiles.{suffix}"
    summary = run_map(write_scene(tmp_path / "a.tif"), output)
    assert (summary.scenes, summary.tiles, summary.skipped, summary.out_of_domain) == (1, 5, 1, 1)
    assert summary.concepts.most_common(1) == [("field", 4)]
    assert names_in(output.parent) == [output.name, f"{output.name}.crsr"]
    assert len(Layer.open(output)) == 5

    frame = read_frame(output.rename(tmp_path / output.name))
    assert list(frame.columns) == [
        *(c.name for c in tile_columns(FakeCaptioner.columns)),
        "geometry",
    ]
    assert frame.crs.to_epsg() == (4326 if suffix == "geojson" else 32633)
    assert colours_of(frame) == ["red", "green", "blue", "yellow", "purple"]
    assert frame["in_domain"].tolist() == [True, True, True, True, False]
    assert frame["tile_id"].is_unique
    purple = frame.to_crs(32633).geometry[4].bounds
    assert purple == pytest.approx((WEST + 64, NORTH - 128, WEST + 128, NORTH - 64), abs=1e-3)


def test_each_format_records_the_version_the_model_and_the_settings(tmp_path):
    for suffix in FORMATS:
        run_map(write_scene(tmp_path / "a.tif"), tmp_path / f"t.{suffix}", overlap=0.5)
    for record in (
        json.loads(pyogrio.read_info(tmp_path / "t.gpkg", "t")["layer_metadata"]["crsr"]),
        json.loads(pq.read_schema(tmp_path / "t.parquet").metadata[b"crsr"]),
        json.loads((tmp_path / "t.geojson").read_text())["crsr"],
    ):
        assert record["format_version"] == 2
        assert record["model"] == {"name": "fake", "fingerprint": "f" * 64}
        assert (record["settings"]["tile_size"], record["settings"]["overlap"]) == ("64px", 0.5)


def test_geojson_follows_rfc_7946(tmp_path):
    x, y = Transformer.from_crs(4326, 32760, always_xy=True).transform(180, -17)
    scene = write_scene(tmp_path / "fiji.tif", crs="EPSG:32760", west=x - 96, north=y)
    run_map(scene, tmp_path / "t.geojson")
    collection = json.loads((tmp_path / "t.geojson").read_text())
    assert "crs" not in collection
    shapes = [shapely.geometry.shape(feature["geometry"]) for feature in collection["features"]]
    assert shapely.get_num_geometries(shapes).tolist() == [1, 2, 1, 1, 2]
    for part in shapely.get_parts(shapes):
        assert part.exterior.is_ccw
        assert all(179.99 < abs(lon) <= 180 for lon in part.exterior.xy[0])


@pytest.mark.parametrize("suffix", FORMATS)
def test_mixed_systems_become_longitude_and_latitude(tmp_path, suffix):
    x, y = Transformer.from_crs(4326, 32760, always_xy=True).transform(180, -17)
    write_scene(tmp_path / "in" / "a.tif", ["red"])
    write_scene(tmp_path / "in" / "b.tif", ["green"], crs="EPSG:32760", west=x - 32, north=y)
    write_scene(tmp_path / "in" / "c.tif", ["blue"], crs="EPSG:4326", west=-3, north=40, pixel=1e-5)
    run_map(tmp_path / "in", tmp_path / f"t.{suffix}")
    frame = read_frame(tmp_path / f"t.{suffix}")
    assert frame.crs.to_epsg() == 4326
    assert frame.geometry[0].bounds[:2] == pytest.approx((15, 45.153), abs=1e-3)
    assert len(frame.geometry[1].geoms) == 2
    assert frame.geometry[1].area < 1e-6
    assert frame.geometry[2].bounds == pytest.approx((-3, 39.99936, -2.99936, 40))


@pytest.mark.parametrize("suffix", ["gpkg", "parquet"])
def test_plain_images_map_in_pixels(tmp_path, caplog, suffix):
    for folder in ("north", "south"):
        write_photo(tmp_path / "in" / folder / "1.png", "red red")
    output = tmp_path / f"t.{suffix}"
    run_map([tmp_path / "in", tmp_path / "in" / "north" / "1.png"], output, tile_size=None)
    frame = read_frame(output)
    assert "pixel coordinates" in caplog.text
    assert frame.crs is None
    assert Layer.open(output).crs is None
    assert frame["source"].tolist() == ["in/north/1.png", "in/south/1.png"]
    assert frame["tile_id"].is_unique
    assert frame["resolution_m"].isna().all()
    assert frame.geometry[0].bounds == (0, 0, 128, 64)


def test_geojson_refuses_pixels_before_the_model_loads(tmp_path):
    with pytest.raises(UsageError, match=r"no georeference.*\.gpkg"):
        run_map(
            write_photo(tmp_path / "a.png", "red"), tmp_path / "t.geojson", captioner=pytest.fail
        )
    assert names_in(tmp_path) == ["a.png"]


def test_a_plain_image_among_placed_scenes_is_reported(tmp_path):
    scenes = [write_photo(tmp_path / "preview.png", "red"), write_scene(tmp_path / "a.tif")]
    summary = run_map(scenes, tmp_path / "t.gpkg")
    assert [failure.source for failure in summary.failures] == [str(scenes[0])]
    assert set(read_frame(tmp_path / "t.gpkg")["source"]) == {"a.tif"}


def test_one_stream_with_read_ahead_serves_every_chip(tmp_path, monkeypatch):
    class ReadsAhead(FakeCaptioner):
        streams = 0

        def stream(self, images, **options):
            self.streams += 1
            yield from super().stream(list(images), **options)

    monkeypatch.setattr(planning, "CHUNK_TILES", 2)
    colours = ["red", "green", "blue", "yellow", "red", "blue", "green"]
    photos = [write_photo(tmp_path / f"{n}.png", colour) for n, colour in enumerate(colours)]
    run_map(photos, tmp_path / "t.gpkg", captioner=(model := ReadsAhead()))
    assert colours_of(read_frame(tmp_path / "t.gpkg")) == colours
    assert model.streams == 1


@pytest.mark.parametrize("suffix", FORMATS)
def test_small_chunks_and_batches_give_the_same_layer(tmp_path, monkeypatch, suffix):
    scene = write_scene(tmp_path / "a.tif", ["black black", "red blue", "black black", "green red"])
    run_map(scene, tmp_path / f"whole.{suffix}")
    monkeypatch.setattr(planning, "CHUNK_TILES", 1)
    monkeypatch.setattr(jobs, "BATCH_ROWS", 1)
    assert run_map(scene, tmp_path / f"pieces.{suffix}").skipped == 4
    whole, pieces = (Layer.open(tmp_path / f"{name}.{suffix}") for name in ("whole", "pieces"))
    assert pieces.tiles.equals(whole.tiles)
    assert (pieces.embeddings.codes == whole.embeddings.codes).all()


def test_bad_scenes_are_named_and_leave_no_tiles(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(planning, "CHUNK_TILES", 1)
    cut = write_scene(tmp_path / "in" / "cut.tif", ["red red"] * 4)
    cut.write_bytes(cut.read_bytes()[:-20_000])
    (tmp_path / "in" / "empty.tif").touch()
    write_scene(tmp_path / "in" / "good.tif", ["green"])
    summary = run_map([tmp_path / "in", tmp_path / "missing.tif"], tmp_path / "t.gpkg")
    assert colours_of(read_frame(tmp_path / "t.gpkg")) == ["green"]
    assert (summary.scenes, summary.skipped, len(summary.failures)) == (1, 0, 3)
    errors = [r.getMessage() for r in caplog.records if r.levelno == logging.ERROR]
    for name, error in zip(["empty.tif", "missing.tif", "cut.tif"], errors, strict=True):
        assert name in error


def test_nothing_is_written_when_there_is_no_ground(tmp_path):
    with pytest.raises(CrsrError, match=r"no tile was mapped \(2 empty\)"):
        run_map(write_scene(tmp_path / "a.tif", ["black black"]), tmp_path / "t.gpkg")
    assert names_in(tmp_path) == ["a.tif"]


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = write_scene(tmp_path / "served" / "a.tif").parent
    command = [sys.executable, range_server.__file__]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as server:
        yield f"127.0.0.1:{int(server.stdout.readline())}"
        server.terminate()


def test_a_url_is_recorded_without_its_credentials(host, tmp_path, caplog):
    urls = [f"http://ann:secret@{host}/{name}.tif?token=secret" for name in ("a", "missing")]
    summary = run_map(urls, tmp_path / "out" / "t.geojson")
    layer = Layer.open(tmp_path / "out" / "t.geojson")
    assert {layer.resolve(s) for s in layer.tiles["source"].to_pylist()} == {f"http://{host}/a.tif"}
    assert len(summary.failures) == 1
    assert "secret" not in caplog.text
    assert not any(b"secret" in file.read_bytes() for file in (tmp_path / "out").iterdir())


def test_an_existing_file_is_replaced_only_on_request(tmp_path):
    scene, output = write_scene(tmp_path / "a.tif"), tmp_path / "t.gpkg"
    output.write_text("mine")
    with pytest.raises(UsageError, match="--overwrite"):
        run_map(scene, output)
    assert output.read_text() == "mine"
    run_map(scene, output, overwrite=True)
    assert len(read_frame(output)) == 5


def test_a_file_that_appears_during_the_job_is_kept(tmp_path):
    def load():
        (tmp_path / "t.gpkg").write_text("mine")
        return FakeCaptioner()

    with pytest.raises(UsageError, match="already exists"):
        run_map(write_scene(tmp_path / "a.tif"), tmp_path / "t.gpkg", captioner=load)
    assert (tmp_path / "t.gpkg").read_text() == "mine"


def test_a_folder_of_other_things_is_never_replaced(tmp_path):
    scene = write_scene(tmp_path / "t.parquet" / "a.tif")
    with pytest.raises(UsageError, match="more than a layer"):
        run_map(write_scene(tmp_path / "b.tif"), tmp_path / "t.parquet", overwrite=True)
    assert scene.exists()


def test_a_geopackage_that_is_open_in_an_editor_is_replaced_cleanly(tmp_path):
    output = tmp_path / "t.gpkg"
    run_map(write_scene(tmp_path / "a.tif"), output)
    with closing(sqlite3.connect(output)) as editor:
        editor.executescript("PRAGMA journal_mode=WAL; DELETE FROM t WHERE fid > 1;")
        run_map(write_scene(tmp_path / "b.tif", ["red blue"]), output, overwrite=True)
        assert colours_of(read_frame(output)) == ["red", "blue"]


def test_a_renamed_layer_keeps_its_embeddings_when_its_old_name_is_reused(tmp_path):
    run_map(write_scene(tmp_path / "a.tif"), tmp_path / "t.gpkg")
    (tmp_path / "t.gpkg").rename(tmp_path / "old.gpkg")
    run_map(write_scene(tmp_path / "b.tif", ["red"]), tmp_path / "t.gpkg")
    assert [len(Layer.open(tmp_path / name)) for name in ("old.gpkg", "t.gpkg")] == [5, 1]


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(UsageError, match=r"\.gpkg, \.parquet, \.geojson"):
        run_map(tmp_path / "a.tif", tmp_path / "t.dxf")


def test_real_rasters_map_inside_their_own_bounds(real_rasters, tmp_path):
    summary = map_scenes(real_rasters, tmp_path / "t.gpkg", captioner=FakeCaptioner())
    assert [failure.source for failure in summary.failures if "--bands" in failure.cause] == [
        str(real_rasters / "worldview_8band_golf_course.tif")
    ]
    layer, frame = Layer.open(tmp_path / "t.gpkg"), read_frame(tmp_path / "t.gpkg")
    assert frame["source"].nunique() >= 7
    assert not frame["in_domain"][frame["source"].str.contains("landsat|palette")].any()
    for source, tiles in frame.groupby("source"):
        with rasterio.open(layer.resolve(source)) as scene:
            footprint = shapely.box(*scene.bounds).buffer(scene.res[0] / 100)
            assert tiles.to_crs(scene.crs).within(footprint).all()
