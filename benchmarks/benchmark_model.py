"""The benchmark model's captions for the reported splits, and how well its confidence holds.

python -m benchmarks.benchmark_model DATA
"""

import argparse
import json
import shutil
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.data import REPORTED, RESULTS, dataset, record
from crsr import Captioner
from crsr.inference.folder import ModelFolder
from crsr.inference.heads.caption.confidence import is_right
from crsr.text.vocabulary import Vocabulary
from crsr.text.words import split_words

PLOT = Path(__file__).parent.parent / "docs" / "reliability.png"
FEWEST_IN_A_BIN = 15
RUNS = {"benchmark": {}, "benchmark-plain": {"beams": 3, "rerank": False}}


def reliability(confidence: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, float]:
    """Rows of (confidence, share right, count) for tenths of confidence, and their mean gap."""
    bins = np.minimum(confidence * 10, 9).astype(int)
    members = [bins == number for number in np.unique(bins)]
    rows = np.array([(confidence[m].mean(), right[m].mean(), m.sum()) for m in members])
    return rows, float(np.average(abs(rows[:, 0] - rows[:, 1]), weights=rows[:, 2]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    vocabulary, report = (
        Vocabulary.of(ModelFolder.open("benchmark").manifest.parts["caption"]["vocabulary"]),
        {},
    )
    axes = Figure(figsize=(4.6, 4.2), layout="constrained").subplots()
    axes.plot([0, 1], [0, 1], color="0.7", linestyle="--", linewidth=1)
    for label, options in RUNS.items():
        captioner = Captioner.load("benchmark", **options)
        for name, splits in REPORTED.items():
            source, captions = dataset(data, name), {}
            for split in splits:
                entries = source.split(split)
                pairs = list(zip(entries, captioner.caption(e.path for e in entries), strict=True))
                captions[split] = {entry.filename: result.caption for entry, result in pairs}
                if options:
                    continue
                right = [
                    is_right(split_words(r.caption), map(split_words, e.captions), vocabulary)
                    for e, r in pairs
                ]
                confidence = np.array([result.confidence for _, result in pairs])
                rows, error = reliability(confidence, np.array(right))
                shown = rows[rows[:, 2] >= FEWEST_IN_A_BIN]
                axes.plot(shown[:, 0], shown[:, 1], marker="o", label=f"{name.upper()} {split}")
                report[f"{name} {split}"] = {
                    "right": np.mean(right),
                    "mean_confidence": confidence.mean(),
                    "calibration_error": error,
                    "in_domain": np.mean([result.in_domain for _, result in pairs]),
                }
            shutil.rmtree(RESULTS / f"{name}-{label}", ignore_errors=True)
            settings = {"beams": captioner.beams, "rerank": captioner.rerank}
            record(f"{name}-{label}", data, {"model": captioner.fingerprint, **settings}, captions)
    axes.set(xlabel="Confidence", ylabel="Share of captions that are right", aspect="equal")
    axes.legend(frameon=False)
    axes.figure.savefig(PLOT, dpi=110)
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
