"""The benchmarks' caption files in a data folder, and the predictions kept for them."""

import csv
import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from crsr.datasets.dataset import Dataset, Entry
from crsr.datasets.reading import read_dataset
from crsr.evaluation.predictions import write_predictions
from crsr.files import atomic_path
from crsr.inference.folder import ModelFolder
from crsr.training.caption.neighbours import without_borrowed
from crsr.training.corpus import Corpus

RESULTS = Path(__file__).parent / "results"
REPORTED = {"ucm": ("test",), "rsicd": ("test", "val")}

Captions = Mapping[str, Mapping[str, str]]  # By split, then by file name.


def caption_file(data: Path, name: str) -> Path:
    return data / name / f"dataset_{name}_modified.json"


def dataset(data: Path, name: str) -> Dataset:
    return read_dataset(caption_file(data, name))


def write_captions(path: Path, entries: Iterable[Entry]) -> Path:
    """Some of a benchmark's images, as a user's own caption file."""
    rows = ((e.path.resolve(), text, e.split) for e in entries for text in e.captions)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("image", "caption", "split"), *rows])
    return path


def model_for_validation() -> ModelFolder:
    """The benchmark model without the validation images that it has as neighbours."""
    model = ModelFolder.open("benchmark")
    part = model.part("caption")
    return model.with_parts({"caption": replace(part, tensors=without_borrowed(part.tensors))})


def validation_entries(data: Path, name: str) -> list[Entry]:
    """RSICD's `val` is a test set in half the literature, so a tenth of its `train` validates."""
    corpus = Corpus.of([dataset(data, name)], views=1, reserved=reserved(name))
    return [example.entry for example in corpus.validation]


def reserved(name: str) -> list[int]:
    return [0] if "val" in REPORTED[name] else []


def record(name: str, data: Path, settings: Mapping[str, Any], captions: Captions) -> None:
    source = dataset(data, name.partition("-")[0])
    with atomic_path(RESULTS / name) as folder:
        folder.mkdir()
        notes = {"dataset": source.path.name, "sha256": source.checksum, **settings}
        (folder / "settings.json").write_text(json.dumps(notes, indent=1) + "\n")
        for split, by_name in captions.items():
            entries = source.split(split)
            path = folder / f"{split}.jsonl"
            write_predictions(path, entries, [by_name[entry.filename] for entry in entries])
