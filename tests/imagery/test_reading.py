import io
import subprocess
import sys
from importlib.resources import files

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

from crsr.errors import InputError
from crsr.imagery.picture import fit_square
from crsr.imagery.reading import read_image, read_upload
from crsr.imagery.scene import Scene
from tests.imagery.rasters import difference, texture, utm, write_raster, write_sparse

GROUND = texture(80, 96)
PLAIN = {"crs": None, "transform": None}


def encode(pixels, format, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, format, **options)
    return file.getvalue()


@pytest.mark.parametrize("name", ["a.jpg", "vue aérienne #1!.PNG", "a.tif", "a.webp", "a.bmp"])
def test_an_ordinary_file_gives_pillows_pixels(tmp_path, name):
    with_black_corner = GROUND.copy()
    with_black_corner[:30, :30] = 0
    Image.fromarray(with_black_corner).save(path := tmp_path / name)
    for picture in (read_image(path), read_upload(path.read_bytes(), str(path))):
        assert (picture.name, picture.describable) == (str(path), True)
        np.testing.assert_array_equal(picture.pixels, Image.open(path))


def test_a_photograph_does_not_wait_for_gdal(tmp_path):
    Image.fromarray(GROUND).save(path := tmp_path / "a.jpg")
    script = (
        "import sys; from crsr.imagery.reading import read_image;"
        "print(read_image(sys.argv[1]).pixels.shape, 'rasterio' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, path], text=True)
    assert output == "(80, 96, 3) False\n"


@pytest.mark.parametrize(
    ("mode", "name"),
    [
        *[("L", "a.jpg"), ("L", "a.tif"), ("LA", "a.png"), ("LA", "a.tif"), ("P", "a.png")],
        *[("P", "a.gif"), ("P", "a.tif"), ("RGBA", "a.png"), ("CMYK", "a.jpg"), ("CMYK", "a.tif")],
    ],
)
def test_other_colour_modes_look_as_a_viewer_shows_them(tmp_path, mode, name):
    Image.fromarray(GROUND).convert(mode).save(path := tmp_path / name)
    picture = read_image(path)
    np.testing.assert_array_equal(picture.pixels, Image.open(path).convert("RGB"))
    assert picture.describable


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
def test_exif_rotation_is_applied_once(tmp_path, name):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(GROUND)).save(path := tmp_path / name, exif=exif)
    assert difference(read_image(path).pixels, GROUND) < 6


@pytest.mark.parametrize("factor", [257, 256, 1])
def test_a_16_bit_png_of_8_bit_colour_gives_that_colour(tmp_path, factor):
    deep = GROUND.astype(np.uint16) * factor
    path = write_raster(tmp_path / "a.png", deep, driver="PNG", **PLAIN)
    np.testing.assert_array_equal(read_image(path).pixels, GROUND)


def test_a_16_bit_png_of_sensor_counts_is_not_black(tmp_path):
    path = write_raster(tmp_path / "a.png", GROUND.astype(np.uint16) * 7, driver="PNG", **PLAIN)
    assert 90 < read_image(path).pixels.mean() < 160


def test_transparent_margins_are_cropped_and_holes_are_not_black(tmp_path):
    rgba = np.dstack([GROUND, np.full(GROUND.shape[:2], 255, np.uint8)])
    rgba[:, :40] = rgba[30:50, 60:70] = 0
    Image.fromarray(rgba).save(path := tmp_path / "a.png")
    pixels = read_image(path).pixels
    np.testing.assert_array_equal(pixels[:30], GROUND[:30, 40:])
    assert (pixels[30:50, 20:30] == GROUND[rgba[..., 3] > 0].mean(axis=0).round()).all()


@pytest.mark.parametrize(
    "image",
    [
        Image.fromarray(GROUND),
        GROUND,
        GROUND.transpose(2, 0, 1),
        GROUND.astype(np.int64),
        GROUND / 255,
        np.dstack([GROUND / 255, np.ones(GROUND.shape[:2])]),
        np.dstack([GROUND, texture(80, 96, seed=1)[..., 0]]),
        np.ma.masked_array(GROUND),
    ],
    ids=["pil", "array", "bands first", "int64", "float", "float rgba", "infrared", "masked"],
)
def test_images_in_memory(image):
    picture = read_image(image, name="<image 3>")
    assert picture.name == "<image 3>"
    np.testing.assert_array_equal(picture.pixels, GROUND)


def test_bands_apply_to_photographs_too():
    np.testing.assert_array_equal(read_image(GROUND, bands=(3, 2, 1)).pixels, GROUND[..., ::-1])


@pytest.mark.parametrize("image", [np.zeros(5), np.zeros((0, 4, 3), np.uint8), b"bytes", None])
def test_what_is_no_image_is_refused(image):
    with pytest.raises(InputError, match=r"^<image>: .*image"):
        read_image(image)


def test_a_drone_photograph_is_read_whole(tmp_path):
    Image.fromarray(GROUND).resize((5472, 3648)).save(path := tmp_path / "DJI_0001.JPG")
    picture = read_image(path)
    assert picture.describable
    assert max(picture.pixels.shape) <= 2048
    assert difference(fit_square(picture.pixels, 64), fit_square(GROUND, 64)) < 2


def test_large_scenes_point_to_crsr_map(tmp_path):
    wide = write_raster(tmp_path / "wide.tif", texture(100, 2000), transform=utm(2))
    with pytest.raises(InputError, match=r"4\.0 x 0\.2 km.*`crsr map`"):
        read_image(wide)
    with pytest.raises(InputError, match=r"40,000 x 40,000 pixels.*`crsr map`"):
        read_image(write_sparse(tmp_path / "huge.tif", 40_000))


def test_a_small_file_of_too_many_pixels_is_refused_undecoded(tmp_path, recwarn):
    Image.new("1", (14_000, 14_000)).save(path := tmp_path / "a.png")
    for read in (lambda: read_image(path), lambda: read_upload(path.read_bytes(), "a.png")):
        with pytest.raises(InputError, match="crsr map"):
            read()
    assert Image.DecompressionBombWarning not in {warning.category for warning in recwarn}


def test_coarse_imagery_class_maps_and_blanks_are_not_describable(tmp_path):
    classes = np.random.default_rng(0).integers(0, 5, (8, 8), np.uint8).repeat(30, 0).repeat(30, 1)
    legend = np.array([[0, 99, 0], [0, 0, 255], [255, 0, 0], [255, 255, 0], [99, 99, 99]], np.uint8)
    speckled = np.random.default_rng(0).integers(1, 9, (80, 80), np.uint8)
    images = [
        write_raster(tmp_path / "coarse.tif", GROUND, transform=utm(300)),
        write_raster(tmp_path / "numbers.tif", speckled),
        write_raster(tmp_path / "rendered.tif", legend[classes]),
        Image.fromarray(legend[classes]).quantize(),
        Image.fromarray(legend[classes]).resize((2501, 2501), Image.NEAREST),
        Image.fromarray(classes),
        Image.new("RGB", (50, 50), "white"),
    ]
    reasons = ["too coarse at 300 m a pixel", *["a class map"] * 5, "blank"]
    assert [read_image(image).reason for image in images] == reasons


@pytest.mark.parametrize("colour", [(12, 40, 52), (214, 190, 150), (250, 251, 253)])
def test_calm_water_sand_and_snow_are_not_blank(colour):
    swell = np.random.default_rng(0).integers(0, 3, (16, 16, 1)).repeat(16, 0).repeat(16, 1)
    assert read_image((swell + colour).astype(np.uint8)).reason is None


def test_an_image_with_no_ground_is_refused(tmp_path):
    with pytest.raises(InputError, match="no ground"):
        read_image(write_raster(tmp_path / "a.tif", GROUND * 0, nodata=0))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>", "not an image"),
        (encode(GROUND, "JPEG")[:1200], "cut off"),
        (encode(GROUND, "PNG")[:5000], "cut off"),
        (encode(GROUND, "TIFF")[:5000], "cut off"),
        (encode(GROUND, "TIFF", compression="tiff_lzw")[:5000], "cannot be opened"),
    ],
    ids=["empty", "html", "jpeg", "png", "tiff", "tiff without its header"],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, capfd, content, cause):
    (path := tmp_path / "bad.jpg").write_bytes(content)
    for read in (lambda: read_image(path), lambda: read_upload(content, str(path))):
        with pytest.raises(InputError, match=cause) as raised:
            read()
        assert raised.value.source == str(path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("driver", ["GTiff", "JPEG", "PNG"])
def test_a_cut_off_georeferenced_file_is_not_read_as_blank_ground(tmp_path, driver):
    path = write_raster(tmp_path / "a.img", texture(200, 200), driver=driver)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="cut off"):
        read_image(path)


@pytest.mark.parametrize("name", ["gone.jpg", "\0gone.jpg"])
def test_a_missing_file(tmp_path, name):
    with pytest.raises(InputError, match=r"gone\.jpg: no such file"):
        read_image(tmp_path / name)


def test_the_content_decides_the_format_not_the_name(tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(encode(GROUND, "PNG"))
    np.testing.assert_array_equal(read_image(path).pixels, GROUND)


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from(["JPEG", "PNG", "TIFF", "GIF", "WEBP", "BMP"]), st.data())
def test_damage_gives_a_picture_or_an_input_error(format, data):
    content = bytearray(encode(GROUND[:16, :16], format))
    for _ in range(3):
        content[data.draw(st.integers(0, min(len(content), 140) - 1))] = data.draw(
            st.integers(0, 255)
        )
    try:
        pixels = read_upload(bytes(content[: data.draw(st.integers(1, 2000))]), "a").pixels
    except InputError as error:
        assert error.source == "a"
    else:
        assert (pixels.dtype, pixels.shape[2]) == (np.uint8, 3)


def test_an_uploaded_geotiff_reads_as_the_file_does(tmp_path):
    path = write_raster(tmp_path / "a.tif", GROUND[..., 0].astype(np.uint16) * 9)
    np.testing.assert_array_equal(
        read_upload(path.read_bytes(), "a").pixels, read_image(path).pixels
    )


def test_a_vrt_is_read_from_disk_but_never_as_an_upload(tmp_path):
    rasterio.shutil.copy(write_raster(tmp_path / "a.tif", GROUND), tmp_path / "a.vrt", "VRT")
    vrt = (tmp_path / "a.vrt").read_text().replace('VRT="1">', f'VRT="0">{tmp_path}/')
    (tmp_path / "a.vrt").write_text(vrt)
    np.testing.assert_array_equal(read_image(tmp_path / "a.vrt").pixels, GROUND)
    with pytest.raises(InputError, match="not an image"):
        read_upload(vrt.encode(), str(tmp_path / "a.vrt"))


def test_an_upload_cannot_take_its_overviews_from_a_local_file(tmp_path):
    private = write_raster(tmp_path / "private.tif", GROUND)
    upload = write_raster(tmp_path / "a.tif", texture(160, 192))
    with rasterio.open(upload, "r+") as file:
        file.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=str(private))
    with pytest.raises(InputError, match="another file"):
        read_upload(upload.read_bytes(), "a.tif")


def test_the_bundled_example_is_describable():
    picture = read_image(files("crsr") / "examples" / "example.tif")
    assert (picture.pixels.shape, picture.describable) == ((400, 400, 3), True)


@pytest.mark.parametrize("colours", [32, 256])
def test_a_real_photograph_in_a_palette_is_describable(tmp_path, colours):
    example = read_image(files("crsr") / "examples" / "example.tif").pixels
    Image.fromarray(example).quantize(colours, dither=Image.Dither.NONE).save(tmp_path / "a.gif")
    assert read_image(tmp_path / "a.gif").describable


def test_an_upload_of_many_deep_bands_is_refused_undecoded(tmp_path):
    shape = {"width": 2000, "height": 2000, "count": 100, "dtype": "float32", "sparse_ok": True}
    rasterio.open(path := tmp_path / "a.tif", "w", transform=utm(), **shape).close()
    with pytest.raises(InputError, match="more than 512 MB"):
        read_upload(path.read_bytes(), "a.tif", bands=[1])


def test_a_world_file_beside_an_uploads_name_is_not_read(tmp_path):
    path = write_raster(tmp_path / "a.png", GROUND * np.uint16(257), driver="PNG", **PLAIN)
    (tmp_path / "a.pgw").write_text("0.5\n0\n0\n-0.5\n0\n0\n")
    with Scene.from_upload(path.read_bytes(), str(path)) as scene:
        assert not scene.is_georeferenced
