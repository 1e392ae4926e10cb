import base64
import io
import json
import re
import shutil
from datetime import date

import numpy as np
import pytest
import rasterio
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from crsr.cli.main import main
from crsr.errors import InputError
from crsr.finding.summary import summarise
from crsr.maps.colours import LABELS
from crsr.web import report
from crsr.web.report import write_report
from tests.fakes import COLOURS
from tests.finding.layers import make_layer, reshaped, scene
from tests.maps.scenes import read_frame, run_map, save_frame, write_photo, write_scene

MARKUP = "</script><img id=injected src=x>"


@pytest.fixture
def layer(tmp_path):
    return run_map(write_scene(tmp_path / "private" / "a.tif"), tmp_path / "out" / "t.gpkg").layer


def page_of(layer):
    page = layer.with_suffix(".html")
    assert main(["report", str(layer), "-o", str(page)]) == 0
    return page


def data_of(page):
    return json.loads(re.search(r'"application/json">(.*?)</script>', page.read_text("utf-8"))[1])


def colour_under(data, row):
    x, y = np.reshape(data["outlines"][row][0], (-1, 2)).mean(axis=0)
    for (left, top, right, bottom), url in data["pictures"]:
        if left <= x < right and top <= y < bottom:
            picture = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("RGB")
            at = (x - left) / (right - left), (y - top) / (bottom - top)
            return picture.getpixel(tuple(int(n) for n in np.multiply(at, picture.size)))
    return None


@pytest.mark.parametrize("kind", ["scene", "far apart", "photos"])
def test_each_tile_lies_on_its_own_imagery(tmp_path, kind):
    scenes = [write_scene(tmp_path / "a.tif")]
    if kind == "far apart":
        scenes.append(write_scene(tmp_path / "b.tif", ["blue red"], crs="EPSG:32755"))
    elif kind == "photos":
        scenes = [write_photo(tmp_path / f"{colour}.png", colour) for colour in ("red", "blue")]
    summary = run_map(scenes, tmp_path / "t.gpkg")
    data = data_of(page_of(summary.layer))
    assert len(data["outlines"]) == summary.tiles
    for row, caption in enumerate(data["columns"]["caption"]):
        assert colour_under(data, row) == pytest.approx(COLOURS[caption.split()[1]], abs=30)


def test_it_holds_no_path_secret_or_column_of_the_users(layer, tmp_path, caplog):
    frame = read_frame(layer).assign(note="my secret")
    frame.loc[0, "source"] = str(tmp_path / "private" / "gone.tif")
    frame.loc[1, "source"] = "https://ann:secret@example.com/private/b.tif?token=se/secret"
    save_frame(frame, layer)
    page = page_of(layer)
    assert data_of(page)["columns"]["source"][:3] == ["gone.tif", "b.tif", "a.tif"]
    text = page.read_text("utf-8")
    assert not re.search(f"secret|private|https?:|{re.escape(tmp_path.name)}", text)
    assert "2 of the scenes could not be included" in text and "no imagery" in caplog.text


def test_imagery_that_cannot_be_compressed_still_fits(tmp_path, monkeypatch):
    noise = write_scene(tmp_path / "a.tif", ["red " * 12] * 12)
    with rasterio.open(noise, "r+") as raster:
        raster.write(np.random.default_rng(0).integers(1, 256, (3, 768, 768), np.uint8))
    monkeypatch.setattr(report, "PAGE_BYTES", 150_000)
    monkeypatch.setattr(report, "_LEAST_IMAGERY_BYTES", 0)
    data = data_of(page_of(run_map(noise, tmp_path / "t.gpkg").layer))
    assert 100_000 < len(json.dumps(data, separators=(",", ":"))) < 151_000
    assert all(colour_under(data, row) for row in range(144))


def test_the_summary_and_the_chart_give_the_covers(tmp_path):
    layer = make_layer(tmp_path / "t.gpkg", scene("WWWH", date=date(2024, 5, 17)))
    text = page_of(layer.path).read_text("utf-8")
    assert str(summarise(layer)) in text and "2024-05-17" in text
    bars = re.findall(r'"row">(.*?)</th>.*?width: (.*?)%; background: (.*?)"', text, re.DOTALL)
    assert [bar[1:] for bar in bars] == [("75.0", LABELS["water"]), ("25.0", LABELS["buildings"])]
    assert bars[0][0] == "water"


def test_only_a_report_is_replaced(layer):
    page, before = page_of(layer), layer.read_bytes()
    assert page_of(layer) == page
    page.write_text("mine")
    assert [main(["report", str(layer), "-o", str(path)]) for path in (page, layer)] == [2, 2]
    assert (page.read_text(), layer.read_bytes()) == ("mine", before)


def test_too_many_tiles_are_refused(layer, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MAX_TILES", 4)
    with pytest.raises(InputError, match="has 5 tiles, and a report holds up to 4"):
        write_report(layer, tmp_path / "page.html")


@pytest.mark.slow
def test_a_reader_clicks_and_filters_with_no_network(layer):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on the PATH")
    frame = read_frame(layer).assign(label=["houses", "grass", MARKUP, "grass", None])
    frame.loc[2, "caption"] = MARKUP
    save_frame(frame, layer)
    write_report(layer, path := layer.with_suffix(".html"), title=MARKUP)
    faults = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda r: r.url.startswith(("data:", "file:")) or faults.append(r.url))
        page.goto(path.as_uri())
        box = page.locator("#map").bounding_box()
        page.locator("#map").click(position={"x": box["width"] / 2, "y": box["height"] * 0.35})
        expect(page.locator("#details strong")).to_have_text("a green field")
        page.locator("#legend button", has_text="grass").click()
        expect(page.locator("#tiles li")).to_have_text(["a green field", "a yellow field"])
        page.locator("#legend button", has_text="grass").click()
        page.fill("#filter", "IMG script")
        page.locator("#tiles button").click()
        expect(page.locator("#details strong")).to_have_text(MARKUP)
        assert page.locator("#injected").count() == 0
    assert faults == []


def test_a_photo_that_is_only_a_point_is_a_dot(tmp_path):
    tiles = reshaped(scene("WH"), lambda shape: shape.centroid)
    data = data_of(page_of(make_layer(tmp_path / "t.gpkg", tiles).path))
    assert [[len(ring) for ring in outline] for outline in data["outlines"]] == [[2], [2]]
