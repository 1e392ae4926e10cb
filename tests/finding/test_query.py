import pytest

from crsr.finding.query import nearest_tags, parse_query
from crsr.text.naming import TAGS, WORDS, plural
from tests.fakes import FakeCaptioner


def test_every_tag_is_known_by_its_name_its_synonyms_and_their_plurals():
    for tag, words in WORDS.items():
        for phrase in (tag, *words, *map(plural, words)):
            assert parse_query(phrase, TAGS).name == tag, phrase


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("Ponds", "lake"),
        ("all the car-parks!", "parking_lot"),
        ("built-up land", "built-up land"),
        ("tree cover", "trees"),
        ("track and field", "running_track"),
        ("houses and water", "houses and water"),
        ("homes, with a swimming pool", "houses and swimming_pool"),
        ("buildings without trees", "buildings without trees"),
        ("buildings but no trees or grass", "buildings without trees or grass"),
        ("buildings without trees and grass", "buildings without trees without grass"),
        ("rivers or ponds next to a factory", "river or lake near industrial"),
        ("no trees", "without trees"),
    ],
)
def test_words_are_read_as_tags_and_that_name_reads_the_same(words, name):
    assert parse_query(words, TAGS).name == name
    assert parse_query(name, TAGS).clauses == parse_query(words, TAGS).clauses


@pytest.mark.parametrize(
    "words",
    ["llamas", "red cars", "tree farm", "water tower", "houses and", "or houses", "the", "池"],
)
def test_words_that_are_not_all_understood_are_not_guessed_at(words):
    assert parse_query(words, TAGS) is None


def test_a_word_of_several_meanings_says_how_it_was_read():
    assert parse_query("pools", TAGS).notes == ("'pools' is read as swimming pool, not lake.",)
    assert parse_query("pools", ["lake"]).name == "lake"
    assert parse_query("boats", ["lake"]) is None


def test_the_nearest_tags_go_by_words_then_spelling_then_sense():
    assert nearest_tags("red cars", TAGS, None)[0] == "cars"
    assert nearest_tags("staduim", TAGS, None) == ["stadium"]
    assert nearest_tags("greenish", ["red", "blue", "green"], FakeCaptioner())[0] == "green"
