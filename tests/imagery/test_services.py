"""Map tiles, WMS, WMTS and MBTiles, all of one small place in an otherwise empty world."""

import logging
import tracemalloc

import numpy as np
import pytest
import rasterio
import shapely
from pyproj import Transformer
from rasterio.transform import Affine

from crsr.errors import CrsrError, InputError, UsageError
from crsr.imagery import remote
from crsr.imagery.reading import read_image
from crsr.maps.mapping import map_scenes
from tests.fakes import COLOURS, FakeCaptioner
from tests.imagery.rasters import column, mapped, reopened, write_raster
from tests.maps.scenes import paint

WEST, NORTH = 499_950, 6_000_000  # Multiples of 150, at 54 degrees north.
QUILT = ["red green blue", "yellow red green"]
NAMES = " ".join(QUILT).split()
AOI = Transformer.from_crs(32633, 4326, always_xy=True).transform_bounds(
    WEST + 20, NORTH - 280, WEST + 430, NORTH - 20
)
XYZ = "xyz/{z}/{x}/{y}.png"


@pytest.fixture
def world(online):
    place = Affine(150 / 64, 0, WEST, 0, -150 / 64, NORTH)
    write_raster(online.folder / "world.tif", paint(QUILT), transform=place)
    return online


def colours(layer):
    return [caption.split()[1] for caption in column(layer, "caption")]


def refusal(address, tmp_path, caplog, **options):
    with pytest.raises(CrsrError) as raised:
        map_scenes(address, tmp_path / "t.gpkg", captioner=FakeCaptioner(), **options)
    told = f"{raised.value} {caplog.text}"
    assert "secret" not in told
    return told


@pytest.mark.parametrize(
    ("path", "query"),
    [
        (XYZ, ""),
        ("tms/{z}/{x}/{-y}.png", ""),
        ("wms", "SERVICE=WMS&LAYERS=ortho"),
        ("wms", "service=wms&version=1.3.0&crs=EPSG:4326&layers=ortho"),
        ("wms", "service=wms&srs=EPSG:32633&layers=ortho"),
        ("wmts", "service=WMTS"),
    ],
)
def test_a_service_is_mapped_in_the_area_at_a_fitting_zoom(world, tmp_path, caplog, path, query):
    with caplog.at_level(logging.DEBUG):
        layer = mapped(world.url(path, query), tmp_path / "out" / "t.gpkg", aoi=AOI)
    assert colours(layer) == NAMES
    assert layer.bounds[0].tolist() == [WEST, NORTH - 150, WEST + 150, NORTH]
    assert min(column(layer, "valid_fraction")) > 0.95
    assert all(0.25 < metres < 0.8 for metres in column(layer, "resolution_m"))
    assert len(world.requests()) < 40
    assert "secret" not in caplog.text
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert not any(b"secret" in bytes(file) + file.read_bytes() for file in files)


@pytest.mark.parametrize(
    ("faults", "ending"),
    [
        ({}, "#maxzoom=17"),
        ({"zooms": list(range(17))}, "#maxzoom=16"),
        ({"zooms": [18]}, "#zoom=18"),
        ({"side": 512}, "#maxzoom=16@512"),
    ],
)
def test_the_zoom_is_one_that_the_service_has(world, tmp_path, faults, ending):
    world.misbehave(**faults)
    layer = mapped(world.url(XYZ), tmp_path / "t.parquet", aoi=AOI)
    assert set(column(layer, "source")) == {f"http://{world.host}/{XYZ}{ending}"}
    assert colours(layer) == NAMES


def test_it_is_polite(world, tmp_path):
    world.misbehave(delay=0.05, fail=503, times=1)
    assert len(mapped(world.url(XYZ), tmp_path / "t.parquet", aoi=AOI, tile_size="50m")) == 54
    assert 1 < max(int(request[0]) for request in world.requests()) <= remote.CONNECTIONS
    world.misbehave()
    mapped(world.url(XYZ), tmp_path / "t.parquet", aoi=AOI, tile_size="50m")
    assert len(world.requests()) < 5  # The rest were kept.


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--aoi"),
        ({"aoi": "-180,-90,180,90"}, "more than 10,000 requests"),
        ({"aoi": "14.5,53.9,15.5,54.4"}, "more than 10,000 requests"),
        ({"aoi": AOI, "max_requests": 3}, "more than 3 requests"),
    ],
)
def test_too_much_is_refused_before_it_is_fetched(world, tmp_path, options, message):
    with pytest.raises(UsageError, match=message):
        map_scenes(world.url("wms", "service=WMS&layers=ortho"), tmp_path / "t.gpkg", **options)
    assert world.requests() == []


@pytest.mark.parametrize(
    ("path", "query", "faults", "message"),
    [
        (XYZ, "", {"fail": 403}, "answered 403"),
        (XYZ, "", {"fail": 503}, "answered 503"),
        (XYZ, "", {"zooms": []}, "no tile in the area"),
        ("wms", "service=WMS", {}, "LAYERS=NAME to its query, for one of: ortho, roads"),
        ("wms", "service=WMS&layers=gone", {}, "No such layer"),
        (
            "wmts",
            "service=WMTS",
            {"layers": ["a", "b"]},
            "LAYER=NAME to its query, for one of: a, b",
        ),
    ],
)
def test_a_fault_is_named(world, tmp_path, caplog, path, query, faults, message):
    world.misbehave(**faults)
    assert message in refusal(world.url(path, query), tmp_path, caplog, aoi=AOI)


def test_a_service_is_not_one_picture(world):
    with pytest.raises(InputError, match="crsr map --aoi"):
        read_image(world.url(XYZ))


def test_places_far_apart_each_get_their_own_zone(world, tmp_path):
    places = shapely.MultiPoint([(AOI[0], AOI[3]), (-70, -33)])
    (tmp_path / "aoi.geojson").write_text(shapely.to_geojson(places))
    address = world.url("wms", "service=WMS&layers=ortho")
    summary = map_scenes(
        address, tmp_path / "t.gpkg", aoi=tmp_path / "aoi.geojson", captioner=FakeCaptioner()
    )
    assert (summary.tiles, summary.skipped) == (1, 1)


def test_a_world_described_to_gdal_is_planned_in_little_memory(world, tmp_path):
    (description := tmp_path / "world.xml").write_text(
        f"""<GDAL_WMS><Service name="TMS">
        <ServerUrl>{world.url("xyz/${z}/${x}/${y}.png")}</ServerUrl></Service>
        <DataWindow><UpperLeftX>-20037508.34</UpperLeftX><UpperLeftY>20037508.34</UpperLeftY>
        <LowerRightX>20037508.34</LowerRightX><LowerRightY>-20037508.34</LowerRightY>
        <TileLevel>20</TileLevel><TileCountX>1</TileCountX><TileCountY>1</TileCountY>
        <YOrigin>top</YOrigin></DataWindow><Projection>EPSG:3857</Projection>
        <BlockSizeX>256</BlockSizeX><BlockSizeY>256</BlockSizeY><BandsCount>3</BandsCount>
        <ZeroBlockHttpCodes>404</ZeroBlockHttpCodes></GDAL_WMS>"""
    )
    assert colours(mapped(description, tmp_path / "t.parquet", aoi=AOI)) == NAMES
    tracemalloc.start()
    layer = mapped(description, tmp_path / "t.parquet", aoi=AOI, tile_size="2048px")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 6 <= len(layer) <= 12
    assert peak < 100_000_000


def test_mbtiles(tmp_path):
    pixel = 2 * 20037508.342789244 / 256 / 2**17
    place = {"crs": "EPSG:3857", "transform": Affine(pixel, 0, 0, 0, -pixel, 0)}
    ground = paint(QUILT).repeat(2, 0).repeat(2, 1)
    write_raster(tmp_path / "a.tif", ground, **place)
    (tmp_path / "in").mkdir()
    rasterio.shutil.copy(tmp_path / "a.tif", tmp_path / "in" / "a.mbtiles", driver="MBTiles")
    layer = mapped(tmp_path / "in", tmp_path / "t.parquet")
    assert colours(layer) == NAMES
    [scene] = reopened(layer)
    mean = scene.read(scene.window, (2, 3))[0][0, 0]
    assert np.abs(mean.astype(int) - COLOURS["red"]).max() < 40
