"""The images that a run learns from, and those that it is validated on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from crsr.datasets.dataset import Dataset, Entry, Split
from crsr.datasets.leaks import without_test_leaks
from crsr.errors import InputError
from crsr.files import checksum
from crsr.text.words import split_words
from crsr.training.encoder.trunk_cache import View

# A dataset with this many training images can spare a tenth of them for validation, which
# leaves its own `val` split untouched. RSICD needs that: half the literature tests on `val`.
LARGE_DATASET = 5000
# A large dataset gets fewer views of each image, so that it has about this many in all.
VIEWS_PER_DATASET = 24_000
LONGEST_RUN = 25
MAX_CAPTION_WORDS = 100


@dataclass(frozen=True)
class Example:
    entry: Entry
    dataset: int
    digest: str
    captions: tuple[tuple[str, ...], ...]
    views: int = 1

    def view(self, number: int = 0) -> View:
        return View(self.entry.path, self.digest, number)


@dataclass(frozen=True)
class Corpus:
    train: list[Example]
    validation: list[Example]
    borrowed: list[int]
    """Which of `validation` are a training split's own, and may be used once all is settled."""

    @classmethod
    def of(cls, datasets: Sequence[Dataset], views: int) -> "Corpus":
        corpus, divided = cls([], [], []), list(map(with_validation, datasets))
        for index, dataset in enumerate(without_test_leaks(divided)):
            train, validation = dataset.split("train"), dataset.split("val")
            if not (train and validation):
                cause = "has too few training images to validate on some and learn from others"
                raise InputError(dataset.path, cause)
            allowed = max(1, min(views, round(VIEWS_PER_DATASET / len(train))))
            corpus.train.extend(examples_of(dataset, train, index, allowed))
            if divided[index] is not datasets[index]:
                first = len(corpus.validation)
                corpus.borrowed.extend(range(first, first + len(validation)))
            corpus.validation.extend(examples_of(dataset, validation, index))
        return corpus

    def training_views(self) -> list[View]:
        return [example.view(n) for example in self.train for n in range(example.views)]


def with_validation(dataset: Dataset) -> Dataset:
    """The dataset with the validation images as its `val`: its own, or every tenth run of files.

    Files with neighbouring names often show one place and have one author. Held out singly, they
    would reward a model for remembering its training images.
    """
    names = sorted(entry.filename for entry in dataset.split("train"))
    if dataset.split("val") and len(names) < LARGE_DATASET:
        return dataset
    run = max(1, min(LONGEST_RUN, len(names) // 100))
    splits: dict[str, Split] = {entry.filename: "test" for entry in dataset.split("val")}
    splits |= {name: "val" for index, name in enumerate(names) if index // run % 10 == 0}
    entries = (replace(e, split=splits.get(e.filename, e.split)) for e in dataset.entries)
    return replace(dataset, entries=tuple(entries))


def examples_of(
    dataset: Dataset, entries: Iterable[Entry], index: int = 0, views: int = 1
) -> list[Example]:
    examples = []
    for entry in entries:
        captions = tuple(filter(None, (tuple(split_words(text)) for text in entry.captions)))
        if not captions or max(map(len, captions)) > MAX_CAPTION_WORDS:
            cause = f"captions of {entry.filename} must have from 1 to {MAX_CAPTION_WORDS} words"
            raise InputError(dataset.path, cause)
        examples.append(Example(entry, index, checksum(entry.path), captions, views))
    return examples
