"""Adapting a model trained on RSICD alone to a few UCM images, against training from nothing.

    python -m benchmarks.adaptation DATA RSICD_MODEL WORK [--images N] [--draws N]

Each draw is another sample of UCM's images. Its two models are scored on UCM test, and on UCM's
other images that no draw has.
"""

import argparse
import random
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.data import dataset, write_captions
from benchmarks.paired import mean_cider
from crsr import Captioner, evaluate, train
from crsr.datasets.dataset import Dataset, Entry
from crsr.metrics.intervals import interval, paired_test
from crsr.metrics.statistics import Statistics


def score(label: str, models: list[Path], source: Dataset, split: str) -> Statistics:
    runs = [evaluate(source, split=split, captioner=Captioner.load(model)) for model in models]
    mean, each = mean_cider(runs), [round(run.scores["cider"], 3) for run in runs]
    print(source.name, split, len(mean.rows), label, mean.score, interval(mean), each, flush=True)
    return mean


def trained(folder: Path, entries: list[Entry], parent: Path | None) -> Path:
    started = time.perf_counter()
    train(write_captions(folder.with_suffix(".csv"), entries), folder, init=parent, overwrite=True)
    print(folder.name, f"{time.perf_counter() - started:.0f} s", flush=True)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "model", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--images", type=int, default=300, help="and a fifth more to validate on")
    parser.add_argument("--draws", type=int, default=5)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    ucm, rsicd = dataset(args.data, "ucm"), dataset(args.data, "rsicd")
    draws = [
        choose(ucm.split("train"), args.images) + choose(ucm.split("val"), args.images // 5)
        for choose in (random.Random(seed).sample for seed in range(args.draws))
    ]
    models = {
        label: [trained(args.work / f"{label}-{n}", given, parent) for n, given in enumerate(draws)]
        for label, parent in {"adapted": args.model, "from-nothing": None}.items()
    }

    drawn = {entry for given in draws for entry in given}
    spare = tuple(entry for entry in ucm.entries if entry.split != "test" and entry not in drawn)
    for source, split in ((replace(ucm, entries=spare), "all"), (ucm, "test")):
        print(paired_test(*(score(label, own, source, split) for label, own in models.items())))
    for source in (ucm, rsicd):
        score("parent", [args.model], source, "test")
    score("adapted", models["adapted"], rsicd, "test")


if __name__ == "__main__":
    main()
