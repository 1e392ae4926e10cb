import shutil
import struct
import warnings

import geopandas as gpd
import pyarrow as pa
import pyogrio
import pytest
import shapely
from pyproj import Transformer

from crsr.errors import CrsrError, InputError, UsageError
from tests.maps.scenes import (
    NORTH,
    UTM,
    WEST,
    colours_of,
    read_frame,
    run_map,
    save_frame,
    write_photo,
    write_scene,
)


def colours_in(aoi, tmp_path, scenes=None):
    run_map(scenes or write_scene(tmp_path / "a.tif"), tmp_path / "t.gpkg", aoi=aoi)
    return colours_of(read_frame(tmp_path / "t.gpkg"))


@pytest.mark.parametrize(
    ("aoi", "colours"),
    [
        ("15.001, 45.152, 15.0012, 45.154", ["green", "purple"]),
        ((WEST + 64, NORTH - 64, WEST + 128, NORTH), ["green"]),
        ("-180,-90,180,90", ["red", "green", "blue", "yellow", "purple"]),
    ],
)
def test_a_box_selects_the_tiles_that_it_meets(tmp_path, aoi, colours):
    assert colours_in(aoi, tmp_path) == colours


@pytest.mark.filterwarnings("ignore:Layer name")
@pytest.mark.parametrize("suffix", ["geojson", "gpkg", "shp", "parquet", "kml"])
def test_a_file_selects_by_shape_in_any_crs(tmp_path, suffix):
    places = shapely.points([(WEST + 30, NORTH - 100), (WEST + 160, NORTH - 30)])
    frame = gpd.GeoDataFrame(geometry=shapely.buffer(places, 5), crs=UTM)
    options = {"driver": "KML"} if suffix == "kml" else {}
    save_frame(frame.to_crs(3857), tmp_path / "in" / f"a, b.{suffix}", **options)
    folder = (tmp_path / "in").rename(tmp_path / "!areas")
    assert colours_in(str(folder / f"a, b.{suffix}"), tmp_path) == ["blue", "yellow"]


@pytest.mark.parametrize(("inside", "suffix"), [("shp", "zip"), ("kml", "kmz")])
def test_a_zipped_area_keeps_its_holes(tmp_path, inside, suffix):
    scene = shapely.box(WEST, NORTH - 128, WEST + 192, NORTH).buffer(20)
    area = scene - shapely.box(WEST + 60, NORTH - 130, WEST + 130, NORTH + 2)
    options = {"driver": "KML"} if inside == "kml" else {}
    frame = gpd.GeoDataFrame(geometry=[area], crs=UTM).to_crs(4326)
    save_frame(frame, tmp_path / "in" / "sub" / f"area.{inside}", **options)
    (tmp_path / "in" / f"._area.{inside}").write_bytes(b"resource fork")
    archive = shutil.make_archive(tmp_path / "area", "zip", tmp_path / "in")
    archive = shutil.move(archive, tmp_path / f"Area.{suffix.upper()}")
    assert colours_in(archive, tmp_path) == ["red", "blue", "yellow"]


@pytest.mark.parametrize("suffix", ["geojson", "gpkg", "shp", "parquet", "kml", "zip", "dxf"])
@pytest.mark.parametrize("content", [b"", b"[1, 2]", b"\x00\xff" * 200])
def test_a_damaged_area_is_named(tmp_path, suffix, content):
    (area := tmp_path / f"area.{suffix}").write_bytes(content)
    with pytest.raises(InputError) as raised:
        colours_in(area, tmp_path)
    assert raised.value.source == str(area)


def test_a_shapefile_that_is_cut_short_is_not_half_used(tmp_path):
    boxes = [shapely.box(WEST + x, NORTH - 9, WEST + x + 9, NORTH) for x in (0, 70)]
    save_frame(gpd.GeoDataFrame(geometry=boxes, crs=UTM), area := tmp_path / "area.shp")
    area.write_bytes(area.read_bytes()[:236])
    with pytest.raises(InputError, match="cannot be read"):
        colours_in(area, tmp_path)


def test_a_box_may_cross_the_antimeridian(tmp_path):
    x, y = Transformer.from_crs(4326, 32760, always_xy=True).transform(180, -17)
    place = {"crs": "EPSG:32760", "west": x - 128, "north": y}
    fiji = write_scene(tmp_path / "fiji.tif", ["red green blue yellow"], **place)
    scenes = [fiji, write_scene(tmp_path / "alps.tif")]
    assert colours_in("179.9998,-18,-179.9998,-16", tmp_path, scenes) == ["green", "blue"]
    assert read_frame(tmp_path / "t.gpkg").crs.to_epsg() == 32760


def test_a_box_on_a_plain_image_is_in_pixels(tmp_path):
    photo = write_photo(tmp_path / "a.png", "red green blue")
    assert colours_in("70,0,130,20", tmp_path, photo) == ["green", "blue"]


def test_an_area_elsewhere_writes_nothing(tmp_path):
    with pytest.raises(CrsrError, match="meets no scene"):
        colours_in("45.152,15.001,45.154,15.002", tmp_path)
    assert not (tmp_path / "t.gpkg").exists()


@pytest.mark.parametrize("aoi", ["1,2,3", "a,b,c,d", "1,4,2,3", "nan,0,1,1", "900,0,800,1"])
def test_a_malformed_box_is_refused(tmp_path, aoi):
    with pytest.raises(UsageError, match="WEST,SOUTH,EAST,NORTH"):
        colours_in(aoi, tmp_path)


def test_a_file_with_no_crs_is_refused(tmp_path):
    gpd.GeoDataFrame(geometry=[shapely.box(0, 0, 1, 1)]).to_parquet(tmp_path / "area.parquet")
    with pytest.raises(InputError, match="has no CRS"):
        colours_in(tmp_path / "area.parquet", tmp_path)


def test_a_typed_polygon_need_not_be_closed(tmp_path):
    ring = "[15.0009, 45.1530], [15.0012, 45.1530], [15.0012, 45.1533]"
    (tmp_path / "area.json").write_text(f'{{"type": "Polygon", "coordinates": [[{ring}]]}}')
    assert colours_in(tmp_path / "area.json", tmp_path) == ["green"]


def test_a_file_with_no_shape_is_refused(tmp_path):
    (tmp_path / "area.geojson").write_text('{"type": "FeatureCollection", "features": []}')
    with pytest.raises(InputError, match="holds no shape"):
        colours_in(tmp_path / "area.geojson", tmp_path)


def spot(x, y, crs):
    return gpd.GeoDataFrame(
        geometry=[shapely.Point(WEST + x, NORTH - y).buffer(5)], crs=UTM
    ).to_crs(crs)


@pytest.mark.parametrize("holder", ["gpkg", "zip", "kmz"])
def test_every_layer_of_a_file_counts(tmp_path, holder):
    area = tmp_path / f"area.{holder}"
    for name, frame in {"one": spot(30, 100, UTM), "two": spot(160, 30, 3857)}.items():
        if holder == "zip":
            save_frame(frame, tmp_path / "in" / f"{name}.shp")
            shutil.make_archive(tmp_path / "area", "zip", tmp_path / "in")
        elif holder == "kmz":  # As GDAL writes it: doc.kml only links to a file for each layer.
            frame.to_crs(4326).to_file(
                area, layer=name, driver="LIBKML", mode="a" if area.exists() else "w"
            )
        else:
            frame.to_file(area, layer=name)
    assert colours_in(area, tmp_path) == ["blue", "yellow"]


@pytest.mark.parametrize(
    ("shape", "colours"),
    [
        (shapely.Point(WEST + 64, NORTH - 30), ["red", "green"]),
        (shapely.Point(WEST, NORTH), ["red"]),
        (shapely.LineString([(WEST + 9, NORTH - 64), (WEST + 20, NORTH - 64)]), ["red", "yellow"]),
    ],
)
def test_a_point_or_a_line_on_an_edge_selects_the_tiles_there(tmp_path, shape, colours):
    save_frame(gpd.GeoDataFrame(geometry=[shape], crs=UTM), tmp_path / "area.gpkg")
    assert colours_in(tmp_path / "area.gpkg", tmp_path) == colours


def test_a_true_curve_is_an_area(tmp_path):
    ring = [WEST + 80, NORTH - 30, WEST + 100, NORTH - 30, WEST + 80, NORTH - 30]
    circle = struct.pack("<BIIBII6d", 1, 10, 1, 1, 8, 3, *ring)  # A polygon of one circular arc.
    layout = {"geometry_name": "shape", "geometry_type": "Unknown", "crs": UTM}
    with warnings.catch_warnings(action="ignore"):
        pyogrio.write_arrow(pa.table({"shape": [circle]}), tmp_path / "area.gpkg", **layout)
    assert colours_in(tmp_path / "area.gpkg", tmp_path) == ["green"]


def test_a_table_of_longitudes_and_latitudes_is_an_area(tmp_path):
    (tmp_path / "sites.csv").write_text("Site;Latitude;Longitude\r\nmine;45,1532;15,0012\r\n")
    assert colours_in(tmp_path / "sites.csv", tmp_path) == ["green"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [("n/a,45.1", "not a number.*record 2.*lon"), ("45.1,115.2", "has a latitude of 115.2")],
)
def test_a_table_with_a_wrong_coordinate_is_not_half_used(tmp_path, row, cause):
    (tmp_path / "sites.csv").write_text(f"lon,lat\n15.0012,45.1532\n{row}\n")
    with pytest.raises(InputError, match=cause):
        colours_in(tmp_path / "sites.csv", tmp_path)
