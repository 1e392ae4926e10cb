from itertools import product

import numpy as np
import pytest
import torch

from crsr.inference.beam_search import beam_search
from crsr.networks.decoding_engine import TorchDecodingEngine
from crsr.text.vocabulary import END
from tests.networks.samples import FEATURES, small_network, teacher_forced

RETRIEVED = torch.tensor([[1, 4], [3, 0], [2, 5]])
IMAGES = 3 * torch.randn(3, FEATURES, generator=torch.Generator().manual_seed(1))


def search(network, images, width, max_words):
    engine = TorchDecodingEngine(network)
    memory = engine.prepare(IMAGES[images].numpy(), RETRIEVED[images].numpy()).memory
    return beam_search(engine, memory, width, max_words)


def score(network, image, words):
    tokens = torch.tensor([[END, *words]])
    steps = teacher_forced(network, IMAGES, RETRIEVED, torch.tensor([image]), tokens)[0]
    return sum(steps[i, word].item() for i, word in enumerate([*words, END]))


def test_a_wide_beam_equals_exhaustive_search():
    network = small_network(words=5)
    sentences = [words for length in (1, 2, 3) for words in product((2, 3, 4), repeat=length)]
    for image, beams in enumerate(search(network, [0, 1, 2], len(sentences) + 2, 3)):
        scores = {words: score(network, image, words) for words in sentences}
        assert [beam.tokens for beam in beams] == sorted(scores, key=scores.get, reverse=True)
        assert {b.tokens: b.log_probability for b in beams} == pytest.approx(scores, abs=1e-4)


@pytest.mark.parametrize("width", [1, 3])
def test_an_image_gets_the_same_beams_alone_and_in_a_batch(width):
    network = small_network()
    for image, beams in enumerate(search(network, [0, 1, 2], width, 6)):
        (alone,) = search(network, [image], width, 6)
        assert [beam.tokens for beam in beams] == [beam.tokens for beam in alone]
        assert len(beams) == width


def test_attention_follows_each_beams_own_history():
    network = small_network()
    engine = TorchDecodingEngine(network)
    memory = engine.prepare(IMAGES.numpy(), RETRIEVED.numpy()).memory
    for image, beams in enumerate(beam_search(engine, memory, 4, 5)):
        for beam in beams:
            visible = memory[0][[image]]
            words = RETRIEVED[[image]]
            rows = network.encode(IMAGES[[image]], words, words != 0)[2]
            tokens = torch.tensor([[END, *beam.tokens[:-1]]])
            order = torch.arange(tokens.shape[1])
            expected = network.decoder(tokens, order, rows, visible, order[:, None] >= order)[2][0]
            np.testing.assert_allclose(beam.attention, expected.detach(), atol=1e-5)
