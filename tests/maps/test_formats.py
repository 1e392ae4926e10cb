"""What crsr writes, as GDAL sees it, and the other way round."""

import sqlite3

import geopandas as gpd
import pyarrow as pa
import pyogrio
import pytest
import shapely
from pyproj import CRS

from crsr.maps.formats.reading import read_tiles
from crsr.maps.geometry import same_crs
from crsr.maps.writing import write_features

BOXES = [shapely.box(x, 0, x + 1, 1) for x in range(3)]
SYSTEMS = [
    None,
    CRS("EPSG:32633"),
    CRS("EPSG:4326"),
    CRS("ESRI:54009"),
    CRS("+proj=laea +lat_0=41 +lon_0=7 +datum=WGS84"),
    CRS("+proj=eqearth +lon_0=11 +datum=WGS84"),  # WKT 1 has no name for it.
]


def write(path, crs=SYSTEMS[1], shapes=BOXES):
    table = pa.table({"caption": ["é", None, "'); --"], "geometry": shapely.to_wkb(shapes)})
    parts = [table.slice(0, 2), table.slice(2)]
    write_features(path, lambda: iter(parts), crs)
    return path


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize("crs", SYSTEMS)
def test_a_geopackages_crs_survives_both_ways(tmp_path, crs):
    frame = gpd.read_file(write(tmp_path / "ours.gpkg", crs))
    assert same_crs(frame.crs, crs)
    meta, table = pyogrio.read_arrow(tmp_path / "ours.gpkg")
    layout = {"geometry_name": "geom", "geometry_type": "Polygon", "crs": meta["crs"]}
    pyogrio.write_arrow(table, tmp_path / "theirs.gpkg", **layout)
    for name in ("ours", "theirs"):
        table, found = read_tiles(tmp_path / f"{name}.gpkg")
        assert same_crs(found, crs)
        assert table["caption"].to_pylist() == ["é", None, "'); --"]
        assert list(shapely.from_wkb(table["geometry"].to_numpy())) == BOXES


@pytest.mark.parametrize("name", ["tiles", 'a "b"; drop', "sqlite_x", "gpkg_contents", "50% #1?"])
def test_a_geopackage_may_have_any_name(tmp_path, name):
    path = write(tmp_path / f"{name}.gpkg")
    assert len(read_tiles(path)[0]) == 3
    assert len(gpd.read_file(path.rename(tmp_path / "plain.gpkg"))) == 3


def test_the_spatial_index_follows_an_editors_changes(tmp_path):
    path = write(tmp_path / "t.gpkg")
    info = pyogrio.read_info(path)
    assert info["capabilities"]["fast_spatial_filter"]
    assert info["total_bounds"] == (0, 0, 3, 1)
    added = gpd.GeoDataFrame({"caption": ["new"]}, geometry=[shapely.box(9, 9, 10, 10)], crs=32633)
    added.to_file(path, mode="a")
    with sqlite3.connect(path) as db:
        db.execute("DELETE FROM t WHERE fid = 2")
        assert db.execute("SELECT id, minx FROM rtree_t_geom ORDER BY id").fetchall() == [
            *[(1, 0), (3, 2), (4, 9)]
        ]
    assert gpd.read_file(path, bbox=(8, 8, 11, 11))["caption"].tolist() == ["new"]


@pytest.mark.parametrize("suffix", ["gpkg", "geojson"])
def test_rows_without_a_shape_are_kept(tmp_path, suffix):
    shapes = [None, shapely.Polygon(), shapely.MultiPolygon(BOXES[::2])]
    frame = gpd.read_file(write(tmp_path / f"t.{suffix}", shapes=shapes))
    assert frame.geom_type.fillna("").tolist() == ["", "", "MultiPolygon"]


def test_geojson_rings_run_anticlockwise(tmp_path):
    path = write(tmp_path / "t.geojson", shapes=shapely.reverse(BOXES))
    assert gpd.read_file(path).exterior.is_ccw.all()


def test_geoparquet_has_a_covering_that_readers_filter_by(tmp_path):
    path = write(tmp_path / "t.parquet")
    assert gpd.read_parquet(path, bbox=(0.2, 0.2, 0.8, 0.8))["caption"].tolist() == ["é"]
    assert read_tiles(path).table.column_names == ["caption", "geometry"]
