"""Satellite deliveries, with one file for each band."""

import datetime
import shutil
from pathlib import Path

import numpy as np
import pytest

from crsr.errors import InputError, UsageError
from crsr.imagery.dates import date_of, parse_dates
from crsr.imagery.finding import find_images
from crsr.imagery.reading import read_image
from tests.imagery.rasters import (
    column,
    mapped,
    read_whole,
    reopened,
    shifted,
    texture,
    utm,
    write_raster,
)

GROUND, OTHER = texture(96, 96), texture(96, 96, seed=1)[..., 0]
SAFE = "S2B_MSIL2A_20190918T105029_N0213_R051_T30SXH_20190920T140000.SAFE"
LANDSAT = "_L2SP_044034_20200831_20200906_02_T1"


def write_bands(folder, template, rgb, others=(), **profile):
    folder.mkdir(parents=True, exist_ok=True)
    planes = dict(zip(rgb, GROUND.transpose(2, 0, 1), strict=True)) | dict.fromkeys(others, OTHER)
    for code, plane in planes.items():
        write_raster(
            folder / template.format(code), plane * np.uint16(257), transform=utm(10), **profile
        )
    return folder


def write_safe(folder):
    granule = folder / SAFE / "GRANULE" / "L2A_T30SXH_A013229"
    jp2 = {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}
    start = "T30SXH_20190918T105029_"
    write_bands(
        granule / "IMG_DATA/R10m",
        start + "{}_10m.jp2",
        ["B04", "B03", "B02"],
        ["B08", "AOT", "TCI"],
        **jp2,
    )
    for path in (
        "IMG_DATA/R20m/{}B04_20m",
        "IMG_DATA/R20m/{}B11_20m",
        "IMG_DATA/R20m/{}SCL_20m",
        "QI_DATA/{}PVI",
        "QI_DATA/MSK_DETFOO_B02",
        "QI_DATA/MSK_DETFOO_B03",
        "QI_DATA/MSK_DETFOO_B04",
    ):
        (file := granule / f"{path.format(start)}.jp2").parent.mkdir(exist_ok=True)
        write_raster(file, OTHER[::2, ::2], transform=utm(20), **jp2)
    (folder / SAFE / "HTML").mkdir()
    write_raster(folder / SAFE / "HTML" / "banner_1.png", GROUND, driver="PNG")
    return folder / SAFE


@pytest.mark.parametrize(
    ("template", "rgb", "others", "day"),
    [
        ("{}.tif", ["B04", "B03", "B02"], ["B08", "SCL", "TCI"], None),
        ("T30SXH_20190918T105029_{}_10m.tif", ["B04", "B03", "B02"], ["B08", "B8A"], "2019-09-18"),
        (
            "LC08" + LANDSAT + "_{}.TIF",
            ["SR_B4", "SR_B3", "SR_B2"],
            ["SR_B1", "ST_B10", "QA_PIXEL", "ST_QA"],
            "2020-08-31",
        ),
        (
            "LE07" + LANDSAT + "_{}.TIF",
            ["B3", "B2", "B1"],
            ["B4", "B6_VCID_1", "B6_VCID_2", "VAA"],
            "2020-08-31",
        ),
        ("field_{}_clip.tif", ["red", "green", "blue"], ["nir"], None),
    ],
)
def test_a_folder_of_bands_is_one_colour_scene(tmp_path, template, rgb, others, day):
    folder = write_bands(tmp_path / "in", template, rgb, others)
    assert list(find_images([folder])) == [str(folder)]
    np.testing.assert_array_equal(read_image(folder).pixels, GROUND)
    [named] = find_images(sorted(folder.iterdir()))
    np.testing.assert_array_equal(read_image(named).pixels, GROUND)
    layer = mapped(folder, tmp_path / "t.parquet")
    assert column(layer, "date") == [day and datetime.date.fromisoformat(day)]
    assert column(layer, "source") == ["in"]
    assert len(reopened(layer)) == 1


@pytest.mark.parametrize("packing", [None, "zip", "tar"])
def test_a_safe_product_packed_or_not(tmp_path, packing):
    product = write_safe(tmp_path / "unpacked")
    if packing:
        product = Path(shutil.make_archive(tmp_path / "packed" / SAFE, packing, product.parent))
    assert list(find_images([product.parent])) == list(find_images([product])) == [str(product)]
    np.testing.assert_array_equal(read_image(product).pixels, GROUND)
    layer = mapped(product, tmp_path / "t.parquet")
    assert column(layer, "date") == [datetime.date(2019, 9, 18)]
    np.testing.assert_array_equal(
        reopened(layer)[0].read(reopened(layer)[0].window, (96, 96))[0], GROUND
    )


def test_two_dates_in_one_folder_are_two_scenes(tmp_path):
    for day in ("20190918", "20200101"):
        write_bands(tmp_path / "in", day + "_{}.tif", ["B04", "B03", "B02"])
    layer = mapped(tmp_path / "in", tmp_path / "t.parquet")
    assert column(layer, "source") == ["in/20190918_*.tif", "in/20200101_*.tif"]
    assert [scene.date.year for scene in reopened(layer)] == [2019, 2020]


def test_bands_are_asked_for_by_the_numbers_in_their_names(tmp_path):
    write_bands(tmp_path, "x_B{}.tif", [3, 2, 1], [4])
    with pytest.raises(InputError, match=r"bands 1, 2, 3, 4, and does not say.*--bands R,G,B"):
        read_image(tmp_path)
    np.testing.assert_array_equal(read_image(tmp_path, bands=[3, 2, 1]).pixels, GROUND)


def test_a_missing_or_damaged_band_is_named(tmp_path):
    write_bands(tmp_path, "{}.tif", ["B04", "B03", "B08"])
    with pytest.raises(InputError, match="bands 3, 4, 8, and needs 4,3,2"):
        read_image(tmp_path)
    (tmp_path / "B02.tif").write_text("<html>")
    with pytest.raises(InputError, match=r"B02\.tif: this is not an image"):
        read_image(tmp_path)


def test_a_coarser_band_is_laid_on_the_finer(tmp_path):
    write_bands(tmp_path, "{}.tif", ["B04", "B03", "B02"])
    write_raster(tmp_path / "B11.tif", OTHER[::2, ::2] * np.uint16(257), transform=utm(20))
    rgb, _ = read_whole(tmp_path, bands=[11, 3, 2])
    np.testing.assert_array_equal(rgb[..., 0], OTHER[::2, ::2].repeat(2, 0).repeat(2, 1))


def test_map_sheets_named_like_bands_are_not_bands(tmp_path):
    for n in (2, 3, 4):
        write_raster(tmp_path / f"colour_B{n}.tif", GROUND)
        write_raster(tmp_path / f"grey_B{n}.tif", OTHER, transform=shifted(96 * n, 0))
    assert len(list(find_images([tmp_path]))) == 6


def test_masks_and_previews_are_scenes_only_when_alone(tmp_path):
    for name in ("a_udm2.tif", "a_BROWSE.jpg", "PREVIEW_a.jpg"):
        (tmp_path / name).touch()
    assert len(list(find_images([tmp_path]))) == 3
    (tmp_path / "a_Visual.tif").touch()
    assert list(find_images([tmp_path])) == [str(tmp_path / "a_Visual.tif")]


def test_an_archive_of_images_and_one_that_is_cut_off(tmp_path):
    (tmp_path / "in").mkdir()
    for name in "ab":
        write_raster(tmp_path / "in" / f"{name}.tif", GROUND)
    archive = Path(shutil.make_archive(tmp_path / "order", "zip", tmp_path / "in"))
    layer = mapped(archive, tmp_path / "t.parquet")
    assert column(layer, "source") == ["order.zip/a.tif", "order.zip/b.tif"]
    assert len(reopened(layer)) == 2
    archive.write_bytes(archive.read_bytes()[:1000])
    with pytest.raises(InputError, match="archive is damaged"):
        read_image(archive)


@pytest.mark.parametrize(
    ("name", "tags", "day"),
    [
        ("m_4709963_se_14_1_20090818.tif", {}, "2009-08-18"),
        ("flight 2021-03-04.tif", {"TIFFTAG_DATETIME": "2022:01:01 10:00:00"}, "2021-03-04"),
        ("DJI_20230512101500_0001.JPG", {}, "2023-05-12"),
        ("a_20200101.tif", {"ACQUISITIONDATETIME": "2019-02-03 10:00:00"}, "2019-02-03"),
        ("a.tif", {"TIFFTAG_DATETIME": "2017:08:31 17:27:54"}, "2017-08-31"),
        ("a.tif", {"TIFFTAG_DATETIME": "2017:09:01", "TIFFTAG_SOFTWARE": "Adobe Photoshop"}, None),
        ("S2A_OPER_MSI_L1C_TL_EPA__20160811T174848_A000262_T33TUH_B04.tif", {}, None),
        ("OAM-386683-220234-19.tif", {}, None),
        ("20991231_20201350_120200101.tif", {}, None),
    ],
)
def test_dates(name, tags, day):
    assert date_of(name, tags) == (day and datetime.date.fromisoformat(day))


@pytest.mark.parametrize("text", ["June", "2021/2020", "2020-13", "01/02/2020"])
def test_unclear_dates_are_refused(text):
    with pytest.raises(UsageError, match="--dates"):
        parse_dates(text)
