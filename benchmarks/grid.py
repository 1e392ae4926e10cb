"""Run everything behind the tables in docs/reproduction.md. Stop it at any time; it resumes.

    python -m benchmarks.grid DATA WORK [--only PATTERN] [--features-only]

A run whose folder under benchmarks/results exists is not run again: delete that to repeat it.
"""

import argparse
import json
import logging
from collections import Counter
from dataclasses import asdict
from fnmatch import fnmatch
from pathlib import Path

import numpy as np

from benchmarks.data import REPORTED, RESULTS, dataset, record, reserved
from benchmarks.grid_captioners import train_all
from benchmarks.grid_runs import PINNED, RUNS, GridRun
from crsr import Captioner, train
from crsr.inference.folder import ModelFolder
from crsr.networks.devices import device_named
from crsr.parallel import allowed_cores
from crsr.text.vocabulary import as_sentence
from crsr.training.caption.feature_file import FeatureFile
from crsr.training.caption.features import feature_file
from crsr.training.corpus import examples_of
from crsr.training.encoder.retriever import tune_encoder
from crsr.training.job import Job


def features(run: GridRun, data: Path, work: Path) -> Path:
    path = work / run.feature_file
    if not path.exists():
        source = dataset(data, run.dataset)
        reported = {s: examples_of(source, source.split(s)) for s in REPORTED[run.dataset]}
        job = Job.of([source], run.config, 0, device_named(None), reserved=reserved(run.dataset))
        feature_file(job, tune_encoder(job)[0], reported)[0].save(path)
    return path


def nearest_neighbour(name: str, data: Path, work: Path) -> None:
    """The commonest caption of the training image that is nearest for the pinned retriever."""
    file = FeatureFile.load(features(GridRun("", name, PINNED), data, work))
    vectors = file.inputs(file.first_rows)[0]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    train_images, captions = file.split("train"), {}
    for split in REPORTED[name]:
        images = file.split(split)
        nearest = train_images[(vectors[images] @ vectors[train_images].T).argmax(1)]
        best = (Counter(file.images[index].captions).most_common(1)[0][0] for index in nearest)
        captions[split] = {
            file.images[index].name: as_sentence(text.split())
            for index, text in zip(images, best, strict=True)
        }
    settings = {"tower": asdict(PINNED.tower), "retriever": asdict(PINNED.retriever)}
    record(f"{name}-nearest", data, settings, captions)


def default_preset(name: str, data: Path, work: Path) -> None:
    """A whole model, trained on one dataset and decoded as the paper decodes."""
    model, source = work / f"{name}-default", dataset(data, name)
    if not model.exists():
        train(source.path, model, reserve_val=[source.path] if reserved(name) else [])
    captioner = Captioner.load(model, beams=3, rerank=False)
    captions = {}
    for split in REPORTED[name]:
        entries = source.split(split)
        records = captioner.caption(entry.path for entry in entries)
        captions[split] = {e.filename: r.caption for e, r in zip(entries, records, strict=True)}
    manifest = ModelFolder.open(model).manifest
    config = asdict(manifest.config) | {"decoding": {"beams": captioner.beams, "rerank": False}}
    record(model.name, data, {"seed": manifest.training["seed"], "config": config}, captions)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path, help="for feature files, checkpoints and models")
    parser.add_argument("--only", default="*", metavar="PATTERN", help="of run names")
    parser.add_argument("--features-only", action="store_true", help="stop before the captioners")
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("crsr").setLevel(logging.INFO)

    def wanted(name: str) -> bool:
        return fnmatch(name, args.only) and not (RESULTS / name).exists()

    runs = [run for run in RUNS if wanted(run.name)]
    for run in runs:
        features(run, args.data, args.work)
    if args.features_only:
        return
    train_all(runs, args.work, allowed_cores())
    for run in runs:
        if (result := args.work / f"{run.name}.json").exists():
            record(run.name, args.data, **json.loads(result.read_text()))
        else:
            print(f"{run.name} needs a GPU: see benchmarks/grid_captioners.py")
    for name in REPORTED:
        if wanted(f"{name}-nearest"):
            nearest_neighbour(name, args.data, args.work)
        if wanted(f"{name}-default"):
            default_preset(name, args.data, args.work)


if __name__ == "__main__":
    main()
