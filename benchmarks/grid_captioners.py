"""Train the grid's captioners from its feature files. Needs only PyTorch, NumPy and SciPy.

    python -m benchmarks.grid_captioners WORK [--jobs N]

Each finished run leaves WORK/<run>.json, with its settings and captions, and is not run again.
"""

import argparse
import json
import multiprocessing
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import torch

from benchmarks.grid_runs import RUNS, GridRun
from crsr.files import atomic_path
from crsr.parallel import allowed_cores
from crsr.text.vocabulary import as_sentence
from crsr.training.caption.feature_file import FeatureFile
from crsr.training.caption.network import CaptionerStage


def train(run: GridRun, work: Path) -> None:
    on_gpu = torch.cuda.is_available()
    # Small networks train faster side by side than on several threads each.
    torch.set_num_threads(1)
    data = replace(FeatureFile.load(work / run.feature_file), config=run.config, seed=run.seed)
    stage = CaptionerStage(data, torch.device("cuda" if on_gpu else "cpu"))
    checkpoint = work / f"{run.name}.checkpoint"
    history = stage.run(None if on_gpu else checkpoint)  # There, saving takes longer than an epoch.
    captions = {}
    for split in {image.split for image in data.images} - {"train", "validation"}:
        images = data.split(split)
        beams = stage.predict(images, run.config.decoding.beams)
        captions[split] = {
            data.images[index].name: as_sentence(data.vocabulary.decode(found[0].tokens))
            for index, found in zip(images, beams, strict=True)
        }
    settings = {
        "seed": run.seed,
        "config": asdict(replace(run.config, network=stage.network.config)),
        "parameters": sum(parameter.numel() for parameter in stage.network.parameters()),
        "device": torch.cuda.get_device_name() if on_gpu else "cpu",
        "validation_cider": max(epoch.get("cider", 0) for epoch in history),
    }
    with atomic_path(work / f"{run.name}.json") as path:
        path.write_text(json.dumps({"settings": settings, "captions": captions}))
    checkpoint.unlink(missing_ok=True)
    print(run.name, settings["validation_cider"], sum(e["seconds"] for e in history), flush=True)


def train_all(runs: list[GridRun], work: Path, jobs: int) -> None:
    possible = [run for run in runs if torch.cuda.is_available() or not run.needs_gpu]
    ready = [run for run in possible if (work / run.feature_file).exists()]
    waiting = [run for run in ready if not (work / f"{run.name}.json").exists()]
    with multiprocessing.get_context("spawn").Pool(jobs) as pool:
        pool.map(partial(train, work=work), waiting, chunksize=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--jobs", type=int, default=allowed_cores(), help="runs at a time")
    args = parser.parse_args()
    train_all(RUNS, args.work, args.jobs)
