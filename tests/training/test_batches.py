from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch

from crsr.training.caption.batches import Batches
from crsr.training.caption.network import CaptionerStage
from crsr.training.sampling import epoch_views
from tests.networks.samples import teacher_forced
from tests.training.samples import feature_file

FIRST_TWO = np.array([0, 1]), np.array([0, 1])


def batches(**schedule):
    data = feature_file(**schedule)
    return Batches(data, data.config.schedule)


def test_targets_come_from_all_of_an_images_captions():
    source = batches(swap_words=0)
    batch = source.build(FIRST_TWO, np.random.default_rng(0))
    assert batch.word_targets.tolist() == [[1, 2, 0], [0, 0, 4]]
    assert [np.flatnonzero(row).tolist() for row in batch.omitted] == [[3], []]
    _, targets, weights = batch.predictions
    np.testing.assert_allclose(weights.sum(1), [5 * 2 / 3 + 7 / 3, 3], rtol=1e-6)
    assert source.data.vocabulary.decode(targets[1, :3]) == ("green", "trees", "<end>")
    assert source.mean_omitted() == 1


def test_only_words_that_a_caption_lacks_are_hidden_from_it():
    batch = batches(swap_words=0, hide_words=1).build(FIRST_TWO, np.random.default_rng(0))
    seen = batch.inputs.visible_to_token  # "plane", "planes" and "trees" were retrieved.
    assert seen[0].tolist() == [[True, False, False]] * 5 + [[False, True, False]] * 6
    assert seen[1, :3].tolist() == [[False, False, True]] * 3


def test_trees_give_the_loss_of_their_captions_taken_one_by_one(monkeypatch):
    monkeypatch.setattr("crsr.training.caption.network.mixed_precision", nullcontext)
    many = ["a", "a road", "a road", "a plane is near a road", "a plane is parked", "green trees"]
    many += [f"trees near {word}" for word in ("trees", "planes", "road", "green", "a", "two")]
    data = feature_file(swap_words=0, hide_words=0)
    data = replace(data, images=[replace(data.images[0], captions=many), *data.images[1:]])
    stage = CaptionerStage(data, torch.device("cpu"))
    network = stage.network.eval()
    assert stage.batches.owners[:3].tolist() == [0, 0, 1]
    loss = stage.losses((np.arange(3), np.zeros(3, int)), np.random.default_rng(0))["caption"]

    total = words = 0
    for image in (0, 1):
        inputs = [*map(torch.tensor, data.inputs(data.first_rows[[image]]))]
        for text in (texts := data.images[image].captions):
            tokens = torch.tensor([[0, *data.vocabulary.encode(text.split()), 0]])
            found = teacher_forced(network, *inputs, [0], tokens[:, :-1])
            total -= found.gather(2, tokens[:, 1:, None]).sum().item() / len(texts)
            words += found.shape[1] / len(texts)
    assert loss.item() == pytest.approx(total / words)


def test_a_tiny_dataset_has_every_view_in_an_epoch():
    source = batches()
    plans = source.plan(0, np.random.default_rng(0))
    assert sorted(len(trees) for trees, _ in plans) == [2] * 6 + [3] * 2  # 30 captions, by fours.
    seen = [pair for plan in plans for pair in zip(*plan, strict=True)]
    assert sorted(seen) == [(image, view) for image in range(9) for view in (0, 1)]


def test_epochs_take_turns_with_the_views_and_draw_a_small_dataset_more_often():
    random, counts = np.random.default_rng(0), np.array([2, 2, 4])
    seen = [pair for e in (0, 1) for pair in zip(*epoch_views(counts, e, random), strict=True)]
    assert sorted(seen) == [(image, view) for image in range(3) for view in range(counts[image])]
