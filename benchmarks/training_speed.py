"""Seconds for an epoch of the `paper` preset, against a plain loop. Also Table 8's figures.

    python -m benchmarks.training_speed FEATURES.npz [--steps N]

FEATURES is one of the grid's pinned feature files. An epoch's time is worked out from N steps,
and on a CPU the test split's from 64 images.
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.grid_runs import PAPER
from crsr.config import with_settings
from crsr.training.caption.cuda_graph import graphed
from crsr.training.caption.feature_file import FeatureFile
from crsr.training.caption.network import CaptionerStage

WARM_UP = 3


def as_pairs(data: FeatureFile) -> FeatureFile:
    """Each training caption as an image of its own, repeats included."""
    pairs = [(i, caption) for i in data.split("train") for caption in data.images[i].captions]
    rows = data.first_rows[[index for index, _ in pairs]]
    images = [replace(data.images[index], captions=[caption]) for index, caption in pairs]
    return replace(data, images=images, codes=data.codes[rows], retrieved=data.retrieved[rows])


def epoch_seconds(stage: CaptionerStage, steps: int, plain: bool) -> float:
    random, on_gpu = np.random.default_rng(0), stage.device.type == "cuda"
    if plain:
        order = random.permutation(len(stage.data.images))
        batches = np.array_split(order, len(order) // PAPER.schedule.batch_size)
        plans = [(images, np.zeros_like(images)) for images in batches]
    else:
        plans = stage.batches.plan(0, random)
        if on_gpu:
            stage.forward = graphed(stage.network, stage.largest_inputs())
    optimiser = torch.optim.AdamW(stage.network.parameters(), 1e-5, fused=True)
    for step, plan in enumerate(plans[: WARM_UP + steps]):
        if step == WARM_UP:
            started = time.perf_counter()
        optimiser.zero_grad()
        sum(stage.losses(plan, random).values()).backward()
        norm = torch.nn.utils.clip_grad_norm_(stage.network.parameters(), 1.0)
        optimiser.step()
    norm.item()  # Waits for the GPU.
    return (time.perf_counter() - started) / steps * len(plans)


def test_seconds(stage: CaptionerStage) -> float:
    """Untrained beams seldom end, so they are stopped at the mean length of a caption."""
    lengths = [len(text.split()) for image in stage.data.images for text in image.captions]
    stage.max_words, images = round(np.mean(lengths)), stage.data.split("test")
    sample = images[:64] if stage.device.type == "cpu" else images
    started = time.perf_counter()
    stage.predict(sample, PAPER.decoding.beams)
    seconds = time.perf_counter() - started
    stage.network.train()
    return seconds / len(sample) * len(images)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", type=Path)
    parser.add_argument("--steps", type=int, default=20)
    args = parser.parse_args()
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    data = replace(FeatureFile.load(args.features), config=PAPER)
    for variant in ("bs", "bs+mq+sr"):
        config = with_settings(PAPER, {"network": {"variant": variant}})
        stage = CaptionerStage(replace(data, config=config), device)
        figures = {
            "parameters": sum(parameter.numel() for parameter in stage.network.parameters()),
            "test_seconds": test_seconds(stage),
            "epoch_seconds": epoch_seconds(stage, args.steps, plain=False),
        }
        print(variant, json.dumps(figures), flush=True)
    config = replace(PAPER, network=stage.network.config)
    plain = CaptionerStage(replace(as_pairs(data), config=config), device)
    print("plain loop", json.dumps({"epoch_seconds": epoch_seconds(plain, args.steps, plain=True)}))


if __name__ == "__main__":
    main()
