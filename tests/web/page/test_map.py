"""The page itself, in headless Chromium."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from crsr.web.app import create_app
from tests.fakes import FakeCaptioner
from tests.maps.scenes import colours_of, read_frame, run_map, save_frame, write_scene
from tests.web.serving import running

pytestmark = pytest.mark.slow

MARKUP = "<img id=injected src=x>"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@contextmanager
def visit(browser, layer=None, path=""):
    """Yields the page, and fails if it logs an error or asks another server for anything."""
    faults = []

    def on_console(message):
        if message.type == "error" and "status of 400" not in message.text:
            faults.append(message.text)

    def on_request(request):
        if not request.url.startswith((address, "data:", "blob:")):
            faults.append(request.url)

    with running(create_app(layer, captioner=FakeCaptioner())) as address:
        with browser.new_context() as context:
            page = context.new_page()
            page.on("console", on_console)
            page.on("pageerror", faults.append)
            page.on("request", on_request)
            page.goto(address + path)
            yield page
        assert faults == []


def search(page, words):
    page.get_by_role("searchbox").fill(words)
    page.keyboard.press("Enter")


def test_a_click_on_the_map_shows_the_tile_there(browser, quilt):
    with visit(browser, quilt) as page:
        expect(page.locator(".leaflet-tile-loaded").first).to_be_visible()
        box = page.locator("#canvas").bounding_box()
        page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2 + 60)
        expect(page.locator(".details .caption")).to_have_text("a purple field")
        expect(page.locator(".details .badge")).to_have_text("Out of domain")


def test_a_search_lists_lights_and_downloads_its_matches(browser, quilt, tmp_path):
    with visit(browser, quilt) as page:
        search(page, "blue")
        expect(page.locator("#hits .caption").first).to_have_text("a blue field")
        expect(page.locator(".pin")).to_have_count(5)
        page.locator("#hits button").first.click()
        expect(page.locator(".details .caption")).to_have_text("a blue field")
        with page.expect_download() as download:
            page.get_by_role("link", name="GeoPackage").click()
        download.value.save_as(tmp_path / download.value.suggested_filename)
        page.get_by_role("searchbox").fill("")
        expect(page.locator(".pin")).to_have_count(0)
    assert colours_of(read_frame(tmp_path / "matches.gpkg"))[0] == "blue"


def test_a_layers_text_stays_text_and_missing_imagery_is_announced(browser, tmp_path):
    layer = run_map(write_scene(tmp_path / "a.tif"), tmp_path / "a.parquet").layer
    frame = read_frame(layer).assign(caption=MARKUP, concepts=MARKUP, source=MARKUP)
    save_frame(frame, layer)
    with visit(browser, layer) as page:
        expect(page.locator("#problems li")).to_have_text(f"{MARKUP}: the file is missing")
        page.locator("#suggestions button").click()
        page.locator("#hits button").first.click()
        expect(page.locator(".details .caption")).to_have_text(MARKUP)
        expect(page.locator("#injected")).to_have_count(0)
