from itertools import combinations

import numpy as np
import pytest

from crsr.text.frames import Frames, frame_of, listing
from crsr.text.naming import TAGS, named_tags
from crsr.text.things import FORMS, KINDS, TAG_OF, sentence_of, things_in, tokens_of
from crsr.text.vocabulary import END, Vocabulary
from crsr.text.words import split_words

SENTENCES = [
    "Houses stand along a road.",
    "A river runs through a forest.",
    "Grass covers the ground.",
]
NAMES = ["houses", "road", "river", "forest", "grass", "cars"]
TOKENS = [tokens_of(sentence) for sentence in SENTENCES]
WORDS = Vocabulary().extended(
    [*TOKENS, [",", "and"], [form for name in NAMES for form in FORMS[name] if form]], NAMES, 1
)
FRAMES = Frames(map(frame_of, TOKENS), WORDS)


def every_sentence(things):
    def continuations(progress, written):
        choices = np.flatnonzero(FRAMES.allowed(progress)[0]).tolist()
        assert choices, f"{written} cannot be finished"
        for word in choices:
            if word == END:
                yield WORDS.decode(written)
            else:
                yield from continuations(FRAMES.after(progress, np.array([word])), [*written, word])

    return list(continuations(FRAMES.start(np.array([[*WORDS.concept_ids(things), 0]])), []))


@pytest.mark.parametrize("count", [1, 2, 3])
def test_every_sentence_names_exactly_the_things_given(count):
    for things in combinations(NAMES, count):
        assert {tuple(sorted(things_in(s))) for s in every_sentence(things)} == {
            tuple(sorted(things))
        }


def test_a_verb_agrees_with_whatever_fills_its_slot():
    assert set(map(sentence_of, every_sentence(["cars", "forest"]))) == {
        "Cars stand along a forest.",
        "Cars and a forest.",
        "A forest and cars.",
    }


def test_things_become_tokens_and_tokens_a_sentence():
    tokens = tokens_of("An aeroplane stands near the ponds, with car parks.")
    assert tokens == ("an_airplane", "stands", "near", "lakes", ",", "with", "parking_lots")
    assert sentence_of(tokens) == "An airplane stands near lakes, with parking lots."
    assert sentence_of(listing(["grass", "trees", "the_sea"])) == "Grass, trees and the sea."
    assert tokens_of("A tree stands in a field.") is None


@pytest.mark.parametrize("form", TAG_OF)
def test_a_reader_takes_each_form_for_its_own_tag(form):
    (mention,) = named_tags(split_words(sentence_of([form])))
    assert mention.readings == (TAG_OF[form],)


def test_kinds_are_tags():
    assert {*KINDS, *(kind for kinds in KINDS.values() for kind in kinds)} <= set(TAGS)
