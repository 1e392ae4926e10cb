"""Time `caption`, `evaluate`, `audit` and `train` as whole commands. Prints JSON.

    python -m benchmarks.speed DATA [COMMAND...] [--large]

`--large` runs each command on ten times as many images.
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from benchmarks.data import dataset, write_captions
from benchmarks.processes import in_own_process, run_crsr
from crsr import Captioner
from crsr.datasets.reading import read_dataset
from crsr.evaluation.predictions import write_predictions
from crsr.inference.sessions import cached_session


def seconds(function, *arguments) -> float:
    started = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - started


def stock_rate(paths: list[Path]) -> float:
    """Images a second, not counting the loading of PyTorch and of the model."""
    from benchmarks.stock_clip import StockClip

    clip = StockClip()
    clip.embed(paths[:32])
    return len(paths) / seconds(clip.embed, paths)


def loaded_model(paths: list[Path]) -> dict[str, float]:
    captioner = Captioner.load()
    engine = captioner.pipeline.encoder
    records = captioner.caption(paths[:8])
    latency = statistics.median(seconds(captioner.caption, path) for path in paths[:30])
    pixels = np.stack([record.pixels for record in records])
    tower = statistics.median(seconds(engine.encode_images, pixels) for _ in range(5)) / 8
    return {"one_image_ms": 1000 * latency, "tower_ms_on_one_core": 1000 * tower}


def int8_limit() -> float:
    """Billions of operations a second on one core, in a large int8 matrix product."""
    rows, inner, columns, random = 2048, 768, 3072, np.random.default_rng(0)
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["x", "w"], ["y"])],
        "limit",
        [helper.make_tensor_value_info("x", TensorProto.UINT8, [rows, inner])],
        [helper.make_tensor_value_info("y", TensorProto.INT32, None)],
        [numpy_helper.from_array(random.integers(-63, 64, (inner, columns), np.int8), "w")],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 18)])
    session = cached_session("limit", model.SerializeToString)
    x = random.integers(0, 256, (rows, inner), np.uint8)
    return 2e-9 * rows * inner * columns / min(seconds(session, x) for _ in range(10))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("commands", nargs="*", default=["caption", "evaluate", "audit", "train"])
    parser.add_argument("--large", action="store_true")
    args = parser.parse_args()
    rsicd = dataset(args.data, "rsicd")
    entries = rsicd.entries[:10_000] if args.large else rsicd.entries[::10][:1000]
    paths = [entry.path.resolve() for entry in entries]

    def report(name: str, value: object) -> None:
        print(json.dumps({name: value}), flush=True)

    def command(name: str, *arguments: str | Path, repeats: int = 1) -> None:
        elapsed, megabytes = sorted(run_crsr(*arguments) for _ in range(repeats))[repeats // 2]
        report(name, {"seconds": round(elapsed, 2), "peak_mb": round(megabytes)})

    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        os.environ["CRSR_CACHE"] = str(work / "cache")
        command("help", "--help", repeats=5)
        command("first use", "caption", paths[0])
        if "caption" in args.commands:
            if not args.large:
                command("one image", "caption", paths[0], repeats=5)
                report("model loaded", in_own_process(loaded_model, paths))
                report("int8 GOP/s on one core", in_own_process(int8_limit))
                report("stock CLIP images a second", in_own_process(stock_rate, paths))
            command(f"caption {len(paths)}", "caption", *paths)
        captions = write_captions(work / "captions.csv", entries)
        if "evaluate" in args.commands:
            said = work / "said.jsonl"
            listed = read_dataset(captions).entries
            write_predictions(said, listed, [entry.captions[0] for entry in listed])
            options = "--split", "all", "--predictions", said
            command(f"evaluate {len(entries)}", "evaluate", captions, *options)
        if "audit" in args.commands:
            command(f"audit {len(entries)}", "audit", captions)
        if "train" in args.commands:
            chosen = rsicd.split("train")[::7][: len(entries) // 10]
            options = "--init", "default", "-o", work / "model"
            few = write_captions(work / "few.csv", chosen)
            command(f"train --init {len(chosen)}", "train", few, *options)


if __name__ == "__main__":
    main()
