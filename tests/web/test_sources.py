"""What a layer, which may be a stranger's, can make the server open."""

import json

import pytest
import rasterio

from crsr.errors import InputError
from crsr.maps.layer import Layer
from crsr.maps.search import search, write_hits
from tests.fakes import FakeCaptioner
from tests.maps.scenes import read_frame, run_map, save_frame, write_photo, write_scene
from tests.web.serving import centre_of, client_of, colour_at, file_server, find, vrt_of


def layer_naming(source, folder, scene=write_scene):
    layer = run_map(scene(folder / "scene.tif"), folder / "a.parquet").layer
    save_frame(read_frame(layer).assign(source=str(source)), layer)
    return layer


def shown(layer, **options):
    """The colour where the red tile is, and what the page says of it."""
    client = client_of(layer, **options)
    colour = colour_at(client, centre_of(find(client, "red")[0]))
    return colour, " ".join(client.get("/api/layer").json()["problems"])


def test_a_missing_scene_is_grey_and_named(tmp_path):
    assert shown(layer_naming("gone.tif", tmp_path)) == ("grey", "gone.tif: the file is missing")


def test_a_damaged_scene_is_grey_and_named(tmp_path):
    layer = layer_naming("scene.tif", tmp_path)
    (tmp_path / "scene.tif").write_bytes((tmp_path / "scene.tif").read_bytes()[:5000])
    colour, problem = shown(layer)
    assert colour == "grey" and problem.startswith("scene.tif: the image is damaged")


def test_imagery_of_the_layers_own_place_may_be_in_any_folder(tmp_path):
    assert shown(layer_naming(write_scene(tmp_path / "a.tif"), tmp_path / "out")) == ("red", "")


def test_imagery_of_another_place_is_not_shown(tmp_path):
    layer = layer_naming(write_scene(tmp_path / "a.tif", west=400_000), tmp_path / "out")
    assert shown(layer)[1].endswith("it does not lie under its tiles")


@pytest.mark.parametrize("source", ["../private.png", "link.png"])
def test_a_photograph_outside_the_layers_folder_needs_trust(tmp_path, source):
    private = write_photo(tmp_path / "private.png", "blue")
    layer = layer_naming(source, tmp_path / "sent", lambda path: write_photo(path, "red"))
    (tmp_path / "sent/link.png").symlink_to(private)
    colour, problem = shown(layer)
    assert colour == "grey" and "--trust-sources" in problem
    assert shown(layer, trust_sources=True) == ("blue", "")


def test_photographs_that_the_user_mapped_are_shown_from_any_folder(tmp_path, monkeypatch):
    write_photo(tmp_path / "photos/a.png", "red")
    layer = run_map(tmp_path / "photos", tmp_path / "out/album.parquet").layer
    assert shown(layer) == ("red", "")
    write_hits(
        opened := Layer.open(layer),
        search(opened, "red", captioner=FakeCaptioner()),
        hits := tmp_path / "b/hits.gpkg",
    )
    assert shown(hits) == ("red", "")

    with monkeypatch.context() as another_user:
        another_user.setenv("CRSR_CACHE", str(tmp_path / "theirs"))
        assert shown(layer)[0] == "grey"
    write_photo(tmp_path / "photos/private.png", "blue")
    save_frame(read_frame(layer).assign(source="../photos/private.png"), layer)
    assert shown(layer)[0] == "grey"


def test_a_vrt_needs_trust(tmp_path):
    layer = layer_naming("mosaic.vrt", tmp_path)
    (tmp_path / "mosaic.vrt").write_text(vrt_of(tmp_path / "scene.tif"))
    assert "could refer to other files" in shown(layer)[1]
    assert shown(layer, trust_sources=True) == ("red", "")


def test_overviews_in_a_file_of_their_own_are_welcome(tmp_path):
    layer = layer_naming("scene.tif", tmp_path)
    with rasterio.Env(TIFF_USE_OVR=True), rasterio.open(tmp_path / "scene.tif", "r+") as scene:
        scene.build_overviews([2])
    assert (tmp_path / "scene.tif.ovr").exists()
    assert shown(layer) == ("red", "")


OVERVIEW_FILE = (
    '<PAMDataset><Metadata domain="OVERVIEWS"><MDI key="OVERVIEW_FILE">{}</MDI></Metadata>'
    "</PAMDataset>"
).format


@pytest.mark.parametrize(
    ("source", "file", "content"),
    [
        ("{}/scene.tif", "unused", str),
        ("/vsicurl/{}/scene.tif", "unused", str),
        ("GTIFF_DIR:1:/vsicurl/{}/scene.tif", "unused", str),
        ("disguised.tif", "disguised.tif", vrt_of),
        ("scene.tif", "scene.tif.ovr", vrt_of),
        ("scene.tif", "SCENE.TIF.MSK", vrt_of),
        ("scene.tif", "scene.tif.aux.xml", OVERVIEW_FILE),
    ],
)
def test_no_source_makes_the_server_fetch(tmp_path, source, file, content):
    with file_server(tmp_path) as (address, requests):
        layer = layer_naming(source.format(address), tmp_path)
        (tmp_path / file).write_text(content(f"/vsicurl/{address}/scene.tif"))
        colour, problem = shown(layer)
    assert (colour, requests) == ("grey", [])
    assert "--trust-sources" in problem


def test_no_layer_file_makes_the_server_fetch(tmp_path):
    layer = run_map(write_scene(tmp_path / "a.tif"), tmp_path / "a.geojson").layer
    with file_server(tmp_path) as (address, requests):
        linked = {"crs": {"type": "link", "properties": {"href": f"{address}/crs"}}}
        virtual = (
            f"<OGRVRTDataSource><OGRVRTLayer name='a'><SrcDataSource>{address}/a.geojson"
            "</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>"
        )
        files = {
            "linked.geojson": json.dumps(json.loads(layer.read_text()) | linked),
            "virtual.geojson": virtual,
            "virtual.gpkg": virtual,
        }
        for name, content in files.items():
            (tmp_path / name).write_text(content)
            with pytest.raises(InputError, match="points to another file or address"):
                client_of(tmp_path / name)
    assert requests == []
