import pytest

from crsr.change import wording
from crsr.change.layers import KINDS
from crsr.change.wording import difference, sentence
from crsr.text.naming import TAGS


def sure(tags):
    return dict.fromkeys(tags.split(), 0.97)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("bare_ground", "houses buildings road", "Houses and a road were built on bare ground."),
        ("cropland", "cropland parking_lot", "A parking lot was built."),
        ("forest trees", "buildings", "Buildings were added; a forest is gone."),
        ("grass", "lake water", "A lake has appeared."),
        ("houses buildings", "bare_ground", "Houses are gone."),
        ("grass cars", "bare_ground boats", "The ground has changed."),
    ],
)
def test_a_sentence_names_what_came_and_went(before, after, expected):
    assert sentence(difference(sure(before), sure(after), KINDS)) == expected


def test_what_is_unsure_at_either_date_is_left_out():
    before, after = {"houses": 0.3, "trees": 0.7}, {"houses": 0.99, "road": 0.9}
    assert difference(before, after, KINDS) == ((), ())


def test_a_tag_that_the_cover_does_not_bear_out_is_left_out():
    assert difference(sure("lake water"), sure("houses"), ["built"]) == (("houses",), ())


def test_every_name_is_a_tag():
    assert {*wording._BUILT, *wording._WOODS, *wording._WATERS, *wording._OPEN_LAND} <= {*TAGS}
