import tomllib

import numpy as np
import pytest
import torch

from crsr.config import Config, with_settings
from crsr.datasets.reading import read_dataset
from crsr.training.caption.style import with_compressed_views
from crsr.training.encoder.augmentation import heavily_compressed
from crsr.training.encoder.retriever import tune_encoder
from crsr.training.job import Job
from tests import tiny


@pytest.mark.parametrize("size", [(40, 40), (17_000, 20), (3000, 1)])
def test_a_compressed_view_loses_detail_and_keeps_colour(size):
    noise = np.random.default_rng(0).normal([60, 120, 180], 6, (*size[::-1], 3))
    read = noise.astype(np.uint8).copy
    views = [heavily_compressed(read, seed) for seed in range(8)]
    assert all(view.mean((0, 1)) == pytest.approx([60, 120, 180], abs=4) for view in views)
    assert all(view.std((0, 1)).max() < 5 for view in views)
    assert np.array_equal(views[3], heavily_compressed(read, 3))


def test_the_judge_gets_as_many_compressed_views_of_a_small_dataset_as_of_a_large_one(
    tiny_clip, tmp_path
):
    scenes = {"dense forest": (30, 140, 120), "harbor with boats": (130, 60, 200)}
    small = tiny.write_dataset(tmp_path / "small", scenes, 11)
    datasets = [read_dataset(path) for path in (tiny_clip / "data" / "captions.csv", small)]
    config = with_settings(Config(), tomllib.loads(tiny.SETTINGS))
    run = Job.of(datasets, config, 0, torch.device("cpu"))
    clip, _ = tune_encoder(run)
    plain = clip.encode(run.corpus.training_views())[1][:1], torch.zeros(1, dtype=torch.int64)
    summaries, styles = with_compressed_views(run, clip, plain)
    count = 2 * sum(example.dataset == 1 for example in run.corpus.train)
    assert styles.tolist() == [0] + [0] * count + [1] * count
    assert len(summaries) == len(styles)
