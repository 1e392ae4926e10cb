import io
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import ExifTags, Image

from crsr.imagery import photos
from crsr.web import caption_routes
from tests.maps.scenes import paint, write_scene
from tests.reports.samples import Page
from tests.web.serving import client_of, file_server, photo, upload, vrt_of


@pytest.fixture(scope="module")
def client():
    return client_of()


def test_an_upload_gets_the_record_that_the_command_line_prints(client):
    record = upload(client, photo("green"), "prés.png").json()
    assert record.pop("confidence") > 0.9
    assert record == {
        "image": "prés.png",
        "caption": "a green field",
        "concepts": ["green", "field"],
        "in_domain": True,
        "reason": None,
        "label": None,
        "tags": {},
    }


def test_the_explanation_and_the_card_come_when_asked_for(client):
    record = upload(client, photo("purple"), "<b>.png", explain=True, card=True).json()
    assert record["explanation"]["dropped"] == ["river"]
    assert record["explanation"]["attention"][1] == [0.9, 0.1]
    card = Page(record["card"])
    assert card.texts("crsr-name") == ["<b>.png"]
    assert len(card.texts("crsr-warning")) == 1
    assert not card.tagged("b") and not card.tagged("style")


def test_bands_can_be_chosen(client, tmp_path):
    scene = write_scene(tmp_path / "a.tif", ["red"]).read_bytes()
    assert upload(client, scene, bands="3, 2, 1").json()["caption"] == "a blue field"
    assert upload(client, scene, bands="9").status_code == 400
    assert upload(client, scene, bands="1,2").status_code == 422


@pytest.mark.parametrize("data", [b"", b"not an image", photo("red")[:200]])
def test_a_bad_file_is_refused_by_name(client, data):
    response = upload(client, data, "broken.png")
    assert response.status_code == 400
    assert response.json()["detail"].startswith("broken.png: ")


def test_an_avif_that_cannot_be_decoded_is_refused(client):
    Image.fromarray(paint(["red"])).save(encoded := io.BytesIO(), "AVIF")
    head, mark, pixels = encoded.getvalue().partition(b"mdat")
    response = upload(client, head + mark + bytes(len(pixels)), "a.avif")
    assert (response.status_code, response.json()["detail"][:8]) == (400, "a.avif: ")


def test_a_webp_has_a_lower_limit_and_says_so(client, monkeypatch):
    monkeypatch.setattr(photos, "_MOST_COPIED_PIXELS", 4000)
    Image.fromarray(paint(["red"])).save(encoded := io.BytesIO(), "WEBP")
    assert "send a JPEG" in upload(client, encoded.getvalue()).json()["detail"]
    assert upload(client, photo("red")).is_success


@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP", "TIFF"])
def test_a_large_photograph_is_turned_upright_as_it_is_shrunk(format):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    Image.fromarray(paint(["red " * 33 + "blue"])).save(encoded := io.BytesIO(), format, exif=exif)
    pixels = caption_routes.read_upload(encoded.getvalue(), "a").pixels
    assert (pixels.shape[:2], pixels[-9, 9].argmax()) == ((1088, 32), 2)


def test_uploads_are_decoded_one_at_a_time(monkeypatch):
    threads, read = set(), caption_routes.read_upload

    def slow_read(*arguments, **options):
        threads.add(threading.get_ident())
        time.sleep(0.02)
        return read(*arguments, **options)

    monkeypatch.setattr(caption_routes, "read_upload", slow_read)
    client = client_of()
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: upload(client, photo("red")).is_success, range(4)))
    assert len(threads) == 1


def test_a_second_image_is_refused_and_not_ignored(client):
    files = [("image", ("a.png", photo("red"))), ("image", ("b.png", photo("blue")))]
    assert "one image a request" in client.post("/api/caption", files=files).json()["detail"]


def test_neither_content_nor_name_reaches_a_file_or_a_url(client, tmp_path):
    secret = write_scene(tmp_path / "secret.tif", ["red"])
    with file_server(tmp_path) as (address, requests):
        for place in (str(secret), f"/vsicurl/{address}/secret.tif"):
            assert upload(client, vrt_of(place).encode(), "a.vrt").status_code == 400
            assert upload(client, place.encode(), place).status_code == 400
            assert upload(client, photo("blue"), place).json()["caption"] == "a blue field"
    assert requests == []
