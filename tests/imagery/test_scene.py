import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio.transform import Affine

from crsr.errors import InputError
from crsr.imagery.samples import Window
from crsr.imagery.scene import Scene
from tests.imagery.rasters import difference, read_whole, texture, utm, write_raster

GROUND = texture(200, 200)
CORNER = np.add.outer(np.arange(200), np.arange(200)) < 120


def painted(pixels, where, value):
    pixels = pixels.copy()
    pixels[where] = value
    return pixels


@pytest.mark.parametrize(
    ("crs", "transform", "expected"),
    [
        ("EPSG:32633", utm(0.5), (0.5, 0.5)),
        ("EPSG:32633", Affine.from_gdal(5e5, 0.3, 0.4, 4e6, 0.4, -0.3), (0.5, 0.5)),
        ("EPSG:2263", Affine(1, 0, 1e6, 0, -1, 2e5), (0.3048, 0.3048)),
        ("EPSG:3857", Affine(1, 0, 0, 0, -1, 8_399_738), (0.5, 0.5)),  # 60 degrees north
        ("EPSG:4326", Affine(1e-5, 0, 10, 0, -1e-5, 60), (0.558, 1.114)),
        ('LOCAL_CS["site",UNIT["foot",0.3048]]', Affine(2, 0, 0, 0, -2, 0), (0.6096, 0.6096)),
    ],
    ids=["utm", "rotated", "feet", "web mercator", "degrees", "site grid"],
)
def test_pixel_size_is_in_true_metres(tmp_path, crs, transform, expected):
    with Scene.open(
        write_raster(tmp_path / "a.tif", GROUND, crs=crs, transform=transform)
    ) as scene:
        assert scene.pixel_size_m == pytest.approx(expected, rel=0.005)
        assert scene.resolution_m == pytest.approx(math.sqrt(math.prod(expected)), rel=0.005)


@pytest.mark.parametrize(("image", "world"), [("a.jpg", "a.jgw"), ("a.PNG", "a.PGW")])
def test_a_world_file_places_a_plain_image(tmp_path, image, world):
    Image.fromarray(GROUND).save(tmp_path / image)
    with Scene.open(tmp_path / image) as scene:
        assert (scene.is_georeferenced, scene.crs, scene.resolution_m) == (False, None, None)
    (tmp_path / world).write_text("0.5\n0\n0\n-0.5\n500000.25\n3999999.75\n")
    with Scene.open(tmp_path / image) as scene:
        assert (scene.is_georeferenced, scene.transform, scene.crs) == (True, utm(0.5), None)


@pytest.mark.parametrize("name", ["scène #1!.tif", "a.jp2"])
def test_8_bit_colour_is_left_as_it_is(tmp_path, name):
    jp2 = {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100} if "jp2" in name else {}
    rgb, valid = read_whole(write_raster(tmp_path / name, GROUND, **jp2))
    np.testing.assert_array_equal(rgb, GROUND)
    assert valid.all()


@pytest.mark.parametrize(
    ("pixels", "profile"),
    [
        (painted(GROUND, CORNER, 7), {"nodata": 7}),
        (GROUND, {"mask": ~CORNER}),
        (np.dstack([GROUND, np.uint8(255) * ~CORNER]), {}),
        (painted(GROUND, CORNER, 0), {}),
        (painted(GROUND, CORNER, 255), {}),
        (painted(GROUND[..., 0] * np.uint16(9), CORNER, 0), {}),
        (painted(GROUND[..., 0] * np.int16(9), CORNER, -9999), {}),
        (painted(GROUND[..., 0] * np.float32(0.003), CORNER, np.nan), {}),
    ],
    ids=["nodata", "mask", "alpha", "black", "white", "16-bit black", "fill value", "nan"],
)
def test_what_is_not_ground(tmp_path, pixels, profile):
    _, valid = read_whole(write_raster(tmp_path / "a.tif", pixels, **profile))
    np.testing.assert_array_equal(valid, ~CORNER)


@pytest.mark.parametrize("colour", [0, 255])
def test_a_collar_smeared_by_jpeg_is_found(tmp_path, colour):
    pixels = painted(GROUND, CORNER, colour)
    _, valid = read_whole(write_raster(tmp_path / "a.tif", pixels, compress="jpeg"))
    assert valid[~CORNER].all()
    assert valid[CORNER].mean() < 0.02


def test_shadows_roofs_and_snow_are_ground(tmp_path):
    pixels = painted(GROUND, np.s_[120:160, 120:160], 0)
    pixels[80:120, 170:] = 255  # a roof at the edge
    pixels[170:, :40, 2] = 0  # no blue
    pixels[:70, :70] = 243
    pixels[:50, :50] = 255  # snow that burns out in a corner
    assert read_whole(write_raster(tmp_path / "a.tif", pixels))[1].all()
    _, valid = read_whole(write_raster(tmp_path / "b.tif", pixels, nodata=0))
    assert valid[170:, :40].all()


@pytest.mark.parametrize("profile", [{}, {"crs": None, "transform": None}])
def test_infrared_is_not_alpha_even_when_tagged_so(tmp_path, profile):
    infrared = painted(texture(200, 200, seed=1)[..., 0], CORNER, 0)  # water is black in it
    tags = ["red", "green", "blue", "alpha"]
    path = write_raster(tmp_path / "a.tif", np.dstack([GROUND, infrared]), tags=tags, **profile)
    with Scene.open(path) as scene:
        rgb, valid = scene.read(scene.window, (20, 20))
    assert valid.all()
    assert difference(rgb, np.asarray(Image.fromarray(GROUND).resize((20, 20)))) < 3


def test_one_stretch_serves_the_scene_and_ignores_nodata(tmp_path):
    counts = GROUND[..., 0] * np.uint16(9)
    counts[100:] //= 2
    alone, _ = read_whole(write_raster(tmp_path / "a.tif", counts))
    padded = np.pad(counts, ((0, 0), (0, 300)), constant_values=60_000)
    with Scene.open(write_raster(tmp_path / "b.tif", padded, nodata=60_000)) as scene:
        top, bottom = (scene.read(Window(0, row, 200, 100), (100, 200))[0] for row in (0, 100))
    np.testing.assert_array_equal(np.vstack([top, bottom]), alone)
    assert (alone.min(), alone.max()) == (0, 255)
    assert top.mean() > bottom.mean() + 60


def test_the_stretch_keeps_a_green_scene_green(tmp_path):
    counts = GROUND * np.array([3, 9, 2], np.uint16)
    rgb, _ = read_whole(write_raster(tmp_path / "a.tif", counts, photometric="rgb"))
    red, green, blue = rgb.mean(axis=(0, 1))
    assert green > 1.3 * max(red, blue)


def test_a_window_may_reach_outside_the_scene(tmp_path):
    with Scene.open(write_raster(tmp_path / "a.tif", GROUND)) as scene:
        rgb, valid = scene.read(Window(-50, 150, 100, 100), (100, 100))
        assert not scene.read(Window(300, 0, 50, 50), (8, 8))[1].any()
    np.testing.assert_array_equal(rgb[:50, 50:], GROUND[150:, :50])
    assert valid[:50, 50:].all()
    assert valid.sum() == 50 * 50


def test_reduced_reads_come_from_the_overviews(tmp_path):
    path = write_raster(tmp_path / "a.tif", GROUND)
    with rasterio.open(path, "r+") as file:
        file.build_overviews([2, 4])
        file.write(np.full((3, 200, 200), 20, np.uint8))  # the overviews keep the old picture
    with Scene.open(path) as scene:
        assert scene.read(scene.window, (50, 50))[0].min() > 60
        assert scene.read(scene.window, (200, 200))[0].max() == 20


def test_threads_may_share_a_scene(tmp_path):
    with (
        Scene.open(write_raster(tmp_path / "a.tif", GROUND, compress="deflate")) as scene,
        ThreadPoolExecutor(4) as pool,
    ):
        rows = pool.map(lambda r: scene.read(Window(0, r, 200, 5), (5, 200))[0], range(0, 200, 5))
        np.testing.assert_array_equal(np.vstack(list(rows)), GROUND)


def test_radar_phase_is_refused(tmp_path):
    with pytest.raises(InputError, match="complex"):
        Scene.open(write_raster(tmp_path / "a.tif", np.ones((8, 8), np.complex64)))


def test_a_nodata_value_that_the_type_cannot_hold_masks_nothing(tmp_path):
    path = write_raster(tmp_path / "a.tif", painted(GROUND[..., 0], np.s_[50:90, 50:90], 241))
    nodata = '<PAMRasterBand band="1"><NoDataValue>-9999</NoDataValue></PAMRasterBand>'
    (tmp_path / "a.tif.aux.xml").write_text(f"<PAMDataset>{nodata}</PAMDataset>")
    assert read_whole(path)[1].all()


@pytest.mark.parametrize("step", [1, 3])
def test_a_sample_read_in_slices_equals_one_read_whole(step, monkeypatch):
    pixels = np.random.default_rng(0).integers(256, size=(100, 70, 4), dtype=np.uint8)
    with Scene.from_array(pixels, "noise") as scene:
        whole = scene.sample(scene.window, step)
        monkeypatch.setattr("crsr.imagery.gdal.BLOCK_CACHE_BYTES", 20_000)
        sliced = scene.sample(scene.window, step)
    for name in ("values", "declared", "alpha"):
        np.testing.assert_array_equal(getattr(sliced, name), getattr(whole, name))
