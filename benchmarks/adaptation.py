"""Adapting a model trained on RSICD alone to 300 UCM images, against training from nothing.

python -m benchmarks.adaptation DATA RSICD_MODEL WORK
"""

import argparse
import random
import time
from pathlib import Path

from benchmarks.data import caption_file, dataset, write_captions
from crsr import Captioner, evaluate, train


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "model", "work"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    ucm, captions = dataset(args.data, "ucm"), args.work / "ucm300.csv"
    choose = random.Random(0).sample
    args.work.mkdir(parents=True, exist_ok=True)
    write_captions(captions, [*choose(ucm.split("train"), 300), *choose(ucm.split("val"), 60)])

    def score(label: str, model: Path, *names: str) -> None:
        for name in names:
            result = evaluate(caption_file(args.data, name), captioner=Captioner.load(model))
            print(label, name, result.scores["cider"], result.intervals["cider"], flush=True)

    for label, init in {"adapted": args.model, "from-nothing": None}.items():
        started = time.perf_counter()
        train(captions, args.work / label, init=init, overwrite=True)
        print(label, f"{time.perf_counter() - started:.0f} s", flush=True)
    score("before", args.model, "ucm", "rsicd")
    score("adapted", args.work / "adapted", "ucm", "rsicd")
    score("from-nothing", args.work / "from-nothing", "ucm")


if __name__ == "__main__":
    main()
