"""Any features, in every format, and no harm to what is there already."""

import csv
import sqlite3
from contextlib import closing
from datetime import date

import geopandas as gpd
import pandas as pd
import pyarrow as pa
import pyogrio
import pytest
import rasterio.shutil
import shapely
from pyproj import CRS

from crsr.errors import UsageError
from crsr.maps.formats.features import shapes_of
from crsr.maps.formats.reading import read_every_layer
from crsr.maps.formats.writers import FORMATS
from crsr.maps.layer import Layer
from crsr.maps.search import search, write_hits
from crsr.maps.styles import Style
from crsr.maps.writing import write_features
from tests.fakes import FakeCaptioner
from tests.maps.scenes import (
    NORTH,
    UTM,
    WEST,
    colours_of,
    names_in,
    read_frame,
    run_map,
    save_frame,
    write_scene,
)

BOX = shapely.box(WEST, NORTH - 10, WEST + 10, NORTH)
TWO_BOXES = shapely.MultiPolygon([BOX, shapely.box(WEST + 20, NORTH - 5, WEST + 25, NORTH)])
REGIONS = pa.table(
    {
        "title": ["é <b>", "=1+1", None],
        "tiles": [1, 2, None],
        "fid": [7, 7, 7],
        "seen": [date(2024, 5, 17), None, None],
        "parts": [["a"], [], None],
        "geometry": shapely.to_wkb([BOX, TWO_BOXES, None]),
    }
)


def contents_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("folder", ["plain", "new! é;#1"])
@pytest.mark.parametrize("suffix", FORMATS)
def test_any_table_is_written_in_any_format(tmp_path, suffix, folder):
    path = tmp_path / folder / f"regions{suffix}"
    write_features(path, REGIONS, CRS(UTM), style=Style.plain("boats", tip="title"))
    [(table, crs)] = read_every_layer(path)
    assert table["title"][0].as_py() == "é <b>"
    assert [int(n) for n in table["fid"].to_pylist()] == [7, 7, 7]
    first, second, third = gpd.GeoSeries(shapes_of(table), crs=crs).to_crs(UTM)
    assert BOX.buffer(0.01).contains(first) and third is None
    if suffix != ".csv":
        assert second.area == pytest.approx(125, abs=0.01)
    assert {name.partition(".")[0] for name in names_in(path.parent)} == {"regions"}


@pytest.mark.parametrize("suffix", FORMATS)
def test_no_features_still_make_a_file(tmp_path, suffix):
    write_features(tmp_path / f"none{suffix}", REGIONS.slice(0, 0), CRS(UTM))
    assert sum(len(table) for table, _ in read_every_layer(tmp_path / f"none{suffix}")) == 0


def test_integers_and_dates_keep_their_types(tmp_path):
    write_features(tmp_path / "r.gpkg", REGIONS, CRS(UTM))
    [(table, _)] = read_every_layer(tmp_path / "r.gpkg")
    assert table.select(["tiles", "seen"]).equals(REGIONS.select(["tiles", "seen"]))


def test_csv_has_longitude_and_latitude_and_no_formula(tmp_path):
    write_features(tmp_path / "r.csv", REGIONS, CRS(UTM))
    first, second, third = csv.DictReader((tmp_path / "r.csv").read_text("utf-8").splitlines())
    place = float(first["longitude"]), float(first["latitude"])
    assert place == pytest.approx((15.000064, 45.153432), abs=1e-6)
    assert (first["seen"], second["title"], third["latitude"]) == ("2024-05-17", "'=1+1", "")


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_full_disk_leaves_the_old_file(tmp_path, suffix):
    resource = pytest.importorskip("resource")
    path, many = tmp_path / f"r{suffix}", pa.concat_tables([REGIONS.slice(0, 2)] * 300)
    write_features(tmp_path / "whole" / path.name, many, CRS(UTM))
    needed = max(map(len, contents_of(tmp_path / "whole").values()))
    write_features(path := tmp_path / "old" / path.name, REGIONS, CRS(UTM))
    before, limits = contents_of(path.parent), resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in (needed // 2, needed - 20):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(OSError):
                write_features(path, many, CRS(UTM), overwrite=True)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert contents_of(path.parent) == before


def test_a_shapefile_takes_no_other_files_projection(tmp_path):
    (tmp_path / "scene.prj").write_text("the raster's")
    with pytest.raises(UsageError, match=r"would replace scene\.prj"):
        write_features(tmp_path / "scene.shp", REGIONS, CRS(UTM), overwrite=True)


def test_a_replaced_shapefile_leaves_no_stale_part(tmp_path):
    write_features(tmp_path / "r.shp", REGIONS, CRS(UTM))
    (tmp_path / "r.qix").write_text("an index of the old shapes")
    write_features(tmp_path / "r.shp", REGIONS, None, overwrite=True)
    assert names_in(tmp_path) == ["r.cpg", "r.dbf", "r.shp", "r.shx"]


def test_only_our_own_layer_in_a_geopackage_is_replaced(tmp_path):
    project, mine = tmp_path / "project.gpkg", gpd.GeoDataFrame(geometry=[BOX], crs=UTM)
    for name in ("project", "roads"):
        mine.to_file(project, layer=name)
    with closing(sqlite3.connect(project)) as db:
        db.executescript("CREATE TABLE qgis_projects (a); INSERT INTO qgis_projects VALUES (1);")
    for colours in ("red", "green blue"):
        run_map(write_scene(tmp_path / "a.tif", [colours]), project, overwrite=True)
    assert colours_of(Layer.open(project).to_geodataframe()) == ["green", "blue"]
    shaped = {name for name, kind in pyogrio.list_layers(project) if kind}
    assert shaped == {"project", "roads", "project_crsr"}
    assert all(gpd.read_file(project, layer=name).equals(mine) for name in ("project", "roads"))
    with closing(sqlite3.connect(project)) as db:
        assert db.execute("SELECT a FROM qgis_projects").fetchall() == [(1,)]
        assert db.execute("SELECT f_table_name FROM layer_styles").fetchall() == [("project_crsr",)]


def test_a_raster_in_a_geopackage_is_kept(tmp_path):
    scene = write_scene(tmp_path / "a.tif")
    rasterio.shutil.copy(scene, ortho := tmp_path / "ortho.gpkg", driver="GPKG")
    with rasterio.open(ortho) as raster:
        pixels = raster.read()
    with pytest.raises(UsageError, match="is the input"):
        run_map(ortho, ortho, overwrite=True)
    run_map(scene, ortho, overwrite=True)
    with rasterio.open(ortho) as raster:
        assert (raster.read() == pixels).all()
    assert len(Layer.open(ortho)) == 5


def test_an_editor_goes_on_saving_to_the_same_geopackage(tmp_path):
    run_map(write_scene(tmp_path / "a.tif"), path := tmp_path / "t.gpkg")
    with closing(sqlite3.connect(path)) as editor:
        editor.executescript("PRAGMA journal_mode=WAL; CREATE TABLE notes (a);")
        editor.executescript("UPDATE layer_styles SET styleName = 'mine';")
        run_map(tmp_path / "a.tif", path, overwrite=True)
        editor.executescript("INSERT INTO notes VALUES ('later');")
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("SELECT a FROM notes").fetchall() == [("later",)]
        default = db.execute("SELECT styleName FROM layer_styles WHERE useAsDefault").fetchall()
        assert default == [("mine",)]


def test_an_area_or_a_searched_layer_is_never_the_output(tmp_path):
    run_map(scene := write_scene(tmp_path / "a.tif"), path := tmp_path / "t.gpkg")
    (tmp_path / "link.gpkg").symlink_to(path)
    before, layer = contents_of(tmp_path), Layer.open(path)
    with pytest.raises(UsageError, match="is the input"):
        run_map(scene, path, aoi=path, overwrite=True)
    with pytest.raises(UsageError, match="is the input"):
        hits = search(layer, "red", captioner=FakeCaptioner())
        write_hits(layer, hits, tmp_path / "link.gpkg", overwrite=True)
    assert contents_of(tmp_path) == before


@pytest.mark.parametrize("merged", ["all.gpkg", "all.parquet", "all.fgb", "all.geojson"])
def test_a_merged_layer_is_whole_after_its_parts_are_mapped_again(tmp_path, merged):
    parts = {tmp_path / "a.gpkg": "red", tmp_path / "b.gpkg": "blue", tmp_path / "c.gpkg": "green"}
    for path, colour in parts.items():
        run_map(write_scene(tmp_path / "s.tif", [colour]), path)
    save_frame(pd.concat(map(read_frame, parts)), tmp_path / merged)
    for path in [*parts, *parts]:
        run_map(write_scene(tmp_path / "s.tif", ["yellow"]), path, overwrite=True)
    for colour in parts.values():
        [hit] = search(tmp_path / merged, colour, top=1, captioner=FakeCaptioner())
        assert (hit.concepts[0], hit.score) == (colour, pytest.approx(1, abs=0.01))
    assert len(list(tmp_path.glob("all.*.crsr"))) == 3


def test_a_copy_of_our_layer_in_the_same_geopackage_keeps_its_embeddings(tmp_path):
    run_map(write_scene(tmp_path / "a.tif", ["red"]), path := tmp_path / "t.gpkg")
    read_frame(path).to_file(path, layer="last year")
    (tmp_path / "notes.csv").write_bytes(b"caf\xe9,\xff\n1,2\n")
    run_map(write_scene(tmp_path / "a.tif", ["blue"]), path, overwrite=True)
    gpd.read_file(path, layer="last year").to_file(tmp_path / "old.gpkg")
    opened = (Layer.open(tmp_path / name).to_geodataframe() for name in ("old.gpkg", "t.gpkg"))
    assert [colours_of(frame) for frame in opened] == [["red"], ["blue"]]
