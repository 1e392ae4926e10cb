"""Describing images on the page."""

import csv
import json
import time

import numpy as np
import pytest
import rasterio

from tests.fakes import FakeCaptioner
from tests.maps.scenes import paint, write_photo
from tests.web.browsers import Chromium, eventually
from tests.web.serving import file_server, photo

pytestmark = pytest.mark.slow

MARKUP = "<img id=injected src=x>"


@pytest.fixture
def photos(tmp_path):
    return lambda *colours: [write_photo(tmp_path / f"{c}.png", c.rstrip("123")) for c in colours]


def choose(tab, paths):
    tab.shows("#upload-limit", "32 MiB")
    tab.choose(paths)


def test_images_become_cards_in_plain_words_and_a_bad_one_says_why(tab, visit, photos, tmp_path):
    (tmp_path / "notes.txt").write_text("words")
    visit()
    marked_up = write_photo(tmp_path / f"{MARKUP}.png", "green")
    choose(tab, [marked_up, tmp_path / "notes.txt", *photos("purple")])
    tab.shows(".crsr-caption", ["a green field", "a purple field"])
    tab.shows(".crsr-name", [f"{MARKUP}.png", "purple.png"])
    tab.shows("dt", "Dropped of those, the ones it was not sure enough of")
    tab.shows("figcaption", "Each row is a word of the caption")
    tab.shows(".crsr-warning", "Out of domain")
    tab.shows(".failed", "not an image")
    tab.shows("#batch-status", ["2 captions · 1 failed"])
    assert tab.texts("#injected, .retry, #retry-all") == []


def test_captions_are_copied_downloaded_kept_and_cleared(tab, visit, photos, tmp_path):
    visit()
    choose(tab, [*photos("red"), write_photo(tmp_path / "=1+1.png", "blue")])
    tab.shows("#batch-status", ["2 captions"])
    tab.reload()
    tab.shows(".crsr-caption", ["a red field", "a blue field"])
    rows = csv.DictReader(tab.download("#save-csv").read_text().splitlines())
    assert [(row["image"], row["caption"]) for row in rows] == [
        ("red.png", "a red field"),
        ("'=1+1.png", "a blue field"),
    ]
    lines = tab.download("#save-jsonl").read_text().splitlines()
    assert [json.loads(line)["image"] for line in lines] == ["red.png", "=1+1.png"]

    tab.run("() => { navigator.clipboard.writeText = async (words) => (window.copied = words); }")
    tab.click(".copy")
    eventually(lambda: tab.run("() => window.copied"), "a red field")
    tab.click("#copy-all")
    eventually(
        lambda: tab.run("() => window.copied"), "red.png: a red field\n=1+1.png: a blue field"
    )

    tab.click(".remove")
    tab.shows(".crsr-caption", ["a blue field"])
    tab.click("#clear-all")
    choose(tab, photos("green"))
    tab.shows("#batch-status", ["1 caption"])
    tab.reload()
    tab.shows(".crsr-caption", ["a green field"])


def test_a_batch_counts_its_progress_and_retries_its_failures(tab, visit, photos):
    site = visit(held="/api/caption")
    choose(tab, photos("red", "green", "blue"))
    tab.shows("#batch-status", ["Describing 1 of 3"])
    site.passes = 1
    tab.shows("#batch-status", ["Describing 2 of 3"])
    site.failing, site.held = "/api/caption", None
    tab.shows("#batch-status", ["1 caption · 2 failed"])
    site.failing = None
    tab.click(".retry")
    tab.shows("#batch-status", ["2 captions · 1 failed"])
    tab.click("#retry-all")
    tab.shows(".crsr-caption", ["a red field", "a green field", "a blue field"])


def test_a_new_card_comes_into_view(tab, visit, photos):
    visit(size=(390, 600))
    choose(tab, photos("red1", "red2", "red3"))
    tab.shows("#batch-status", ["3 captions"])
    tab.run("() => document.querySelector('.entry:last-child').scrollIntoView()")
    tab.choose(photos("blue"))
    tab.shows("#batch-status", ["4 captions"])
    assert tab.box("#batch")["bottom"] <= tab.box(".entry")["top"] < 500
    assert tab.run("() => document.documentElement.scrollWidth") == 390


def test_bands_are_asked_of_the_file_that_needs_them_and_of_no_other(tab, visit, photos, tmp_path):
    red, green, blue = paint(["red"]).transpose(2, 0, 1).astype(np.uint16)
    with rasterio.open(tmp_path / "six.tif", "w", "GTiff", 64, 64, 6, dtype="uint16") as file:
        file.write(np.stack([blue, green, red, green, green, green]))
    visit()
    choose(tab, [tmp_path / "six.tif"])
    for typed, reply in (("red", "three band numbers"), ("9,2,1", "does not fit its 6")):
        tab.fill("[name=bands]", typed)
        tab.press("Enter")
        tab.shows(".failed", reply)
    tab.fill("[name=bands]", "3 2 1")
    tab.press("Enter")
    tab.shows(".crsr-name", ["six.tif · bands 3 2 1"])
    tab.choose(photos("blue"))
    tab.shows(".crsr-caption", lambda texts: len(texts) == 2 and texts[0] == "a blue field")


def test_a_dropped_folder_gives_its_images(tab, visit, quilt, tmp_path):
    if not isinstance(tab, Chromium):
        pytest.skip("only Chromium can be made to drop a real folder")
    write_photo(tmp_path / "trip/b/blue.png", "blue")
    write_photo(tmp_path / "trip/a.PNG", "red")
    (tmp_path / "trip/notes.txt").write_text("words")
    (tmp_path / "empty").mkdir()
    visit(quilt)
    tab.shows("#layer-name", ["quilt.gpkg"])
    devtools = tab.page.context.new_cdp_session(tab.page)
    folders = [str(tmp_path / name) for name in ("trip", "empty")]
    data = {"items": [], "files": folders, "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": step, "x": 600, "y": 300, "data": data})
    tab.shows(".crsr-name", ["trip/a.PNG", "trip/b/blue.png"])
    tab.shows(".failed", "there is no image in this folder")


def test_the_api_docs_work_offline(tab, visit):
    visit(path="docs")
    tab.shows(".opblock-summary-path", "/health")
    time.sleep(1)  # Swagger UI lists the operations before it has finished reading them.
    tab.click(".opblock-summary-path", "/health")
    tab.shows(".responses-table", "Successful Response")
    time.sleep(1)
    tab.click("button.execute")
    tab.shows(".live-responses-table", '"model": "fake"')


def test_another_sites_page_gets_nothing_captioned(tab, visit, tmp_path):
    post = """([address, bytes]) => {
        const body = new FormData();
        body.append("image", new File([new Uint8Array(bytes)], "a.png"));
        const options = { method: "POST", mode: "no-cors", body };
        return fetch(`${address}api/caption`, options).then(() => {}, () => {});
    }"""
    address = visit(captioner=(model := FakeCaptioner())).address
    with file_server(tmp_path) as (other_site, _):
        for site, captioned in ((other_site, 0), (address, 1)):
            tab.open(site)
            tab.run(post, [address, list(photo("red"))])
            assert model.captioned == captioned
