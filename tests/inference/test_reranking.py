import numpy as np
import pytest

from crsr.inference.heads.base import chance
from crsr.inference.heads.caption.confidence import is_right
from crsr.inference.heads.caption.reranking import WEIGHT_STEPS, Neighbours
from crsr.metrics.cider import cider_scores
from crsr.text.phrases import Phrases
from crsr.text.vocabulary import Vocabulary

IMAGES = [[(2, 3, 4, 5), (2, 3, 6, 7)], [(8, 9, 4, 5, 10)], [(11, 3, 12, 13)], [(14, 15, 16, 17)]]
WORDS = Vocabulary(tuple(map(str, range(18))))


@pytest.fixture
def neighbours():
    phrases = Phrases.commonest([IMAGES], limit=1000)
    uses = [phrases.mean_weights(captions) for captions in IMAGES]
    return Neighbours(
        {
            "phrase_tokens": phrases.tokens,
            "phrase_rarity": phrases.rarity[None],
            "neighbour_styles": np.zeros(4, int),
            "neighbour_lengths": np.array([4.0, 5, 4, 4]),
            "use_counts": np.array([len(use) for use in uses]),
            "use_phrases": np.array([index for use in uses for index in use]),
            "use_weights": np.array([w * WEIGHT_STEPS for use in uses for w in use.values()]),
        }
    )


@pytest.mark.parametrize("caption", [(2, 3, 4, 5), (8, 9, 4, 5, 10), (2, 3, 6)])
@pytest.mark.parametrize("image", range(4))
def test_the_estimate_from_one_neighbour_is_cider_against_its_captions(neighbours, caption, image):
    around = neighbours.around(np.array([image]), np.ones((1, 2)))
    references = [[list(map(str, tokens)) for tokens in captions] for captions in IMAGES]
    cider = cider_scores([list(map(str, caption))] * 4, references)[image]
    vote = 2 / (2 + neighbours.ridges[0])
    assert around.expected_cider(caption) / vote == pytest.approx(cider, abs=1e-5)


def test_a_style_with_few_images_has_a_smaller_ridge(neighbours):
    styles = {
        "neighbour_styles": np.repeat([-1, 0, 1, 2], [900, 20, 650, 9000]),
        "phrase_rarity": neighbours.tensors["phrase_rarity"].repeat(3, axis=0),
    }
    assert Neighbours(neighbours.tensors | styles).ridges == pytest.approx([0.3, 0.65, 1])


def test_the_nearer_neighbours_caption_and_words_win(neighbours):
    around = neighbours.around(np.array([2, 1]), np.array([[1, 0, 0.9], [0, 1, 0.2]]))
    assert around.best([IMAGES[1][0], IMAGES[2][0], IMAGES[3][0]], WORDS) == 1
    assert around.support(11) > around.support(8) > around.support(14) == 0


def test_a_concept_that_no_neighbour_has_loses_a_close_contest(neighbours, monkeypatch):
    around, captions = neighbours.around(np.array([0]), np.ones((1, 2))), [(2, 3, 14), (2, 3, 6)]
    monkeypatch.setattr(type(around), "expected_cider", lambda _, tokens: 3 + tokens[-1] / 100)
    assert around.best(captions, WORDS) == 0
    assert around.best(captions, Vocabulary(WORDS.words, ("<none>", "6", "14"))) == 1


def test_right_means_three_quarters_of_the_concepts():
    known = Vocabulary(concepts=("<none>", "green", "trees", "road", "river", "boats"))
    references = [["green", "trees"], ["a", "road"]]
    assert is_right(["green", "trees", "near", "road", "and", "river"], references, known)
    assert not is_right(["green", "trees", "near", "river"], references, known)
    assert chance([2.0], [1.5, -3.0]) == 0.5 > chance([-1e9], [1.0, 0.0]) == 0
