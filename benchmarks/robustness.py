"""How much CIDEr survives changes to the test images.

python -m benchmarks.robustness DATA
"""

import argparse
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.data import REPORTED, dataset
from crsr import Captioner
from crsr.datasets.dataset import Entry
from crsr.metrics.cider import cider_scores
from crsr.text.words import split_words
from crsr.training.augmentation import recompressed

# Each takes the image and its number, so that all the turns get their share of the images.
CHANGES = {
    "turned or flipped": lambda image, n: image.transpose(list(Image.Transpose)[n % 7]),
    "half or twice the size": lambda image, n: image.resize(
        [round(side * (0.5, 2)[n % 2]) for side in image.size], Image.Resampling.LANCZOS
    ),
    "JPEG 50 or WebP 70": lambda image, n: recompressed(
        image, *[("JPEG", 50), ("WEBP", 70)][n % 2]
    ),
    "greyscale": lambda image, _: image.convert("L"),
}


def run(
    captioner: Captioner, entries: Sequence[Entry], images: Iterable
) -> tuple[list, np.ndarray]:
    written = [split_words(record.caption) for record in captioner.caption(images)]
    return written, cider_scores(written, [list(map(split_words, e.captions)) for e in entries])


def compared(base: tuple[list, np.ndarray], changed: tuple[list, np.ndarray]) -> dict:
    draws = np.random.default_rng(0).integers(len(base[1]), size=(1000, len(base[1])))
    ratios = changed[1][draws].mean(1) / base[1][draws].mean(1)
    return {
        "cider_kept": round(changed[1].mean() / base[1].mean(), 3),
        "interval": np.quantile(ratios, [0.025, 0.975]).round(3).tolist(),
        "same_caption": round(
            np.mean([a == b for a, b in zip(base[0], changed[0], strict=True)]), 3
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, captioner = parser.parse_args().data, Captioner.load()
    for name in REPORTED:
        source = dataset(data, name)
        entries = source.split("test")
        base = run(captioner, entries, (entry.path for entry in entries))
        for label, change in CHANGES.items():
            images = (change(Image.open(e.path).convert("RGB"), n) for n, e in enumerate(entries))
            result = compared(base, run(captioner, entries, images))
            print(name, label, json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
