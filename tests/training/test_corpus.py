import shutil
from pathlib import Path

from crsr.datasets.dataset import Dataset, Entry
from crsr.datasets.reading import read_dataset
from crsr.training.corpus import Corpus, with_validation
from tests import tiny


def dataset_of(train, val):
    names = [(f"{n:05}.png", "train" if n < train else "val") for n in range(train + val)]
    entries = (Entry(name, name, Path(name), split, ("a",)) for name, split in reversed(names))
    return Dataset("d", Path("d.csv"), "", tuple(entries))


def test_a_reserved_val_is_left_alone_and_runs_of_files_are_held_out():
    dataset = with_validation(dataset_of(5000, 10), reserve_val=True)
    held_out = sorted(int(entry.filename[:5]) for entry in dataset.split("val"))
    assert held_out == [start + n for start in range(0, 5000, 250) for n in range(25)]
    assert len(dataset.split("train")) == 4500


def test_a_dataset_of_any_size_validates_on_its_val():
    assert with_validation(dataset := dataset_of(6000, 10)) is dataset


def test_a_copy_of_a_held_out_image_is_not_trained_on(tiny_clip, tmp_path):
    captions = tiny.write_dataset(tmp_path / "data")
    shutil.copy(tmp_path / "data/10.png", tmp_path / "data/9a.png")
    captions.write_text(captions.read_text().replace(",val", ",train") + "9a.png,a lake,train\n")
    corpus = Corpus.of([read_dataset(captions)], views=1)
    assert "10.png" in {example.entry.filename for example in corpus.validation}
    assert "9a.png" not in {example.entry.filename for example in corpus.train}
