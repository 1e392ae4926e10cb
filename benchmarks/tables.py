"""Score the committed predictions, and print them as Markdown rows beside the paper's figures.

    python -m benchmarks.tables DATA [--java] [--only PATTERN]

Runs that differ only in their seed share a row: the mean of their scores and of their intervals.
Each comparison is a paired test of CIDEr, on every image's mean over the seeds.
"""

import argparse
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.data import REPORTED, RESULTS, dataset
from benchmarks.paired import mean_cider
from crsr.evaluation.results import DIAGNOSTICS
from crsr.evaluation.scoring import Scorer
from crsr.metrics.intervals import paired_test

METRICS = ("bleu4", "meteor", "rouge_l", "cider", "spice", "sm")
# The paper's CIDEr, from its Tables 2, 3, 4, 6 and 7.
PUBLISHED = {
    "ucm": {"paper": 3.807, "bs": 3.517, "bs+m": 3.536, "bs+mq": 3.494, "bs+sr": 3.734}
    | {"bs+mq+sr": 3.807, "length5": 3.731, "length15": 3.774, "length20": 3.795}
    | {"vit-b32": 3.807, "vit-b16": 3.775, "rn50": 3.802},
    "rsicd": {"paper": 3.069, "bs": 2.869, "bs+m": 2.898, "bs+mq": 2.966, "bs+sr": 2.983}
    | {"bs+mq+sr": 3.069},
}

# What is claimed to help, with it and without.
COMPARISONS = {
    "the mapper": ("bs+m", "bs"),
    "its queries": ("bs+mq", "bs+m"),
    "refinement": ("bs+sr", "bs"),
    "all three": ("bs+mq+sr", "bs"),
    "the semantic mask": ("bs+mq+sr", "unmasked"),
    "re-ranking": ("benchmark", "benchmark-plain"),
    "the ensemble": ("ensemble", "benchmark"),
}


def comparison(label: str, ours: list, theirs: list) -> str:
    test = paired_test(mean_cider(ours), mean_cider(theirs))
    low, high = test.interval
    return f"| {label} | {test.difference:+.3f} ({low:+.3f} to {high:+.3f}) | {test.p_value:.3f} |"


def row(label: str, results: list, published: float | None) -> str:
    cells = []
    for metric in METRICS:
        if results[0].scores[metric] is None:
            cells.append("-")
            continue
        score = np.mean([result.scores[metric] for result in results])
        low, high = np.mean([result.intervals[metric] for result in results], axis=0)
        cells.append(f"{score:.3f} ± {(high - low) / 2:.3f}")
    seeds = ", ".join(f"{result.scores['cider']:.2f}" for result in results if len(results) > 1)
    return f"| {label} | {' | '.join(cells)} | {seeds} | {published or ''} |"


def diagnostics_row(label: str, results: list) -> str:
    shares = (np.mean([result.diagnostics[name] for result in results]) for name in DIAGNOSTICS)
    return f"| {label} | {' | '.join(f'{share:.3f}' for share in shares)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--java", action="store_true")
    parser.add_argument("--only", default="*", metavar="PATTERN", help="of run names")
    args = parser.parse_args()
    for name, splits in REPORTED.items():
        runs = sorted(path for path in RESULTS.glob(args.only) if path.match(f"{name}-*"))
        for split in splits if runs else ():
            scorer = Scorer(dataset(args.data, name), split, java=args.java)
            scored = scorer.score({run.name: run / f"{split}.jsonl" for run in runs})
            groups = defaultdict(list)
            for run, result in scored.items():
                groups[re.sub(r"^\w+-|-seed\d+$", "", run)].append(result)
            print(f"\n| {name} {split} | {' | '.join(METRICS)} | CIDEr by seed | Paper's CIDEr |")
            for label, results in groups.items():
                print(row(label, results, PUBLISHED[name].get(label) if split == "test" else None))
            print(f"\n| | {' | '.join(DIAGNOSTICS.values())} |")
            for label, results in groups.items():
                print(diagnostics_row(label, results))
            print("\n| What is added | CIDEr gained | p |")
            for label, pair in COMPARISONS.items():
                if groups.keys() >= set(pair):
                    print(comparison(label, *map(groups.get, pair)))


if __name__ == "__main__":
    main()
