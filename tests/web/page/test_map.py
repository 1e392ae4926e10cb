"""The map: asking, marking and correcting, and finding one's way."""

import io
import zipfile
from urllib.parse import parse_qs

import httpx
import numpy as np
import pytest
from PIL import Image, ImageColor

from crsr.finding.find import find
from crsr.maps.colours import colour_of
from crsr.web.app import create_app
from tests.fakes import COLOURS
from tests.maps.scenes import read_frame, save_frame, write_photo, write_scene
from tests.web.browsers import eventually
from tests.web.serving import file_server
from tests.web.tagged import TaggedCaptioner, map_tagged

pytestmark = pytest.mark.slow

MARKUP = "<img id=injected src=x>"
FARM = ("red green blue", "yellow purple green")
RED, GREEN, BLUE, YELLOW, PURPLE, LAWN = range(6)


@pytest.fixture
def farm(tmp_path):
    return map_tagged(write_scene(tmp_path / "farm.tif", FARM), tmp_path / "farm.gpkg")


@pytest.fixture
def visit(visit, tab):
    def visit_map(layer, path="", **options):
        site = visit(layer, path, captioner=TaggedCaptioner(), **options)
        if not site.held:
            eventually(lambda: "at" in address_of(tab))
        return site

    return visit_map


def address_of(tab):
    query = tab.run("() => location.hash").partition("?")[2]
    return {key: value for key, (value,) in parse_qs(query).items()}


def spot(tab, site, row, across=0.5, down=0.5):
    """Where on the screen a point of a tile is, by the view in the page's address."""
    hits = httpx.get(f"{site.address}api/search?q=a&top=999", trust_env=False).json()
    (ring,) = next(np.array(hit["outline"]) for hit in hits if hit["row"] == row)
    point = ring.min(axis=0) + np.ptp(ring, axis=0) * (across, down)
    zoom, latitude, longitude = map(float, address_of(tab)["at"].split("/"))
    middle = longitude, latitude
    if httpx.get(f"{site.address}map", trust_env=False).json()["is_web_mercator"]:
        mercator = np.arcsinh(np.tan(np.radians(latitude)))
        middle = 128 + 128 * np.array([longitude / 180, -mercator / np.pi])
    box = tab.box("#canvas")
    centre = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    return ((point - middle) * 2**zoom + centre).tolist()


def pixel(tab, place):
    x, y = map(round, place)
    picture = Image.open(io.BytesIO(tab.screenshot())).convert("RGB")
    return np.asarray(picture.crop((x - 12, y - 12, x + 12, y + 12))).mean(axis=(0, 1))


def looks(tab, place, colour, *, shaded=False):
    wanted = np.array(COLOURS.get(colour, colour) if isinstance(colour, str) else colour)
    wanted = 0.45 * wanted + 0.55 * np.array([16, 22, 29]) if shaded else wanted
    eventually(lambda: pixel(tab, place), lambda seen: np.abs(seen - wanted).max() < 12)


def ask(tab, words):
    tab.fill("[name=q]", words)
    tab.press("Enter")


def test_the_map_is_coloured_by_label_with_a_legend_and_a_summary(tab, visit, tmp_path):
    rows = ["blue " * 4 + "green " * 14, *["green " * 18] * 3]
    site = visit(map_tagged(write_scene(tmp_path / "a.tif", rows), tmp_path / "a.gpkg"))
    tab.shows("#legend .title", ["grass", "water"])
    tab.shows("#summary", "The imagery covers")
    water = np.array(ImageColor.getrgb(colour_of("water")))
    looks(tab, place := spot(tab, site, 1), 0.4 * water + 0.6 * np.array(COLOURS["blue"]))
    tab.click("#show-colours")
    looks(tab, place, "blue")
    tab.click("#legend button", "water")
    tab.shows("#headline", "4 regions")


def test_a_query_gives_regions_hectares_a_threshold_and_a_download(tab, visit, farm):
    site = visit(farm)
    ask(tab, "houses")
    tab.shows("#headline", ["1 region · 0.41 ha"])
    assert "confidence" not in tab.texts("#answer")[0] and tab.texts(".pin") == ["1"]
    looks(tab, spot(tab, site, RED), "red")
    looks(tab, green := spot(tab, site, GREEN), "green", shaded=True)
    assert list(read_frame(tab.download("#save-found"))["name"]) == ["houses"]

    ask(tab, "houses or cropland")
    tab.shows("#headline", ["1 region · 0.82 ha"])
    ask(tab, "houses and trees")
    tab.shows("#headline", "Nothing matched")
    tab.click("#threshold")
    tab.press("Home")
    tab.shows("#headline", ["1 region · 0.41 ha"])
    tab.shows("#threshold-value", ["5%"])
    looks(tab, green, "green", shaded=True)


def test_what_is_absent_or_unknown_lights_nothing(tab, visit, farm):
    visit(farm)
    for words, remark in (("airplanes", "The likeliest tile"), ("asdfghjkl", "does not know")):
        ask(tab, words)
        tab.shows("#remarks", remark)
        tab.shows("#headline", "Nothing matched")
        assert tab.texts(".pin, #hits li, #downloads") == []
    ask(tab, "something blue")
    tab.shows("#remarks", "something blue")
    tab.click("#rank-tiles")
    tab.shows("#hits .caption", lambda captions: captions[:1] == ["a blue field"])
    assert read_frame(tab.download("#save-found"))["caption"][0] == "a blue field"


def test_a_tiles_panel_has_its_tags_or_its_reason(tab, visit, farm):
    site = visit(farm)
    tab.click_at(*spot(tab, site, RED))
    tab.shows("#tile .chip", ["houses 98%", "trees 30%"])
    tab.shows("#tile .wording", "chance that this caption is right")
    tab.click_at(*spot(tab, site, PURPLE, 0.2))
    tab.shows("#tile .notice", ["Out of domain: it is not a photograph from above."])


def test_marks_teach_a_thing_outlast_a_restart_and_download(tab, visit, farm):
    site = visit(farm)
    ask(tab, "green stuff")
    tab.shows("#headline", ["Nothing matched"])
    tab.click("#to-judge .yes")
    tab.shows("#marks-line", "1 yes and 0 no")
    tab.click_at(*spot(tab, site, YELLOW))
    tab.click("#tile .no")
    tab.shows("#marks-line", "1 yes and 1 no")
    tab.shows("#headline", "0.82 ha")
    assert len(tab.texts("#to-judge li")) == 3

    site.app = create_app(farm, captioner=TaggedCaptioner())
    tab.reload()
    tab.shows(".mark", ["✓", "✕"])
    tab.shows("#tile [aria-pressed=true]", ["No"])
    found = find(farm, "green stuff", examples=tab.download("#save-marks"))
    assert found.rows.tolist() == [GREEN, LAWN]
    tab.click("#tile .no")
    tab.shows(".mark", ["✓"])


def test_a_caption_is_corrected_and_downloads_with_its_picture(tab, visit, farm):
    site = visit(farm)
    tab.click_at(*spot(tab, site, RED))
    tab.click(".correct")
    tab.type(f"a barn / {MARKUP}")
    tab.press("Enter")
    tab.shows("#tile .caption", [f"a barn / {MARKUP}"])
    tab.reload()
    tab.shows("#tile .wording", "The model said: a red field")
    archive = zipfile.ZipFile(tab.download("#save-corrections"))
    assert archive.namelist() == ["images/0.png", "captions.csv"]
    assert MARKUP in archive.read("captions.csv").decode()


def test_a_basemap_is_fetched_only_when_it_is_named(tab, visit, farm, tmp_path):
    Image.new("RGB", (256, 256), COLOURS["purple"]).save(tmp_path / "tile.png")
    with file_server(tmp_path) as (elsewhere, requests):
        visit(farm, basemap=f"{elsewhere}/tile.png?at={{z}}/{{x}}/{{y}}")
        looks(tab, (tab.box("#canvas")["right"] - 60, 90), "purple")
        zoom, x, _ = map(int, requests[0].partition("=")[2].split("/"))
        assert x == pytest.approx(2**zoom * (180 + 15) / 360, abs=3)
    visit(farm)
    tab.shows("#summary", "ha")
    asked = tab.run("() => performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert {httpx.URL(url).port for url in asked} == {int(tab.run("() => location.port"))}


def test_a_reload_back_and_a_shared_address_keep_what_was_shown(tab, visit, farm):
    visit(farm)
    ask(tab, "houses")
    tab.click("#hits button")
    tab.shows("#tile .caption", ["a red field"])
    before = address_of(tab)["at"]
    tab.click(".leaflet-control-zoom-out")
    eventually(lambda: address_of(tab)["at"] != before)
    shared, shown = tab.run("() => location.href"), address_of(tab)
    pin = tab.box(".pin")

    def ask_and_go_back():
        ask(tab, "water")
        tab.shows("#remarks", "Found: water")
        tab.back()

    for come_back in (
        tab.reload,
        ask_and_go_back,
        lambda: (tab.open("about:blank"), tab.open(shared)),
    ):
        come_back()
        tab.shows("#remarks", "Found: houses")
        tab.shows("#tile .caption", ["a red field"])
        assert tab.run("() => document.querySelector('[name=q]').value") == "houses"
        assert address_of(tab).keys() == shown.keys()
        assert tab.box(".pin") == pytest.approx(pin, abs=2)


def test_two_scenes_of_one_ground_are_named_apart_and_each_can_be_shown(tab, visit, tmp_path):
    scenes = [
        write_scene(tmp_path / folder / "ortho.tif", [colours])
        for folder, colours in (("spring", "red green blue"), ("autumn", "yellow green blue"))
    ]
    site = visit(map_tagged(scenes, tmp_path / "a.gpkg"))
    chosen = "() => document.getElementById('scenes').selectedOptions[0]?.text"
    eventually(lambda: tab.run(chosen), "autumn/ortho.tif")
    ask(tab, "houses")
    eventually(lambda: tab.run(chosen), "spring/ortho.tif")
    looks(tab, place := spot(tab, site, 0), "red")
    tab.run("() => document.getElementById('scenes').focus()")
    tab.press("ArrowDown")
    looks(tab, place, "yellow", shaded=True)
    tab.shows("#hits li", "under another scene")
    assert tab.texts(".pin") == []


def scattered(tmp_path, places):
    """A layer whose scenes, which have no imagery, are each one tile at one of `places`."""
    one = write_scene(tmp_path / "a.tif", ["red"], crs="EPSG:4326", west=0, north=0, pixel=1e-5)
    frame = read_frame(layer := map_tagged(one, tmp_path / "a.parquet"))
    frame = frame.iloc[[0] * len(places)].reset_index(drop=True)
    frame["source"] = [f"a_survey_with_a_long_name_{n}.tif" for n in range(len(places))]
    frame["geometry"] = [frame.geometry[:1].translate(*place)[0] for place in places]
    save_frame(frame, layer)
    return layer


def test_hundreds_of_scattered_scenes_are_all_on_the_map(tab, visit, tmp_path):
    visit(scattered(tmp_path, np.random.default_rng(0).uniform(0, 20, (600, 2))))
    tab.shows(".speck", lambda counts: sum(int(count or 1) for count in counts) == 600)
    before = float(address_of(tab)["at"].split("/")[0])
    tab.click(".speck", "5")
    eventually(lambda: float(address_of(tab)["at"].split("/")[0]) > before + 1)


def test_the_names_of_a_few_scenes_are_whole_and_apart_and_the_menu_follows(tab, visit, tmp_path):
    visit(scattered(tmp_path, [(0, 0), (2, 0), (4, 0.1), (20, 0)]))
    tab.shows(".speck-name", lambda names: len(names) == 4)
    boxes = [tab.box(f".speck[title$='{number}.tif'] + .speck-name") for number in range(4)]
    canvas = tab.box("#canvas")
    for number, box in enumerate(boxes):
        assert canvas["left"] <= box["left"] and box["right"] <= canvas["right"]
        for other in boxes[:number]:
            apart = max(box["left"] - other["right"], other["left"] - box["right"])
            assert apart >= 0 or abs(box["top"] - other["top"]) > box["height"] - 1
    chosen = "() => document.getElementById('scenes').selectedOptions[0].text"
    tab.click(".speck[title$='3.tif']")
    eventually(lambda: tab.run(chosen), "a_survey_with_a_long_name_3.tif")
    tab.back()
    eventually(lambda: tab.run(chosen), "All scenes")


def test_an_old_tab_gets_nothing_of_another_layer(tab, visit, farm, tmp_path):
    site = visit(farm)
    ask(tab, "houses")
    tab.reach("#save-found")
    other = map_tagged(write_scene(tmp_path / "b.tif", ["red"], west=400_000), tmp_path / "b.gpkg")
    site.app = create_app(other, captioner=TaggedCaptioner())
    tab.click("#save-found")
    tab.shows("#failure", "no longer shows the layer")
    tab.click("#failure button", "Reload")
    tab.shows("#layer-name", ["b.gpkg"])


def test_keys_select_move_mark_and_close(tab, visit, farm):
    visit(farm, "#map?q=trees")
    tab.shows("#headline", "region")
    tab.run("() => document.getElementById('canvas').focus()")
    tab.press("Enter")
    tab.shows("#tile .caption", "field")
    for key, caption in (("ArrowDown", "purple"), ("ArrowLeft", "yellow"), ("ArrowUp", "red")):
        tab.press(key)
        tab.shows("#tile .caption", [f"a {caption} field"])
    tab.press("y")
    tab.shows(".mark", ["✓"])
    tab.press("Escape")
    tab.shows("#tile", [])
    tab.press("Escape")
    tab.shows("#layer-name", ["farm.gpkg"])


@pytest.mark.parametrize("size", [(390, 664), (667, 375)])
def test_on_a_phone_nothing_covers_the_caption_and_the_list_has_room(tab, visit, farm, size):
    visit(farm, "#map?q=houses", size=size)
    tab.shows("#hits li", "likely")
    assert tab.box("#hits li")["top"] + 50 < size[1]
    tab.click("#hits button")
    tab.reach("#tile .caption")
    assert tab.run("() => document.documentElement.scrollWidth") == size[0]
    assert tab.box("#canvas")["height"] > 200
    tab.click("#close-tile")
    tab.reach("#hits button")


def test_a_click_in_a_match_opens_the_match_and_not_a_tile_over_it(tab, visit, tmp_path):
    scene = write_scene(tmp_path / "a.tif", ["red green green"])
    site = visit(map_tagged(scene, tmp_path / "a.gpkg", overlap=0.25), "#map?q=houses")
    tab.shows(".pin", ["1"])
    tab.click_at(*spot(tab, site, 0, 0.95))
    tab.shows("#tile .caption", ["a red field"])


def test_leaving_the_map_while_it_loads_does_not_spoil_it(tab, visit, farm):
    site = visit(farm, "#map?colours=off", held="/api/layer")
    tab.reach("nav a[aria-current]")
    tab.click("nav a", "Describe")
    site.held = None
    eventually(
        lambda: tab.run("() => performance.getEntries().some((e) => /api.layer/.test(e.name))")
    )
    tab.click("nav a", "Map")
    eventually(lambda: "at" in address_of(tab))
    left, right = spot(tab, site, RED, 0)[0], spot(tab, site, BLUE, 1)[0]
    assert right - left > 0.8 * tab.box("#canvas")["width"]
    looks(tab, spot(tab, site, GREEN), "green")


def test_failed_imagery_and_downloads_say_so_until_they_work(tab, visit, farm):
    site = visit(farm, "#map?q=houses")
    tab.reach("#save-found")
    site.failing = "/map/regions"
    tab.click("#save-found")
    tab.shows("#failure", "the disk is full")
    site.failing = None
    tab.download("#save-found")
    tab.shows("#failure", [])

    site.failing = "/map/imagery"
    tab.reload()
    tab.shows("#failure", "The imagery cannot be loaded: the disk is full")
    site.failing = None
    tab.click("#failure button", "Try again")
    tab.shows("#failure", [])
    looks(tab, spot(tab, site, RED), "red")


def test_a_users_own_album_shows_from_another_folder(tab, visit, tmp_path):
    for colour in ("blue", "red"):
        write_photo(tmp_path / f"photos/{colour}.png", colour)
    site = visit(map_tagged(tmp_path / "photos", tmp_path / "out/album.gpkg"), "#map?colours=off")
    looks(tab, spot(tab, site, 1), "red")
    assert tab.texts("#problems") == []


def test_a_layers_text_stays_text_and_missing_imagery_is_announced(tab, visit, tmp_path):
    layer = map_tagged(write_scene(tmp_path / "a.tif"), tmp_path / "a.parquet")
    frame = read_frame(layer).assign(
        caption=MARKUP, label=MARKUP, source=MARKUP, **{MARKUP: MARKUP}
    )
    save_frame(frame, layer)
    visit(layer)
    tab.shows("#problems li", [f"{MARKUP}: the file is missing"])
    tab.shows("#summary", "ha")
    tab.click("#legend button")
    tab.shows("#remarks", MARKUP)
    tab.click("#to-judge li > button")
    tab.shows("#tile .caption", [MARKUP])
    assert tab.run("() => document.getElementById('injected')") is None
