import re
from pathlib import Path

import pytest

from crsr.text.naming import IMPLIES, PHRASES, TAGS, WORDS, named_tags, with_implied
from crsr.text.words import split_words

GUIDE = Path(__file__).parents[2] / "tiles" / "guide.md"


def tags_of(sentence):
    return [mention.tag for mention in named_tags(split_words(sentence))]


def test_the_table_has_the_guides_tags():
    assert tuple(re.findall(r"^\| ([a-z_]+) \|", GUIDE.read_text(), re.MULTILINE)) == TAGS
    assert {tag for readings in PHRASES.values() for tag in readings} == set(TAGS)
    assert {tag for wider in IMPLIES.values() for tag in wider} < set(TAGS)


@pytest.mark.parametrize("tag", TAGS)
def test_a_tag_is_named_by_its_own_name_and_by_each_of_its_words(tag):
    for phrase in (tag.replace("_", " "), *WORDS[tag]):
        assert tags_of(phrase) == [tag]


@pytest.mark.parametrize(
    ("sentence", "tags"),
    [
        ("A swimming pool beside a parking lot.", ["swimming_pool", "parking_lot"]),
        ("Two baseball fields and a car park.", ["baseball_field", "parking_lot"]),
        ("Lorries, churches and factories.", ["cars", "church", "industrial"]),
        ("Terraced houses near a building site.", ["houses", "construction"]),
        ("A tree-lined dirt road.", ["trees", "dirt_track"]),
        ("A road with no cars.", ["road"]),
        ("A boarding bridge.", []),
        ("", []),
    ],
)
def test_the_longest_phrase_wins(sentence, tags):
    assert tags_of(sentence) == tags


def test_spans_count_whole_words():
    mentions = named_tags(["snow-covered", "tennis", "courts", "and", "trees"])
    assert [(mention.start, mention.end) for mention in mentions] == [(0, 1), (1, 3), (4, 5)]


def test_a_bare_field_may_be_of_several_kinds():
    (mention,) = named_tags(["green", "fields"])
    assert mention.tag == "cropland"
    assert "grass" in mention.readings


def test_implication_is_followed_to_its_end():
    assert with_implied(["mobile_homes", "kilns"]) == {
        "mobile_homes",
        "houses",
        "buildings",
        "kilns",
    }
