import pytest

from tests.maps.scenes import FORMATS, NORTH, WEST, colours_of, read_frame, run_map, write_photo
from tests.web.serving import centre_of, client_of, find


@pytest.fixture(scope="module")
def client(quilt):
    return client_of(quilt)


def test_the_layer_is_described(client):
    facts = client.get("/api/layer").json()
    assert (facts["name"], facts["tiles"], facts["out_of_domain"]) == ("quilt.gpkg", 5, 1)
    assert facts["crs"] == "WGS 84 / UTM zone 33N"
    assert facts["concepts"][0] == "field" and "purple" not in facts["concepts"]
    assert facts["problems"] == []


def test_search_returns_the_best_tiles_with_their_places(client):
    best, second = find(client, "something green", top=2)
    assert best["caption"] == "a green field" and best["score"] > second["score"]
    assert best["bounds"] == [WEST + 64, NORTH - 64, WEST + 128, NORTH]


@pytest.mark.parametrize("query", ["q=", "q=%20", "q=" + "a" * 501, "q=a&top=0", "q=a&top=1001"])
def test_queries_are_bounded(client, query):
    assert client.get(f"/api/search?{query}").status_code == 422


def test_a_click_finds_the_tile_under_it(client):
    x, y = centre_of(find(client, "yellow")[0])
    assert client.get("/map/at", params={"x": x, "y": y}).json()["caption"] == "a yellow field"
    assert client.get("/map/at", params={"x": 250, "y": 160}).json() is None


@pytest.mark.parametrize("path", ["thumbnail/5", "colours/1/0/2", "imagery/99999999/0/0"])
def test_there_is_nothing_beyond_the_map(client, path):
    assert client.get(f"/map/{path}").status_code == 404


@pytest.mark.parametrize("suffix", FORMATS)
def test_matches_download_as_a_file_that_opens_in_place(client, suffix, tmp_path):
    response = client.get("/api/search/download", params={"q": "blue", "top": 2, "format": suffix})
    (path := tmp_path / f"matches.{suffix}").write_bytes(response.content)
    frame = read_frame(path).to_crs(32633)
    assert colours_of(frame)[0] == "blue"
    assert list(frame["score"]) == [hit["score"] for hit in find(client, "blue", top=2)]
    assert list(frame["source"]) == ["scene.tif"] * 2
    assert frame.geometry[0].bounds[:2] == pytest.approx((WEST + 128, NORTH - 64), abs=0.05)


def test_pixel_coordinates_are_not_offered_as_geojson(tmp_path):
    client = client_of(run_map(write_photo(tmp_path / "a.png", "red"), tmp_path / "a.gpkg").layer)
    assert client.get("/api/layer").json()["formats"] == ["gpkg", "parquet", "fgb", "csv"]
    assert client.get("/api/search/download?q=red&format=geojson").status_code == 400
