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
from crsr import Captioner, train
from crsr.datasets.dataset import Dataset
from crsr.evaluation.results import Evaluation
from crsr.evaluation.scoring import Scorer


def score(models: dict[str, Path], source: Dataset, split: str) -> dict[str, Evaluation]:
    scorer = Scorer(source, split)
    paths = [entry.path for entry in scorer.entries]
    systems = [
        (label, [record.caption for record in Captioner.load(model).caption(paths)])
        for label, model in models.items()
    ]
    results = dict(zip(models, scorer.score_captions(systems), strict=True))
    for label, result in results.items():
        cider = result.scores["cider"], result.intervals["cider"]
        print(source.name, split, len(paths), label, *cider, flush=True)
    return results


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
        adapted, from_nothing = score(models, source, split).values()
        print(adapted.compare(from_nothing).differences["cider"], flush=True)
    score({"before": args.model}, ucm, "test")
    score({"before": args.model, "adapted": models["adapted"]}, dataset(args.data, "rsicd"), "test")


if __name__ == "__main__":
    main()
