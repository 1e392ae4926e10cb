import logging
from uuid import uuid4

import numpy as np
import pytest
import rasterio

from crsr.errors import InputError
from crsr.imagery.reading import read_image
from crsr.imagery.samples import Window
from crsr.imagery.scene import Scene
from crsr.imagery.urls import without_credentials
from tests.imagery.rasters import column, mapped, read_whole, texture, write_raster

GROUND = texture(1024, 1024)


@pytest.fixture
def server(online):
    if not (path := online.folder / "cog.tif").exists():
        cog = write_raster(path, GROUND, driver="COG", blocksize=128).read_bytes()
        (online.folder / "cut.tif").write_bytes(cog[: len(cog) // 2])
        (online.folder / "page.tif").write_text("<html>Sign in</html>")
    (online.folder / "sent.log").write_text("")
    return online


@pytest.fixture
def url(server):
    """One that GDAL has no memory of."""
    return server.url("cog.tif", f"nonce={uuid4().hex}")


def test_a_window_of_a_cog_costs_a_few_range_requests(server):
    host, folder = server.host, server.folder
    with Scene.open(f"http://ann:secret@{host}/cog.tif?token=secret&v=1") as scene:
        assert scene.name == f"http://{host}/cog.tif"
        rgb, _ = scene.read(Window(512, 512, 100, 100), (100, 100))
    np.testing.assert_array_equal(rgb, GROUND[512:612, 512:612])
    sent = sum(map(int, (folder / "sent.log").read_text().split()))
    assert 0 < sent < (folder / "cog.tif").stat().st_size / 10


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("gone.tif?token=secret", "404"),
        ("cog.tif?token=wrong-secret", "403"),
        ("cut.tif?token=secret", "cut off"),
        ("page.tif?token=secret", "not an image"),
    ],
)
def test_no_message_holds_a_credential(server, capfd, path, cause):
    with pytest.raises(InputError, match=cause) as raised:
        read_image(f"http://ann:secret@{server.host}/{path}")
    assert raised.value.__cause__ is None
    assert "secret" not in f"{raised.value} {capfd.readouterr()}"


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("https://ann:p@ss@host/a@2x.tif?sig=1#x", "https://host/a@2x.tif"),
        ("https://ann:p#ss?@host/a.tif", "https://host/a.tif"),
        ("/vsicurl/https://ann:pass@host/a.tif?sig=1", "/vsicurl/https://host/a.tif"),
        ("/vsizip//vsicurl/https://ann:pass@host/a.zip", "/vsizip//vsicurl/https://host/a.zip"),
        ("https://ann:pa/ss@host/a.tif", "https://host/a.tif"),
        ("https://host:8080/a@2x.tif", "https://host:8080/a@2x.tif"),
        ("https://host/get?sig=1&file=a.tif&k=2", "https://host/get?file=a.tif"),
        ("https://host/get?path=https%3A%2F%2Fb%3Fsig%3D1", "https://host/get"),
        ("https://host/t?key=1&a={x}&b={y}#zoom=9", "https://host/t?a={x}&b={y}#zoom=9"),
        ("/vsicurl?cookie=1&url=https%3A%2F%2Fhost%2Fa.tif%3Fsig%3D1", "https://host/a.tif"),
        ("photos/ann@home/why?.jpg", "photos/ann@home/why?.jpg"),
    ],
)
def test_names_without_credentials(source, shown):
    assert without_credentials(source) == shown


@pytest.mark.parametrize(
    "faults",
    [
        {"refuse_head": True},
        {"fail": 503, "times": 2},
        {"fail": 503, "times": 2, "beyond": 100_000},
        {"fail": "drop", "times": 2, "beyond": 100_000},
        {"fail": "drop", "times": 2},
    ],
    ids=str,
)
def test_a_passing_fault_costs_nothing(server, url, faults):
    server.misbehave(**faults)
    np.testing.assert_array_equal(read_whole(url)[0], GROUND)


@pytest.mark.parametrize("beyond", [0, 100_000])
@pytest.mark.parametrize(
    ("fail", "cause"),
    [(403, "answered 403 Forbidden"), (503, "answered 503"), ("drop", "connection failed")],
)
def test_a_lasting_fault_is_named_and_logs_no_secret(
    server, url, caplog, capfd, fail, cause, beyond
):
    server.misbehave(fail=fail, beyond=beyond)
    with caplog.at_level(logging.DEBUG), pytest.raises(InputError, match=cause) as raised:
        read_whole(url)
    assert "damaged" not in str(raised.value)
    assert "secret" not in f"{raised.value} {caplog.text} {capfd.readouterr()}"


def test_the_users_gdal_settings_hold(server, url):
    server.misbehave(fail=503, times=10)
    with rasterio.Env(GDAL_HTTP_MAX_RETRY="0"), pytest.raises(InputError, match="503"):
        read_whole(url)
    assert len(server.requests()) == 2  # The second is to learn the cause.
    with rasterio.Env(GDAL_HTTP_MAX_RETRY="12", GDAL_HTTP_RETRY_DELAY="0.00001"):
        assert read_whole(url)[1].all()


def test_a_scene_is_mapped_in_far_fewer_requests_than_tiles(server, url, tmp_path):
    assert len(mapped(url, tmp_path / "t.parquet", tile_size="64px")) == 256
    assert len(server.requests()) < 25


@pytest.mark.parametrize(
    ("parameter", "endings"), [("file", ["?file=1.tif", "?file=2.tif"]), ("key", ["", "#2"])]
)
def test_urls_that_differ_in_their_query_are_two_sources(server, tmp_path, parameter, endings):
    for number in (1, 2):
        write_raster(server.folder / f"{number}.tif", texture(seed=number))
    urls = [server.url("get", f"{parameter}={number}.tif") for number in (1, 2)]
    layer = mapped(urls, tmp_path / "t.parquet")
    assert column(layer, "source") == [f"http://{server.host}/get{ending}" for ending in endings]


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("https://h/v1/9fK2mQ7xL0pZ4rT8wB3n/{z}/{x}/{y}.png", "https://h/v1/***/{z}/{x}/{y}.png"),
        (
            "https://h/ogc/wms/5b1c2f0e-7a3d-4e8b-9c6f-0d2e4a6b8c1d?SERVICE=WMS",
            "https://h/ogc/wms/***?SERVICE=WMS",
        ),
        ("https://h/World_Imagery_2023_25cm/{z}/{x}/{y}", None),
        ("https://h/5b1c2f0e7a3d4e8b9c6f0d2e/ortho.tif", None),
    ],
)
def test_a_key_in_a_services_path_is_hidden(source, shown):
    assert without_credentials(source) == (shown or source)
