import io

import pytest
from PIL import Image

from tests.maps.scenes import read_frame, write_photo, write_scene
from tests.web.serving import centre_of, client_of, colour_at, find, pixel_at
from tests.web.tagged import TaggedCaptioner, map_tagged

CLEAR, SHADED = 0, 140


def client_for(scenes, path, **options):
    return client_of(map_tagged(scenes, path, **options), captioner=TaggedCaptioner())


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("found")
    return client_for(write_scene(folder / "a.tif"), folder / "a.gpkg")


def ask(client, words, **parameters):
    return client.get("/map/find", params={"q": words} | parameters).raise_for_status().json()


def test_a_query_gives_regions_and_the_download_holds_them(client, tmp_path):
    answer = ask(client, "houses")
    assert (answer["count"], answer["area"], answer["is_outlined"]) == (1, "0.41 ha", False)
    assert answer["regions"][0]["tile"]["caption"] == "a red field"
    response = client.get("/map/regions", params={"q": 'houses"\r\n', "format": "gpkg"})
    assert response.headers["content-disposition"] == 'attachment; filename="houses.gpkg"'
    (tmp_path / "houses.gpkg").write_bytes(response.content)
    assert list(read_frame(tmp_path / "houses.gpkg")["area_ha"]) == pytest.approx([0.41], abs=0.001)


def test_an_absent_thing_and_an_unknown_one_match_nothing(client):
    absent, unknown = ask(client, "airplanes"), ask(client, "asdfghjkl")
    assert (absent["is_known"], absent["regions"]) == (True, [])
    assert not unknown["is_known"] and "regions" not in unknown and unknown["nearest"]


@pytest.mark.parametrize("photos", [False, True])
def test_only_what_was_found_is_lit_and_a_cover_is_lit_within_its_tile(tmp_path, photos):
    scenes = [write_photo(tmp_path / f"{colour}.png", colour) for colour in ("red", "blue")]
    scenes = scenes if photos else write_scene(tmp_path / "a.tif", ["red blue"])
    client = client_for(scenes, tmp_path / "a.gpkg")
    red, blue = (centre_of(find(client, colour)[0]) for colour in ("red", "blue"))
    quarter = (abs(find(client, "blue")[0]["outline"][0][0][0] - blue[0]) / 2, 0)
    points = red, blue - quarter, blue + quarter
    alphas = [pixel_at(client, point, "found", q="water")[3] for point in points]
    assert alphas == [SHADED, CLEAR, SHADED]
    assert pixel_at(client, ask(client, "water")["regions"][0]["pin"], "found", q="water")[3] == 0


def test_a_match_is_drawn_only_over_its_own_scene(tmp_path):
    scenes = [
        write_scene(tmp_path / folder / "ortho.tif", [colours])
        for folder, colours in (("spring", "red green"), ("autumn", "yellow green"))
    ]
    client = client_for(scenes, tmp_path / "a.gpkg")
    (region,) = ask(client, "houses")["regions"]
    assert region["is_hidden"] and region["tile"]["scene_name"] == "spring/ortho.tif"
    point, spring = centre_of(find(client, "red")[0]), {"scene": region["tile"]["scene"]}
    for top, colour, alpha in (({}, "yellow", SHADED), (spring, "red", CLEAR)):
        assert colour_at(client, point, **top) == colour
        assert pixel_at(client, point, "found", q="houses", **top)[3] == alpha
    assert not ask(client, "houses", **spring)["regions"][0]["is_hidden"]


def test_a_layer_with_no_tags_knows_nothing_until_it_is_taught(quilt):
    client = client_of(quilt)
    answer = ask(client, "blue houses")
    assert not answer["is_known"] and answer["to_judge"][0]["caption"] == "a blue field"
    assert not ask(client, "houses")["is_known"]
    assert "ha" in client.get("/map/summary").json()["paragraph"]


def test_a_thumbnail_is_its_own_scenes_even_under_another(tmp_path):
    scenes = [write_scene(tmp_path / f"{colour}.tif", [colour]) for colour in ("red", "blue")]
    content = client_for(scenes, tmp_path / "a.gpkg").get("/map/thumbnail/0").content
    red, _, blue = Image.open(io.BytesIO(content)).convert("RGB").getpixel((30, 30))
    assert red > 150 > blue
