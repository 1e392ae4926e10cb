"""The images that a run learns from, and those that it is validated on."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from crsr.datasets.dataset import Dataset, Entry, Split
from crsr.datasets.leaks import without_test_leaks
from crsr.errors import InputError
from crsr.files import checksum, digest_of
from crsr.imagery.picture import Pixels
from crsr.imagery.reading import read_image
from crsr.text.vocabulary import Vocabulary
from crsr.text.words import split_words
from crsr.training.encoder.trunk_cache import View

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
    bands: Sequence[int] | None = None

    def pixels(self) -> Pixels:
        return read_image(self.entry.path, bands=self.bands).pixels

    def view(self, number: int = 0) -> View:
        return View(self.pixels, self.digest, number)


@dataclass(frozen=True)
class Corpus:
    train: list[Example]
    validation: list[Example]
    borrowed: list[int]
    """Which of `validation` are a training split's own, and may be used once all is settled."""

    @classmethod
    def of(
        cls,
        datasets: Sequence[Dataset],
        views: int,
        reserved: Collection[int] = (),
        bands: Sequence[int] | None = None,
    ) -> "Corpus":
        """`reserved` are the positions of the datasets whose `val` is a second test split."""
        corpus = cls([], [], [])
        divided = [with_validation(dataset, i in reserved) for i, dataset in enumerate(datasets)]
        for index, dataset in enumerate(without_test_leaks(divided, bands)):
            train, validation = dataset.split("train"), dataset.split("val")
            if not (train and validation):
                cause = "has too few training images to validate on some and learn from others"
                raise InputError(dataset.path, cause)
            allowed = max(1, min(views, round(VIEWS_PER_DATASET / len(train))))
            corpus.train.extend(examples_of(dataset, train, index, allowed, bands))
            if divided[index] is not datasets[index]:
                first = len(corpus.validation)
                corpus.borrowed.extend(range(first, first + len(validation)))
            corpus.validation.extend(examples_of(dataset, validation, index, 1, bands))
        return corpus

    def training_views(self) -> list[View]:
        return [example.view(n) for example in self.train for n in range(example.views)]

    def captions_by_dataset(self) -> list[list[tuple[tuple[str, ...], ...]]]:
        """The training captions, as datasets > images > captions > words."""
        datasets = sorted({example.dataset for example in self.train})
        return [[e.captions for e in self.train if e.dataset == index] for index in datasets]

    def tokens_by_dataset(self, vocabulary: Vocabulary) -> list[list[list[list[int]]]]:
        return [
            [list(map(vocabulary.encode, captions)) for captions in images]
            for images in self.captions_by_dataset()
        ]


def with_validation(dataset: Dataset, reserve_val: bool = False) -> Dataset:
    """The dataset with the validation images as its `val`: its own, or every tenth run of files.

    Files with neighbouring names often show one place and have one author. Held out singly, they
    would reward a model for remembering its training images.
    """
    names = sorted(entry.filename for entry in dataset.split("train"))
    if dataset.split("val") and not reserve_val:
        return dataset
    run = max(1, min(LONGEST_RUN, len(names) // 100))
    splits: dict[str, Split] = {entry.filename: "test" for entry in dataset.split("val")}
    splits |= {name: "val" for index, name in enumerate(names) if index // run % 10 == 0}
    entries = (replace(e, split=splits.get(e.filename, e.split)) for e in dataset.entries)
    return replace(dataset, entries=tuple(entries))


def examples_of(
    dataset: Dataset,
    entries: Iterable[Entry],
    index: int = 0,
    views: int = 1,
    bands: Sequence[int] | None = None,
) -> list[Example]:
    examples = []
    for entry in entries:
        captions = tuple(filter(None, (tuple(split_words(text)) for text in entry.captions)))
        if not captions or max(map(len, captions)) > MAX_CAPTION_WORDS:
            cause = f"captions of {entry.filename} must have from 1 to {MAX_CAPTION_WORDS} words"
            raise InputError(dataset.path, cause)
        digest = digest_of(checksum(entry.path), bands) if bands else checksum(entry.path)
        examples.append(Example(entry, index, digest, captions, views, bands))
    return examples
