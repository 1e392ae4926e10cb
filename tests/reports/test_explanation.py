import base64
import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from crsr.errors import InputError, UsageError
from crsr.reports.explanation import caption_card, write_explanations
from tests.reports.samples import MARKUP, Page, explained


def test_card_shows_each_step():
    page = Page(caption_card(explained()))
    assert page.texts("crsr-caption") == ["two planes"]
    assert page.texts("crsr-retrieved") == ["planes", "airport", "river"]
    assert page.texts("crsr-kept") == ["planes", "airport"]
    assert page.texts("crsr-dropped") == ["river"]
    assert page.texts("crsr-added") == ["runway"]
    assert page.tagged("progress")[0]["value"] == "0.72"


def test_each_step_is_explained_in_visible_words():
    page = Page(caption_card(explained()))
    assert len(page.tagged("dt")) == len(page.tagged("small")) == 5
    assert page.texts("crsr-most") == ["Most at", "planes 20%", "planes 90%"]


def test_a_word_of_the_caption_is_never_shown_as_dropped():
    steps = replace(explained().explanation, kept=("airport",), dropped=("planes", "river"))
    page = Page(caption_card(explained(explanation=steps)))
    assert (page.texts("crsr-dropped"), page.texts("crsr-doubted")) == (["river"], ["planes"])


def test_card_shows_the_tags_and_the_reason():
    page = Page(caption_card(explained(tags={"parking_lot": 0.91, "cars": 0.5, "road": 0.2})))
    assert page.texts("crsr-tag") == ["parking lot 91%", "cars 50%"]
    assert page.texts("crsr-unlikely") == ["road 20%"]
    page = Page(caption_card(explained(in_domain=False, reason="a class map")))
    assert page.texts("crsr-reason") == ["a class map"]
    assert not page.tagged("progress")


def test_a_report_lists_the_files_that_failed(tmp_path):
    results = [InputError(MARKUP, "the file is empty"), explained()]
    write_explanations(results, tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text("utf-8"))
    assert page.tagged("h2")[0]["text"] == "1 file could not be captioned"
    assert page.texts("failure") == [f"{MARKUP}: the file is empty"]
    assert page.texts("crsr-name") == ["apron.jpg"]


def test_attention_has_a_row_for_each_caption_word():
    page = Page(caption_card(explained()))
    cells = [(cell["class"][-1], cell["title"]) for cell in page.tagged("td") if "title" in cell]
    assert [head["text"] for head in page.tagged("th") if head["scope"] == "row"] == [
        "two",
        "planes",
    ]
    assert cells[:2] == [("2", "0.20"), ("1", "0.10")]
    assert cells[3:5] == [("9", "0.90"), ("0", "0.00")]


def test_card_holds_the_picture_that_the_model_saw():
    (image,) = Page(caption_card(explained())).tagged("img")
    picture = Image.open(io.BytesIO(base64.b64decode(image["src"].partition(",")[2])))
    assert picture.getpixel((5, 5)) == pytest.approx((200, 100, 50), abs=3)


def test_notebook_card_without_an_explanation_lists_concepts_and_brings_its_styles():
    page = Page(explained(explanation=None)._repr_html_())
    assert page.texts("crsr-kept") == ["planes", "runway"]
    assert ".crsr-heat-9" in page.tagged("style")[0]["text"]
    assert not page.tagged("table")


def test_nothing_retrieved_leaves_no_grid():
    empty = replace(explained().explanation, retrieved=(), attention=np.zeros((2, 0), np.float32))
    assert not Page(caption_card(explained(explanation=empty))).tagged("table")


@pytest.mark.parametrize("explanation", [None, explained().explanation])
@pytest.mark.parametrize("in_domain", [True, False])
def test_out_of_domain_is_always_marked(in_domain, explanation):
    card = caption_card(explained(in_domain=in_domain, explanation=explanation))
    assert ("Out of domain" in card) is not in_domain


def test_names_and_words_stay_text():
    words = replace(explained().explanation, words=(MARKUP, "x"), added=(MARKUP,))
    page = Page(caption_card(explained(image=MARKUP, caption=MARKUP, explanation=words)))
    assert not page.tagged("b")
    assert page.texts("crsr-name") == page.texts("crsr-added") == [MARKUP]


def test_report_is_self_contained_and_in_order(tmp_path):
    names = ["b.jpg", "café.jpg", "caf\udce9.jpg"]
    write_explanations((explained(image=name) for name in names), tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text("utf-8"))
    assert page.texts("crsr-name") == ["b.jpg", "café.jpg", "caf\\udce9.jpg"]
    links = [found[key] for found in page.elements for key in ("src", "href") if key in found]
    assert [link[:5] for link in links] == ["data:"] * 3


def test_report_reaches_the_disk_while_captions_still_come(tmp_path):
    written = []

    def captions():
        yield from [explained()] * 50
        written.extend(draft.stat().st_size for draft in tmp_path.glob(".*/report.html"))

    write_explanations(captions(), tmp_path / "report.html")
    assert written[0] > 0.8 * (tmp_path / "report.html").stat().st_size


def test_a_failed_run_keeps_the_earlier_report(tmp_path):
    def failing():
        yield explained(image="second.jpg")
        raise KeyboardInterrupt

    report = tmp_path / "report.html"
    write_explanations([explained(image="first.jpg")], report)
    with pytest.raises(KeyboardInterrupt):
        write_explanations(failing(), report)
    assert Page(report.read_text("utf-8")).texts("crsr-name") == ["first.jpg"]
    assert list(tmp_path.iterdir()) == [report]


def test_only_a_report_is_ever_replaced(tmp_path):
    photo = tmp_path / "photo.jpg"
    photo.write_bytes(b"a user's file")
    with pytest.raises(UsageError, match=r"photo\.jpg exists and is not a crsr report"):
        write_explanations([explained()], photo)
    assert photo.read_bytes() == b"a user's file"
