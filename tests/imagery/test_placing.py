"""Where a tile's picture lies: turned files, cameras, control points and grids on the ground."""

import datetime
import math

import numpy as np
import pytest
import rasterio
import shapely
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from pyproj import Transformer
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.transform import Affine
from rasterio.warp import Resampling, reproject

from crsr.errors import InputError, UsageError
from crsr.imagery.reading import read_image
from crsr.imagery.scene import Scene
from crsr.imagery.tiling import TileGrid, TileSize, read_tiles
from tests.imagery.rasters import (
    column,
    difference,
    mapped,
    reopened,
    shifted,
    texture,
    write_raster,
)

GROUND = texture(600, 600)
PLAIN = {"crs": None, "transform": None}


def only_tile(path):
    with Scene.open(path) as scene:
        [tile] = read_tiles(scene, TileGrid.of(scene, TileSize(600, "px")), size=600)
    return tile


@pytest.mark.parametrize(
    ("stored", "transform"),
    [
        (GROUND, Affine(0.5, 0, 500_000, 0, -0.5, 4_000_000)),
        (GROUND[::-1], Affine(0.5, 0, 500_000, 0, 0.5, 3_999_700)),
        (GROUND[:, ::-1], Affine(-0.5, 0, 500_300, 0, -0.5, 4_000_000)),
    ],
    ids=["north up", "south up", "east to west"],
)
def test_a_mirrored_file_is_seen_as_the_ground_is(tmp_path, stored, transform):
    tile = only_tile(path := write_raster(tmp_path / "a.tif", stored, transform=transform))
    np.testing.assert_array_equal(tile.picture.pixels, GROUND)
    np.testing.assert_array_equal(read_image(path).pixels, GROUND)
    ring = [[500_000, 4_000_000], [500_000, 3_999_700], [500_300, 3_999_700], [500_300, 4_000_000]]
    assert tile.corners.tolist() == ring


@pytest.mark.parametrize("flip", [1, -1])
@pytest.mark.parametrize("degrees", [30, 120, 200])
def test_a_ring_starts_at_the_top_left_of_its_picture(tmp_path, degrees, flip):
    cos, sin = 0.5 * math.cos(math.radians(degrees)), 0.5 * math.sin(math.radians(degrees))
    path = write_raster(
        tmp_path / "a.tif", GROUND, transform=Affine(cos, -flip * sin, 5e5, sin, flip * cos, 4e6)
    )
    tile = only_tile(path)
    just_inside = tile.corners + (tile.corners.mean(axis=0) - tile.corners) / 600
    with rasterio.open(path) as file:
        there = np.array(list(file.sample(just_inside)))
    np.testing.assert_array_equal(there, tile.picture.pixels[[0, -1, -1, 0], [0, 0, -1, -1]])
    assert shapely.LinearRing(tile.corners).is_ccw


def write_other_flight(path, first):
    """The same ground in Web Mercator, with larger pixels and another extent."""
    x, y = Transformer.from_crs(32633, 3857, always_xy=True).transform(500_023, 3_999_989)
    place = {"crs": "EPSG:3857", "transform": Affine(0.9, 0, x, 0, -0.9, y)}
    bands = np.zeros((3, 380, 370), np.uint8)
    with rasterio.open(first) as file:
        reproject(
            rasterio.band(file, [1, 2, 3]),
            bands,
            dst_transform=place["transform"],
            dst_crs=place["crs"],
            resampling=Resampling.bilinear,
        )
    return write_raster(path, bands.transpose(1, 2, 0), **place)


def test_two_scenes_give_the_very_same_squares(tmp_path):
    first = write_raster(tmp_path / "a.tif", GROUND)
    with Scene.open(first) as one, Scene.open(write_other_flight(tmp_path / "b.tif", first)) as two:
        grid = TileGrid.on_ground([one, two], TileSize(100, "m"))
        pairs = list(
            zip(read_tiles(one, grid, size=200), read_tiles(two, grid, size=200), strict=True)
        )
    before, after = pairs[4]
    assert len(pairs) == 9
    assert before.corners[0].tolist() == after.corners[0].tolist() == [500_100, 3_999_900]
    np.testing.assert_array_equal(before.picture.pixels, GROUND[200:400, 200:400])
    alike = difference(after.picture.pixels, before.picture.pixels)
    assert alike < difference(after.picture.pixels, GROUND[200:400, 201:401]) < 5
    assert pairs[0][1].valid_fraction == pytest.approx(0.77 * 0.89, abs=0.01)


def test_two_flights_mapped_apart_share_their_tiles(tmp_path):
    first = write_raster(tmp_path / "a.tif", GROUND)
    flights = first, write_other_flight(tmp_path / "b.tif", first)
    one, two = (mapped(f, f.with_suffix(".gpkg"), grid="ground", tile_size="100m") for f in flights)
    assert len(one) == 9
    np.testing.assert_array_equal(one.bounds, two.bounds)
    assert len(reopened(two)) == 1


def test_what_a_ground_grid_cannot_cover(tmp_path):
    with (
        Scene.open(write_raster(tmp_path / "a.tif", GROUND)) as here,
        Scene.open(write_raster(tmp_path / "b.tif", GROUND, transform=shifted(5000, 0))) as there,
        Scene.open(write_raster(tmp_path / "c.tif", GROUND, transform=shifted(0, 0, 10))) as coarse,
    ):
        assert len(TileGrid.on_ground([here, there])) == 0
        assert TileGrid.on_ground([here, coarse]).window(0).width == 1200
        with pytest.raises(UsageError, match="150m"):
            TileGrid.on_ground([here], TileSize(64, "px"))
    with pytest.raises(InputError, match="no extent"):
        TileGrid.on_ground([Scene.from_array(GROUND, "a")])


def write_drone_photo(path, film_mm=36, **flight):
    """900 x 600, at 36 degrees south on a central meridian."""
    exif = Image.Exif()
    exif[IFD.GPSInfo] = {
        GPS.GPSLatitudeRef: "S",
        GPS.GPSLatitude: (36.0, 30.0, 0.0),
        GPS.GPSLongitudeRef: "W",
        GPS.GPSLongitude: (69.0, 0.0, 0.0),
    }
    exif[IFD.Exif] = {
        Base.FocalLengthIn35mmFilm: film_mm,
        Base.DateTimeOriginal: "2023:05:12 10:15:00",
    }
    xmp = " ".join(f'drone-dji:{name}="{value:+.2f}"' for name, value in flight.items())
    Image.fromarray(texture(600, 900)).save(
        path, exif=exif, xmp=f"<rdf:Description {xmp}/>".encode()
    )
    return path


CAMERA = np.array(Transformer.from_crs(4326, 32719, always_xy=True).transform(-69, -36.5))
DOWN = {"RelativeAltitude": 90, "GimbalPitchDegree": -90}


@pytest.mark.parametrize(
    ("flight", "ring"),
    [
        (DOWN | {"GimbalYawDegree": 0}, [(-45, 30), (-45, -30), (45, -30), (45, 30)]),
        (DOWN | {"GimbalYawDegree": 90}, [(30, 45), (-30, 45), (-30, -45), (30, -45)]),
        (
            DOWN | {"GimbalYawDegree": -90, "GimbalRollDegree": 180},
            [(30, 45), (-30, 45), (-30, -45), (30, -45)],
        ),
        (
            DOWN | {"GimbalYawDegree": 0, "GimbalPitchDegree": -71.565},
            [(-53.4, 67.5), (-42.7, 0), (42.7, 0), (53.4, 67.5)],
        ),
    ],
    ids=["north", "east", "rolled over", "tilted"],
)
def test_a_drone_photograph_gets_its_footprint(tmp_path, flight, ring):
    layer = mapped(write_drone_photo(tmp_path / "a.jpg", **flight), tmp_path / "t.gpkg")
    assert layer.crs.to_epsg() == 32719
    np.testing.assert_allclose(
        shapely.get_coordinates(layer.polygons())[:4] - CAMERA, ring, atol=0.1
    )
    assert column(layer, "date") == [datetime.date(2023, 5, 12)]
    [scene] = reopened(layer)
    np.testing.assert_allclose(scene.to_pixels(CAMERA + ring[2]), (900, 600), atol=1)


@pytest.mark.parametrize(
    "flight",
    [
        {},
        DOWN,
        DOWN | {"GimbalYawDegree": 0, "film_mm": 0},
        DOWN | {"GimbalYawDegree": 0, "GimbalPitchDegree": -10},
    ],
)
def test_without_height_heading_or_lens_or_at_the_horizon_it_gets_a_point(tmp_path, flight):
    path = write_drone_photo(tmp_path / "a.jpg", **flight)
    write_drone_photo(tmp_path / "b.jpg", GimbalYawDegree=0, **DOWN)
    layer = mapped(tmp_path, tmp_path / "t.gpkg", aoi="-70,-37,-68,-36")
    assert layer.polygons()[0].equals_exact(shapely.Point(CAMERA), 0.01)
    assert len(reopened(layer)) == 2
    assert read_image(path).pixels.shape == (600, 900, 3)


def linear(index, sign):
    return [sign * (n == index) for n in range(20)]


TIES = [
    GroundControlPoint(row, col, 15.0033 - row * 5.5e-6, 36.0027 - col * 4.5e-6)
    for row in (0, 600)
    for col in (0, 600)
]
RPCS = RPC(
    height_off=500,
    height_scale=100,
    lat_off=36.00135,
    lat_scale=0.00135,
    long_off=15.00165,
    long_scale=0.00165,
    line_off=299.5,
    line_scale=300,
    line_num_coeff=np.add(linear(1, -1), linear(3, 0.1)).tolist(),  # It leans with height.
    line_den_coeff=linear(0, 1),
    samp_off=299.5,
    samp_scale=300,
    samp_num_coeff=linear(2, -1),
    samp_den_coeff=linear(0, 1),
)


@pytest.mark.parametrize(
    "ties", [{"gcps": TIES, "crs": "EPSG:4326"}, {"rpcs": RPCS}], ids=["points", "rpcs"]
)
def test_control_points_and_rpcs_place_a_scene(tmp_path, ties):
    path = write_raster(tmp_path / "a.tif", GROUND, **PLAIN | ties)
    tile = only_tile(path)
    north_west = Transformer.from_crs(4326, 32633, always_xy=True).transform(15, 36.0027)
    assert tile.corners[0] == pytest.approx(north_west, abs=1)
    assert difference(tile.picture.pixels, np.rot90(GROUND, -1)) < 4
    np.testing.assert_array_equal(read_image(path).pixels, GROUND)
