"""Adapting a model trained on RSICD alone to a few UCM images, against training from nothing.

    python -m benchmarks.adaptation DATA RSICD_MODEL WORK [--images N]

Both models are scored on UCM test, and on UCM's other images that neither has seen.
"""

import argparse
import random
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.data import dataset, write_captions
from crsr import Captioner, evaluate, train
from crsr.datasets.dataset import Dataset
from crsr.evaluation.results import Evaluation


def score(model: Path, source: Dataset, split: str) -> Evaluation:
    result = evaluate(source, split=split, captioner=Captioner.load(model))
    cider = result.scores["cider"], result.intervals["cider"]
    print(source.name, split, model.name, *cider, flush=True)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "model", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--images", type=int, default=300, help="and a fifth more to validate on")
    args = parser.parse_args()
    ucm, choose = dataset(args.data, "ucm"), random.Random(0).sample
    given = choose(ucm.split("train"), args.images) + choose(ucm.split("val"), args.images // 5)
    captions = args.work / "captions.csv"
    args.work.mkdir(parents=True, exist_ok=True)
    write_captions(captions, given)

    models = {}
    for label, init in {"adapted": args.model, "from-nothing": None}.items():
        started = time.perf_counter()
        models[label] = train(captions, args.work / label, init=init, overwrite=True)
        print(label, f"{time.perf_counter() - started:.0f} s", flush=True)

    spare = tuple(e for e in ucm.entries if e.split != "test" and e not in given)
    for source, split in ((ucm, "test"), (replace(ucm, entries=spare), "all")):
        adapted, from_nothing = (score(model, source, split) for model in models.values())
        print(adapted.compare(from_nothing).differences["cider"], flush=True)
    score(args.model, ucm, "test")
    for model in (args.model, models["adapted"]):
        score(model, dataset(args.data, "rsicd"), "test")


if __name__ == "__main__":
    main()
