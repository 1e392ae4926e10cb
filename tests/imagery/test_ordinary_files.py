"""Ways of saving one picture, which must all be read as that picture."""

import io

import numpy as np
import pytest
import rasterio
from PIL import ExifTags, Image, ImageDraw

from crsr.imagery import survey
from crsr.imagery.reading import read_image
from crsr.imagery.samples import Window
from crsr.imagery.scene import Scene
from crsr.imagery.tiling import TileGrid, TileSize, read_tiles
from tests.imagery.rasters import difference, read_whole, texture, write_raster, write_sparse

GROUND = texture(200, 200)
CORNER = np.add.outer(np.arange(200), np.arange(200)) < 120
STATISTICS = """<PAMDataset><PAMRasterBand band="1"><Metadata>
<MDI key="STATISTICS_MEAN">9</MDI></Metadata></PAMRasterBand></PAMDataset>"""


@pytest.mark.parametrize(
    "stored",
    [
        GROUND * np.uint16(257),
        GROUND / np.float32(255),
        np.dstack([GROUND, np.full_like(GROUND[..., :2], 255)]).astype(np.int16),
        np.dstack([GROUND, np.zeros_like(GROUND[..., :1])]).astype(np.uint16),
    ],
    ids=["16-bit", "float", "two constant bands", "an empty band"],
)
def test_untagged_bands(tmp_path, stored):
    np.testing.assert_array_equal(read_whole(write_raster(tmp_path / "a.tif", stored))[0], GROUND)


def test_each_bands_scale_and_offset(tmp_path):
    path = write_raster(tmp_path / "a.tif", GROUND * np.array([10, 20, 40], np.uint16) + 1000)
    with rasterio.open(path, "r+") as file:
        file.scales, file.offsets = (0.1, 0.05, 0.025), (-100, -50, -25)
    np.testing.assert_array_equal(read_whole(path)[0], GROUND)


@pytest.mark.parametrize("factor", [np.uint8(1), np.uint16(257)])
def test_a_tiff_that_counts_darkness(tmp_path, factor):
    path = write_raster(
        tmp_path / "a.tif", (255 - GROUND[..., 0]) * factor, photometric="miniswhite"
    )
    np.testing.assert_array_equal(read_whole(path)[0][..., 0], GROUND[..., 0])


@pytest.mark.parametrize(("name", "encoding"), [("a.prj", "utf-8"), ("a.PRJ", "utf-8-sig")])
def test_a_prj_beside_a_world_file(tmp_path, name, encoding):
    Image.fromarray(GROUND).save(tmp_path / "a.png")
    (tmp_path / "a.pgw").write_text("0.5\n0\n0\n-0.5\n500000.25\n3999999.75\n")
    (tmp_path / name).write_text(
        rasterio.CRS.from_epsg(32610).to_wkt(version="WKT1_ESRI"), encoding
    )
    with Scene.open(tmp_path / "a.png") as scene:
        assert (scene.crs.to_epsg(), round(scene.resolution_m, 2)) == (32610, 0.5)


@pytest.mark.parametrize(
    "aux", [STATISTICS, STATISTICS.replace("<Metadata>", "<NoDataValue>0</NoDataValue><Metadata>")]
)
def test_a_photograph_stays_upright_beside_an_aux_file(tmp_path, aux):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(GROUND)).save(tmp_path / "a.jpg", exif=exif)
    (tmp_path / "a.jpg.aux.xml").write_text(aux)
    assert difference(read_image(tmp_path / "a.jpg").pixels, GROUND) < 6
    assert difference(read_whole(tmp_path / "a.jpg")[0], GROUND) < 6


@pytest.mark.parametrize(
    ("colour", "factor", "profile"),
    [(45, 1, {}), ((255, 0, 255), 1, {}), ((0, 30, 60), 1, {"compress": "jpeg"}), (20, 9, {})],
)
def test_a_flat_fill_of_any_colour_is_no_ground(tmp_path, colour, factor, profile):
    pixels = np.where(CORNER[..., None], colour, GROUND) * factor
    path = write_raster(
        tmp_path / "a.tif", pixels.astype("uint8" if factor == 1 else "uint16"), **profile
    )
    _, valid = read_whole(path)
    assert valid[~CORNER].all()
    assert valid[CORNER].mean() < (0.02 if profile else 1e-9)


@pytest.mark.parametrize("colour", [(12, 40, 52), (214, 190, 150), (250, 251, 253)])
@pytest.mark.parametrize("profile", [{}, {"compress": "jpeg"}])
def test_water_sand_and_snow_at_the_edge_are_ground(tmp_path, colour, profile):
    swell = np.random.default_rng(0).integers(0, 3, (10, 10, 1)).repeat(20, 0).repeat(20, 1)
    pixels = GROUND.copy()
    pixels[:90] = (swell + colour)[:90]
    path = write_raster(tmp_path / "a.tif", pixels, **profile)
    assert read_whole(path)[1].all()
    assert read_image(path).pixels.shape == read_image(pixels).pixels.shape == GROUND.shape


@pytest.mark.parametrize("layout", [{}, {"tiled": True}], ids=["strips", "blocks"])
@pytest.mark.parametrize("colour", [0, 45, 255])
def test_a_large_scenes_collar_is_found_region_by_region(tmp_path, monkeypatch, colour, layout):
    monkeypatch.setattr(survey, "MOST_DECODED_PIXELS", 0)
    monkeypatch.setattr(survey, "REGION_SIDE", 256)
    pixels, collar = texture(700, 900), np.add.outer(np.arange(700), np.arange(900)) < 600
    pixels[collar] = pixels[500:520, 500:520] = colour  # and a roof where four regions meet
    _, valid = read_whole(write_raster(tmp_path / "a.tif", pixels, **layout))
    assert valid[~collar].all()
    assert valid[collar].mean() < 0.002


def test_a_corner_of_a_huge_scene_is_read_without_a_pass_over_it(tmp_path, monkeypatch):
    with rasterio.open(path := write_sparse(tmp_path / "a.tif", 200_000), "r+") as file:
        file.write(GROUND.transpose(2, 0, 1), window=((0, 200), (0, 200)))
    with Scene.open(path) as scene:
        areas, read = [], scene.raster.read
        monkeypatch.setattr(
            scene.raster, "read", lambda a: areas.append(np.prod(a.shape) * a.step**2) or read(a)
        )
        [tile] = read_tiles(scene, TileGrid.of(scene, TileSize(400, "px")), [0])
    assert tile.valid_fraction == 0.25
    assert sum(areas) < 30_000_000


def test_patches_give_a_large_scene_much_the_same_stretch(tmp_path, monkeypatch):
    counts = np.pad(texture(900, 900) * np.uint16(9), ((300, 0), (0, 0), (0, 0)))
    path, window = write_raster(tmp_path / "a.tif", counts), Window(0, 600, 200, 200)
    with Scene.open(path) as scene:
        expected, _ = scene.read(window, (200, 200))
    monkeypatch.setattr(survey, "MOST_DECODED_PIXELS", 0)
    with Scene.open(path) as scene:
        assert difference(scene.read(window, (200, 200))[0], expected) < 3


@pytest.mark.parametrize("colour", ["white", "black", "navy"])
@pytest.mark.parametrize("format", ["PNG", "JPEG"])
@pytest.mark.parametrize("margins", [(30, 30, 30, 30), (0, 0, 0, 60), (400, 400, 400, 400)])
def test_a_framed_photograph_is_cropped_to_its_ground(colour, format, margins):
    left, top, right, bottom = margins
    page = Image.new("RGB", (200 + left + right, 200 + top + bottom), colour)
    page.paste(Image.fromarray(GROUND), (left, top))
    ImageDraw.Draw(page).text((40, page.height - 18), "Aerial Ltd", "red")
    page.save(file := io.BytesIO(), format, quality=90)
    picture = read_image(Image.open(file))
    assert picture.describable
    assert picture.pixels.shape == pytest.approx(GROUND.shape, abs=0 if format == "PNG" else 6)


def test_boats_on_a_calm_sea_are_not_a_framed_picture():
    sea = np.full((200, 200, 3), (25, 60, 90), np.uint8)
    sea[40:46, 50:70] = sea[150:156, 120:140] = GROUND[:6, :20]
    assert read_image(sea).pixels.shape == sea.shape


def test_a_ragged_transparent_margin_is_cropped_away():
    turned = Image.fromarray(GROUND).convert("RGBA").rotate(8, expand=True)
    pixels = read_image(turned).pixels
    assert min(pixels.shape[:2]) > 165
    assert np.unique(pixels.reshape(-1, 3), axis=0, return_counts=True)[1].max() < 0.01 * 200**2
