"""The benchmarks' caption files in a data folder, and the predictions kept for them."""

import csv
import json
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from crsr.datasets.dataset import Dataset, Entry
from crsr.datasets.reading import read_dataset
from crsr.evaluation.predictions import write_predictions
from crsr.files import atomic_path
from crsr.inference.folder import GRAPHS, TENSOR_FILES, Manifest, ModelFolder, Tensors, write_folder
from crsr.training.caption.neighbours import without_borrowed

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


def copy_of_bundled(
    path: Path,
    manifest: Callable[[Manifest], Manifest] = lambda old: old,
    heads: Callable[[Tensors], Tensors] = lambda old: old,
) -> Path:
    """The bundled model with its manifest or its heads changed."""
    bundled = ModelFolder.open()
    tensors = {name: bundled.tensors(name) for name in TENSOR_FILES}
    tensors["heads"] = heads(tensors["heads"])
    graphs = {name: (bundled.path / f"{name}.onnx").read_bytes() for name in GRAPHS}
    write_folder(path, manifest(bundled.manifest), tensors, graphs)
    return path


@contextmanager
def model_for_validation() -> Iterator[Path]:
    """The bundled model without the validation images that it has as neighbours."""
    with tempfile.TemporaryDirectory() as folder:
        yield copy_of_bundled(Path(folder), heads=without_borrowed)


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
