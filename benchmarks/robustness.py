"""How much CIDEr survives changes to the test images.

python -m benchmarks.robustness DATA
"""

import argparse
import json
from pathlib import Path

from PIL import Image

from benchmarks.data import REPORTED, dataset
from benchmarks.paired import compared, scored
from crsr import Captioner
from crsr.training.encoder.augmentation import recompressed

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, captioner = parser.parse_args().data, Captioner.load("benchmark")
    for name in REPORTED:
        source = dataset(data, name)
        entries = source.split("test")
        base = scored(captioner, entries, (entry.path for entry in entries))
        for label, change in CHANGES.items():
            images = (change(Image.open(e.path).convert("RGB"), n) for n, e in enumerate(entries))
            result = compared(base, scored(captioner, entries, images))
            print(name, label, json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
