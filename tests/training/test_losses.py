from itertools import permutations

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from crsr.training.caption.losses import match_queries, query_loss, weighted_cross_entropy
from crsr.training.encoder.retriever import LOGIT_SCALE, contrastive_loss


@pytest.mark.parametrize("words", [0, 1, 3, 5])
def test_matching_equals_brute_force(words):
    torch.manual_seed(words)
    scores = torch.randn(20, 3, 8).log_softmax(-1).numpy()
    omitted = np.zeros((20, 8), bool)
    omitted[:, 2 : 2 + words] = True
    slots = [*range(2, 2 + words), *[0] * (3 - words)]
    for image, targets in zip(scores, match_queries(scores, omitted), strict=True):
        totals = {p: sum(image[q, w] for q, w in enumerate(p) if w) for p in permutations(slots, 3)}
        assert tuple(targets) == max(totals, key=totals.get)


def test_the_query_loss_is_least_when_queries_name_the_omitted_words_in_any_order():
    omitted = np.array([[False, True, False, True]])

    def loss(*answers):
        return query_loss(20.0 * F.one_hot(torch.tensor([answers]), 4), omitted).item()

    assert loss(3, 0, 1) == pytest.approx(0, abs=1e-6) == loss(1, 3, 0)
    assert loss(1, 1, 0) == pytest.approx(20 / 3) == loss(1, 3, 2)


def test_a_weighted_caption_counts_as_its_repeats():
    logits, targets = torch.randn(2, 3, 5), torch.tensor([[1, 2, 0], [4, 0, 0]])
    weights = torch.tensor([[2.0, 2, 2], [1, 1, 0]])
    repeats = [0, 1, 2, 0, 1, 2, 3, 4]
    expected = F.cross_entropy(logits.flatten(0, 1)[repeats], targets.flatten()[repeats])
    assert weighted_cross_entropy(logits, targets, weights).item() == pytest.approx(expected.item())


def test_the_contrastive_loss_is_clips_when_sentences_differ():
    images, sentences = F.normalize(torch.randn(2, 4, 8), dim=-1)
    logits, diagonal = LOGIT_SCALE * images @ sentences.T, torch.arange(4)
    expected = (F.cross_entropy(logits, diagonal) + F.cross_entropy(logits.T, diagonal)) / 2
    assert contrastive_loss(images, sentences, torch.eye(4)).item() == pytest.approx(
        expected.item()
    )


def test_images_that_share_a_sentence_are_not_pushed_apart():
    images = torch.eye(2)[[0, 0, 1]].requires_grad_()
    contrastive_loss(images, torch.eye(2), torch.eye(2)[[0, 0, 1]]).backward()
    assert images.grad.abs().max() < 1e-6
