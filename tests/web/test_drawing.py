"""Whatever a layer's coordinates, each tile is outlined over its own imagery, the right way up."""

import io

import numpy as np
import pytest
import rasterio
from affine import Affine
from PIL import ExifTags, Image, ImageColor

from crsr.maps.colours import colour_of
from crsr.web import drawing
from tests.fakes import COLOURS
from tests.maps.scenes import (
    NORTH,
    QUILT,
    WEST,
    colours_of,
    paint,
    read_frame,
    run_map,
    save_frame,
    write_photo,
    write_scene,
)
from tests.web.serving import centre_of, client_of, colour_at, find, pixel_at
from tests.web.tagged import map_tagged

DEGREES = {"crs": "EPSG:4326", "pixel": 1e-5}
SCENES = {
    "projected": ("gpkg", {}),
    "reprojected": ("geojson", {}),
    "degrees": ("parquet", DEGREES | {"west": 10, "north": 60}),
    "longitudes to 360": ("geojson", DEGREES | {"west": 200, "north": 20}),
    "antimeridian": ("geojson", {"crs": "EPSG:32660", "west": 819_350, "north": 1_659_000}),
    "pole": ("geojson", {"crs": "EPSG:3031", "west": -96, "north": 50_000}),
    "no CRS": ("gpkg", {"crs": None, "west": 1000, "north": 2000}),
}


def centres_over_their_colours(client):
    centres = {colour: centre_of(find(client, colour)[0]) for colour in COLOURS}
    assert [colour_at(client, centre) for centre in centres.values()] == list(COLOURS)
    return centres


def assert_upright(centres):
    across, down = centres["blue"] - centres["red"], centres["yellow"] - centres["red"]
    assert across[0] > 3 * abs(across[1]) and down[1] > abs(down[0])


@pytest.mark.parametrize("case", SCENES)
def test_georeferenced_scenes(case, tmp_path):
    suffix, place = SCENES[case]
    layer = run_map(write_scene(tmp_path / "a.tif", **place), tmp_path / f"a.{suffix}").layer
    assert_upright(centres_over_their_colours(client_of(layer)))


def test_a_plain_photograph(tmp_path):
    layer = run_map(write_photo(tmp_path / "a.png", *QUILT), tmp_path / "a.gpkg").layer
    assert_upright(centres_over_their_colours(client_of(layer)))


def test_a_rotated_scene_is_turned_north_up(tmp_path):
    with rasterio.open(write_scene(tmp_path / "a.tif"), "r+") as scene:
        scene.transform = Affine(0.17, -0.98, WEST, -0.98, -0.17, NORTH)
    layer = run_map(tmp_path / "a.tif", tmp_path / "a.gpkg").layer
    centres = centres_over_their_colours(client_of(layer))
    across, down = centres["blue"] - centres["red"]
    assert down > 3 * abs(across)


def test_scenes_in_different_crss_share_one_map(tmp_path):
    write_scene(tmp_path / "in/a.tif", ["red green blue"])
    write_scene(tmp_path / "in/b.tif", ["yellow purple"], **DEGREES, west=15, north=45.1525)
    assert_upright(
        centres_over_their_colours(client_of(run_map(tmp_path / "in", tmp_path / "a.gpkg").layer))
    )


def test_a_folder_of_photographs_is_laid_out_side_by_side(tmp_path, monkeypatch):
    for colour in COLOURS:
        write_photo(tmp_path / f"in/{colour}.png", colour)
    client = client_of(run_map(tmp_path / "in", tmp_path / "a.gpkg").layer)
    centres = centres_over_their_colours(client)
    monkeypatch.setattr(drawing, "MAX_SCENES_IN_A_SQUARE", 4)
    assert colour_at(client, centres["red"], zoom=0) == "grey"


@pytest.mark.parametrize("case", ["projected", "antimeridian"])
def test_the_imagery_is_in_the_tiles_that_any_web_map_asks_for(case, tmp_path):
    suffix, place = SCENES[case]
    layer = run_map(write_scene(tmp_path / "a.tif", **place), tmp_path / f"a.{suffix}").layer
    client, frame = client_of(layer), read_frame(layer).to_crs(4326)
    for colour, tile in zip(colours_of(frame), frame.geometry, strict=True):
        longitude, latitude = tile.representative_point().coords[0]
        mercator = np.arcsinh(np.tan(np.radians(latitude)))
        point = 128 + 128 * np.array([longitude / 180, -mercator / np.pi])
        assert colour_at(client, point, zoom=19) == colour


def test_nodata_is_clear_and_tiles_have_their_labels_colours(tmp_path):
    client = client_of(map_tagged(write_scene(tmp_path / "a.tif"), tmp_path / "a.gpkg"))
    red, blue, yellow = (centre_of(find(client, colour)[0]) for colour in ("red", "blue", "yellow"))
    assert pixel_at(client, blue + yellow - red)[3] == 0
    assert pixel_at(client, blue + yellow - red, "colours")[3] == 0
    for zoom in (None, 14):  # At the second, tiles are too small to outline.
        *rgb, alpha = pixel_at(client, blue, "colours", zoom)
        assert tuple(rgb) == ImageColor.getrgb(colour_of("water")) and 0 < alpha < 128


@pytest.mark.parametrize("suffix", ["gpkg", "shp"])
def test_a_tiles_picture_is_upright_and_has_nothing_else(tmp_path, suffix):
    with rasterio.open(
        scene := write_scene(tmp_path / "a.tif", ["red green", "blue yellow"]), "r+"
    ) as file:
        file.transform = Affine(0.8, -0.6, WEST, -0.6, -0.8, NORTH)
    client = client_of(run_map(scene, tmp_path / f"a.{suffix}", tile_size="128px").layer)
    picture = Image.open(io.BytesIO(client.get("/map/thumbnail/0").content)).convert("RGB")
    original = paint(["red green", "blue yellow"]).astype(int)
    assert np.abs(np.asarray(picture.reduce(64)) - original[::64, ::64].clip(40, 200)).max() < 24
    assert picture.size == (128, 128)


def test_a_layer_with_emptied_fields_and_polygons_still_shows(tmp_path):
    layer = run_map(write_scene(tmp_path / "a.tif"), tmp_path / "a.parquet").layer
    frame = read_frame(layer).astype({"in_domain": object})
    frame.loc[0, ["geometry", "source", "caption", "confidence", "concepts", "in_domain"]] = None
    save_frame(frame, layer)
    client = client_of(layer)
    (red,) = find(client, "red")
    assert (red["caption"], red["outline"]) == (None, [])
    assert client.get("/map/thumbnail/0").is_success
    assert colour_at(client, centre_of(find(client, "blue")[0])) == "blue"


def test_photographs_that_are_only_points_have_markers_and_pictures(tmp_path):
    places = {"red": (15, 45), "blue": (15.01, 45)}
    for colour, (longitude, latitude) in places.items():
        exif = Image.Exif()
        gps = {1: "N", 2: (latitude, 0, 0), 3: "E", 4: (longitude, 0, 0)}
        exif[ExifTags.IFD.GPSInfo] = gps
        Image.fromarray(paint([colour])).save(tmp_path / f"{colour}.jpg", exif=exif)
    client = client_of(map_tagged([tmp_path / f"{c}.jpg" for c in places], tmp_path / "a.gpkg"))
    view = {"left": 0, "top": 0, "right": 256, "bottom": 256, "zoom": 16}
    red, blue = client.get("/map/scenes", params=view).json()["markers"]
    assert client.get("/map/tile", params={"id": blue["tile"]}).json()["caption"] == "a blue field"
    assert client.get("/map/find?q=houses").json()["regions"][0]["tile"]["id"] == red["tile"]
    picture = Image.open(io.BytesIO(client.get("/map/thumbnail/1").content))
    assert np.asarray(picture)[..., :3].mean(axis=(0, 1)) == pytest.approx(COLOURS["blue"], abs=6)
    assert pixel_at(client, red["at"], "found", q="houses")[3] == 255
