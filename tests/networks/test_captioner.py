from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from crsr.config import PRESETS
from crsr.networks.captioner import CaptionNetwork
from crsr.networks.decoding_engine import TorchDecodingEngine
from crsr.text.vocabulary import Vocabulary
from tests.networks.samples import FEATURES, small_network, teacher_forced

VARIANTS = ["bs", "bs+m", "bs+mq", "bs+sr", "bs+mq+sr"]
RETRIEVED = torch.tensor([[1, 4, 2], [3, 0, 0], [0, 0, 0]])
OWNERS = torch.tensor([0, 0, 1, 2])
TOKENS = torch.tensor([[0, 2, 3, 4], [0, 5, 5, 2], [0, 8, 7, 6], [0, 3, 2, 3]])
IMAGES = torch.randn(3, FEATURES, generator=torch.Generator().manual_seed(1))


@pytest.mark.parametrize("variant", VARIANTS)
def test_cached_decoding_equals_uncached(variant):
    network = small_network(variant)
    expected = teacher_forced(network, IMAGES, RETRIEVED, OWNERS, TOKENS)
    engine = TorchDecodingEngine(network)
    memory, cache = engine.prepare(IMAGES.numpy(), RETRIEVED.numpy()).memory, None
    rows = parents = np.arange(4)
    for position in range(4):
        owners = OWNERS.numpy()[rows]
        parents = parents if cache else owners
        step = engine.step(TOKENS.numpy()[rows, position], position, owners, parents, memory, cache)
        np.testing.assert_allclose(step.log_probabilities, expected[rows, position], atol=1e-5)
        parents, cache = np.array([2, 0, 3, 1]), step.cache  # Beams change places.
        rows = rows[parents]


@pytest.mark.parametrize("variant", VARIANTS)
def test_padding_changes_nothing(variant):
    network = small_network(variant)
    plain = teacher_forced(network, IMAGES, RETRIEVED, OWNERS, TOKENS)
    padded = teacher_forced(
        network, IMAGES, F.pad(RETRIEVED, (0, 5)), OWNERS, F.pad(TOKENS, (0, 3))
    )
    assert_close(padded[:, :4], plain)
    alone = teacher_forced(network, IMAGES[1:2], RETRIEVED[1:2, :1], OWNERS[:1], TOKENS[2:3])
    assert_close(alone[0], plain[2])


def test_a_hidden_word_reaches_no_output():
    network, visible = small_network(), torch.tensor([[True, False, True]])

    def outputs(middle):
        chain = torch.tensor([[3, 2, 1, 0]])
        words = torch.tensor([[1, middle, 2]])
        return network(IMAGES[:1], words, visible, TOKENS[:1], chain, visible[:, None])[2]

    assert_close(outputs(3), outputs(5))


@pytest.mark.parametrize("variant", VARIANTS)
def test_only_variants_with_a_refiner_use_retrieved_words(variant):
    network = small_network(variant)
    first, second = (
        teacher_forced(network, IMAGES, words, OWNERS, TOKENS)
        for words in (RETRIEVED, RETRIEVED.roll(1, 0))
    )
    assert torch.allclose(first, second) != ("sr" in variant)
    queries = network.prepare(IMAGES, RETRIEVED)[1]
    assert queries.shape[1] == (2 if "mq" in variant else 0)


def attention(layer, x, source, mask=None):
    """PyTorch's own multi-head attention, on the layer's weights."""
    q, k, v = (
        t.unflatten(-1, (layer.heads, -1)).transpose(1, 2)
        for t in (layer.query(x), layer.key(source), layer.value(source))
    )
    return layer.output(F.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2))


def test_decoder_block_is_equations_9_to_14():
    block = small_network().decoder.blocks[0]
    s, visual, semantic = torch.randn(2, 4, 16), torch.randn(2, 5, 16), torch.randn(2, 3, 16)
    x = block.input_norm(s)
    earlier = torch.ones(4, 4, dtype=torch.bool).tril()
    z = attention(block.to_caption, x, x, earlier)
    both = [attention(block.to_image, z, visual), attention(block.to_words, z, semantic)]
    fused = block.fusion(torch.cat(both, -1))
    gamma = torch.sigmoid(block.gate(torch.cat([z, fused], -1)))
    expected = s + block.output_norm(torch.lerp(fused, z, gamma))
    visible = torch.ones(2, 1, 1, 3, dtype=torch.bool)
    actual, _, _ = block(s, block.remember(visual, semantic), visible, earlier, [])
    assert_close(actual, expected + block.feed_forward(expected))


def test_refiner_block_is_equations_1_and_2():
    block = small_network().refiner.blocks[0]
    words, image = torch.randn(2, 4, 16), torch.randn(2, 1, 16)
    y = words + attention(block.among_words, block.word_norm(words), words)
    y = y + block.to_image.output(block.to_image.value(image))  # One key: the softmax is 1.
    assert_close(block(words, image, None), y + block.feed_forward(y))


def test_the_paper_preset_has_the_published_size():
    config = replace(PRESETS["paper"].network, queries=7)
    with torch.device("meta"):
        network = CaptionNetwork(config, 512, Vocabulary(("",) * 1252, ("",) * 96))
    assert sum(p.numel() for p in network.parameters()) == pytest.approx(67.26e6, rel=0.05)
