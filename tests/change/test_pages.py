"""A layer of changes in `serve` and `report`."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from tests.change.dates import BEFORE, run_change, write_dates
from tests.fakes import COLOURS
from tests.maps.scenes import read_frame, run_map, save_frame, write_photo
from tests.web.serving import client_of, colour_at
from tests.web.test_report import colour_under, data_of, page_of

AFTER = (BEFORE[0], "green red red blue red")
BUILT = 7


@pytest.fixture
def layer(tmp_path):
    dates = write_dates(tmp_path / "private", after=AFTER)
    return run_change(*dates, tmp_path / "out" / "c.gpkg")[0].layer


def is_near(pixel, colour):
    return np.abs(np.subtract(pixel, COLOURS[colour])).max() < 45


def thumbnail(client, **parameters):
    content = client.get(f"/map/thumbnail/{BUILT}", params=parameters).content
    return np.asarray(Image.open(io.BytesIO(content)).convert("RGB")).mean((0, 1))


def test_the_server_lists_the_changes_and_draws_both_dates(layer):
    client = client_of(layer)
    (tile,) = client.get("/map/changes").json()
    middle = np.reshape(tile["box"], (2, 2)).mean(axis=0)
    assert (tile["row"], tile["caption"]) == (BUILT, "Houses were built on bare ground.")
    assert (colour_at(client, middle, before=True), colour_at(client, middle)) == ("yellow", "red")
    assert is_near(thumbnail(client, before=True), "yellow")
    assert "ha newly built on" in client.get("/map/summary").json()["paragraph"]
    assert client.get("/map").json()["legend"][0]["title"] == "changed"


def test_a_layer_of_one_date_has_no_earlier_imagery(tmp_path):
    client = client_of(run_map(write_dates(tmp_path)[0], tmp_path / "m.gpkg").layer)
    assert client.get("/map/thumbnail/0", params={"before": True}).status_code == 404
    assert client.get("/map/changes").json() == []


def test_a_layer_cannot_name_a_private_photograph_as_its_earlier_date(layer, tmp_path):
    write_photo(tmp_path / "secret.png", *BEFORE)
    save_frame(read_frame(layer).assign(before_source="../secret.png"), layer)
    client = client_of(layer)
    assert not thumbnail(client, before=True).any()
    assert "--trust-sources" in client.get("/api/layer").json()["problems"][0]


def test_a_report_holds_both_dates_with_the_largest_change_first(layer):
    page = page_of(layer)
    data = data_of(page)
    assert data["order"][0] == BUILT
    assert is_near(colour_under(data, BUILT), "red")
    assert is_near(colour_under(data | {"pictures": data["earlier"]}, BUILT), "yellow")
    assert "ha newly built on" in page.read_text("utf-8")
    assert "private" not in page.read_text("utf-8")


@pytest.mark.slow
def test_a_reader_slides_between_the_dates(layer):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        page.goto(page_of(layer).as_uri())
        page.uncheck("#tint")
        page.locator("#tiles button").first.click()
        expect(page.locator("#details canvas")).to_be_visible()
        for position, colour in (("0", "red"), ("1", "yellow")):
            page.fill("#swipe", position)
            shown = Image.open(io.BytesIO(page.locator("#map").screenshot())).convert("RGB")
            assert is_near(shown.getpixel((shown.width * 11 // 20, shown.height // 2)), colour)
