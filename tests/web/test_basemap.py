"""Nothing here fetches a basemap: only a browser ever does."""

import pytest

from crsr.errors import UsageError
from crsr.web.basemap import Basemap
from tests.maps.scenes import run_map, write_photo
from tests.web.serving import client_of


def pictures_allowed(client):
    return client.get("/").headers["content-security-policy"].partition("img-src ")[2].split()


def test_the_page_may_reach_the_named_basemap_and_nothing_else(quilt):
    assert pictures_allowed(client_of(quilt)) == ["'self'", "data:", "blob:"]
    client = client_of(quilt, basemap="https://{s}.tiles.example/{z}/{x}/{y}.png?key=1")
    assert pictures_allowed(client)[3:] == ["https://*.tiles.example"]


def test_a_provider_is_known_by_name_and_credited():
    basemap = Basemap.named("openstreetmap mapnik")
    assert "{z}/{x}/{y}" in basemap.url and "OpenStreetMap" in basemap.attribution


@pytest.mark.parametrize(
    "name",
    [
        "",
        "no such map",
        "MapBox",
        "https://tiles.example/wms",
        "file:///{z}/{x}/{y}",
        "https://tiles.example; script-src */{z}/{x}/{y}",
        "https://tiles.example/{z}/{x}/{y}?key={key}",
    ],
)
def test_what_is_no_basemap_is_refused(name):
    with pytest.raises(UsageError):
        Basemap.named(name)


def test_a_basemap_needs_a_place_on_earth(tmp_path):
    layer = run_map(write_photo(tmp_path / "a.png", "red"), tmp_path / "a.gpkg").layer
    with pytest.raises(UsageError, match="needs a georeferenced layer"):
        client_of(layer, basemap="OpenStreetMap.Mapnik")
