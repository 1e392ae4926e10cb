import numpy as np

from crsr.reports.evaluation import Case, write_evaluation
from tests.reports.samples import MARKUP, Page, explained


def page_of(cases, tmp_path):
    scores, intervals = {"cider": 3.07, "spice": None}, {"cider": (2.9, 3.25), "spice": None}
    write_evaluation(cases, scores, intervals, {}, "split:test", tmp_path / "report.html")
    return Page((tmp_path / "report.html").read_text("utf-8"))


def test_worst_cases_come_first_with_their_references(tmp_path):
    picture = np.zeros((8, 8, 3), np.uint8)
    good = Case("good.jpg", picture, "a pond", {"References": ["a pond", "a pond"]}, 4.0)
    bad = Case("bad.jpg", None, "a port", {"References": [MARKUP, "a farm"]}, 0.1)
    page = page_of([good, bad], tmp_path)
    assert page.texts("crsr-name") == ["bad.jpg", "good.jpg"]
    assert [item["text"] for item in page.tagged("li")] == [MARKUP, "a farm", "a pond"]
    assert [image["alt"] for image in page.tagged("img")] == ["good.jpg"]


def test_scores_show_their_intervals_and_signature(tmp_path):
    page = page_of([], tmp_path)
    assert page.texts("score") == ["3.0700"]
    assert page.texts("note")[:2] == ["2.900 to 3.250", "not computed"]
    assert page.tagged("code")[0]["text"] == "split:test"


def test_a_models_case_has_its_picture_explanation_and_warning(tmp_path):
    case = Case(
        "a.jpg", None, "two planes", {"References": ["a farm"]}, 0.0, explained(in_domain=False)
    )
    page = page_of([case], tmp_path)
    assert page.texts("crsr-dropped") == ["river"]
    assert len(page.texts("crsr-warning")) == len(page.tagged("img")) == 1
