"""Captions a second with `--device cuda`, and how often they are the CPU's. Prints JSON.

    python -m benchmarks.gpu_speed IMAGES [--count N] [--random-clip]

The files in IMAGES are repeated up to N. `--random-clip` is for a host that has no CLIP weights.
"""

import argparse
import json
import os
import tempfile
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import open_clip
import torch
from safetensors.torch import save_file

from benchmarks.processes import run_crsr
from benchmarks.speed import seconds
from benchmarks.stock_clip import NAME, StockClip
from crsr import Captioner, find_images
from crsr.inference.clip import ARCHITECTURE, TOKENIZER, WEIGHTS, Backbone
from crsr.inference.folder import ModelFolder

COMPARED = 200


def on_random_clip(work: Path) -> ModelFolder:
    """The bundled model, tied to a CLIP of the same shape whose weights are random."""
    config = open_clip.get_model_config(NAME)
    torch.manual_seed(0)
    save_file(open_clip.CLIP(**config).state_dict(), work / WEIGHTS)
    preprocess = {"mean": open_clip.OPENAI_DATASET_MEAN, "std": open_clip.OPENAI_DATASET_STD}
    (work / ARCHITECTURE).write_text(
        json.dumps({"model_cfg": config, "preprocess_cfg": preprocess})
    )
    (work / TOKENIZER).touch()
    os.environ |= {"CRSR_CLIP": str(work), "CRSR_CACHE": str(work / "cache")}
    backbone = Backbone("random/clip").pinned()
    return ModelFolder.open().with_parts({}, backbone=backbone)


def measure(model: ModelFolder, paths: list[str], weights: Path) -> dict[str, float]:
    captioner, some = Captioner.load(model, device="cuda"), paths[:COMPARED]
    on_cpu = Captioner.load(model, exact=True).caption(some)
    figures = {}
    for name, other in {
        "float32": Captioner.load(model, device="cuda", exact=True),
        "half": captioner,
    }.items():
        pairs = list(zip(on_cpu, other.caption(some), strict=True))
        figures[f"{name}_same_caption"] = np.mean([a.caption == b.caption for a, b in pairs])
        figures[f"{name}_least_cosine"] = min(a.embedding @ b.embedding for a, b in pairs)
    figures["mean_words"] = np.mean([len(record.caption.split()) for record in on_cpu])
    figures["loaded_a_second"] = len(paths) / seconds(captioner.caption, paths)
    figures["peak_gpu_mb"] = torch.cuda.max_memory_allocated() / 1e6
    elapsed, _ = run_crsr("caption", "--model", model, "--device", "cuda", *paths)
    figures["command_seconds"] = elapsed
    stock = StockClip(weights, "cuda")
    stock.embed(some)
    figures["stock_clip_a_second"] = len(paths[:2000]) / seconds(stock.embed, paths[:2000])
    return {name: round(float(value), 5) for name, value in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--random-clip", action="store_true")
    args = parser.parse_args()
    paths = list(islice(cycle(map(str, find_images([args.images]))), args.count))
    with tempfile.TemporaryDirectory() as work:
        model = on_random_clip(Path(work)) if args.random_clip else ModelFolder.open()
        figures = measure(model, paths, Backbone.named("ViT-B/32").file(WEIGHTS))
    print(json.dumps({"device": torch.cuda.get_device_name(), **figures}))


if __name__ == "__main__":
    main()
