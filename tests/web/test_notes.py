"""Marks and corrections: what is written, for whom, and what can be done with it."""

import io
import zipfile

import numpy as np
import pytest
from PIL import Image

from crsr.datasets.reading import read_datasets
from crsr.errors import InputError
from crsr.finding.find import find
from crsr.web import notes
from tests.maps.scenes import names_in, paint, write_photo, write_scene
from tests.web.serving import client_of
from tests.web.tagged import TaggedCaptioner, map_tagged

OWN_PAGE = {"Origin": "http://localhost:8000"}
RED, GREEN, BLUE, YELLOW = range(4)


@pytest.fixture
def layer(tmp_path):
    return map_tagged(write_scene(tmp_path / "a.tif"), tmp_path / "a.gpkg")


def put(client, path, headers=OWN_PAGE, **body):
    key = client.get("/map").json()["key"]
    return client.put(f"/map/{path}", params={"layer": key}, json=body, headers=headers)


def marks_of(client, words):
    return {m["row"]: m["match"] for m in client.get(f"/map/find?q={words}").json()["marks"]}


def test_marks_outlast_the_server_in_one_file_beside_the_layer(layer, tmp_path):
    before, content, client = names_in(tmp_path), layer.read_bytes(), client_of(layer)
    assert marks_of(client, "houses") == {} and names_in(tmp_path) == before
    for row, match in ((RED, False), (GREEN, True), (BLUE, True), (BLUE, None)):
        put(client, f"marks/{row}", q="A house", match=match).raise_for_status()
    assert names_in(tmp_path) == sorted([*before, "a.gpkg.crsr-notes.json"])
    assert layer.read_bytes() == content
    later = client_of(layer)
    assert marks_of(later, "houses") == {RED: False, GREEN: True}
    assert marks_of(later, "water") == {}


def test_no_alone_corrects_a_tag_and_moves_on_to_other_tiles_for_a_new_thing(layer):
    for words in ("houses", "something red"):
        put(client := client_of(layer), f"marks/{RED}", q=words, match=False)
        answer = client.get("/map/find", params={"q": words}).json()
        assert answer["is_known"] == (words == "houses") and not answer.get("regions")
        assert RED not in [tile["row"] for tile in answer["to_judge"]]


def test_two_servers_keep_each_others_marks(layer):
    one, other = client_of(layer), client_of(layer)
    for client, row in ((one, RED), (other, GREEN), (one, BLUE)):
        put(client, f"marks/{row}", q="x", match=True)
    assert marks_of(other, "x").keys() == {RED, GREEN, BLUE}


def test_marks_follow_their_tiles_to_another_model_and_none_is_lost(layer, tmp_path):
    put(client_of(layer), f"marks/{BLUE}", q="x", match=True)
    model = TaggedCaptioner("0" * 64)
    for size, marks in (("32px", {RED: True}), ("64px", {BLUE: True, RED: True})):
        map_tagged(tmp_path / "a.tif", layer, captioner=model, tile_size=size, overwrite=True)
        put(client := client_of(layer, captioner=model), f"marks/{RED}", q="x", match=True)
        assert marks_of(client, "x") == marks


@pytest.mark.parametrize("headers", [{}, {"Origin": "http://localhost:3000"}])
def test_only_the_servers_own_page_writes(layer, tmp_path, headers):
    before, client = names_in(tmp_path), client_of(layer)
    assert put(client, "marks/0", headers, q="x", match=True).status_code == 403
    assert put(client, "corrections/0", headers, caption="x").status_code == 403
    for query, status in (("", 403), ("?layer=another", 409)):
        response = client.put(f"/map/marks/0{query}", json={"q": "x"}, headers=OWN_PAGE)
        assert response.status_code == status
    assert put(client, "marks/5", q="x", match=True).status_code == 404
    assert put(client, "corrections/0", caption="x" * 501).status_code == 422
    assert names_in(tmp_path) == before


def test_a_file_that_is_not_notes_is_never_replaced(layer, tmp_path):
    client, path = client_of(layer), tmp_path / "a.gpkg.crsr-notes.json"
    path.write_text('{"mine": 1}')
    assert "move it away" in put(client, "marks/0", q="x", match=True).json()["detail"]
    with pytest.raises(InputError, match=r"a\.gpkg\.crsr-notes\.json"):
        client_of(layer)
    assert path.read_text() == '{"mine": 1}'


def test_a_mark_that_cannot_be_saved_says_so_and_does_not_count(layer, monkeypatch):
    def refuse(path):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(notes, "atomic_path", refuse)
    detail = put(client := client_of(layer), "marks/0", q="x", match=True).json()["detail"]
    assert detail == "not saved: a.gpkg.crsr-notes.json cannot be written (permission denied)"
    assert marks_of(client, "x") == {}


@pytest.mark.parametrize("photos", [False, True])
def test_downloaded_marks_teach_find_what_they_taught_the_page(tmp_path, photos):
    colours = ["red", "green", "blue", "yellow", "green"]
    scenes = [write_photo(tmp_path / f"{n}.png", colour) for n, colour in enumerate(colours)]
    scenes = scenes if photos else write_scene(tmp_path / "a.tif", [" ".join(colours)])
    client = client_of(layer := map_tagged(scenes, tmp_path / "a.gpkg"))
    for row, match in ((GREEN, True), (RED, False), (YELLOW, False)):
        put(client, f"marks/{row}", q="lawns of mine", match=match)
    (tmp_path / "marks.gpkg").write_bytes(client.get("/map/marks?q=lawns of mine").content)
    found = find(layer, "lawns of mine", examples=tmp_path / "marks.gpkg")
    regions = client.get("/map/find?q=lawns of mine").json()["regions"]
    assert found.rows.tolist() == sorted(region["tile"]["row"] for region in regions) == [1, 4]


def test_corrections_download_as_a_dataset(layer, tmp_path):
    client, captions = client_of(layer), {GREEN: 'a lawn, "mown"', BLUE: "un étang"}
    for row, caption in (captions | {RED: "wrong"}).items():
        put(client, f"corrections/{row}", caption=caption)
    put(client, f"corrections/{RED}", caption="")
    zipfile.ZipFile(io.BytesIO(client.get("/map/corrections").content)).extractall(tmp_path / "set")
    (dataset,) = read_datasets(tmp_path / "set/captions.csv")
    assert [(entry.captions[0], entry.split) for entry in dataset.entries] == [
        (caption, "train") for caption in captions.values()
    ]
    pixels = np.asarray(Image.open(dataset.entries[0].path)).astype(int)
    assert np.abs(pixels - paint(["red green blue", "yellow purple black"])[:64, 64:128]).max() <= 1
