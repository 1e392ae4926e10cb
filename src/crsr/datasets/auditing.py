"""What is wrong with datasets, and what would flatter a score measured on them."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from crsr.datasets.dataset import SPLITS, Dataset, Split
from crsr.datasets.fields import Columns
from crsr.datasets.leaks import Copies, check_images
from crsr.datasets.reading import read_datasets
from crsr.datasets.sources import Source
from crsr.errors import InputError
from crsr.text.words import split_words

_EXAMPLES = 5


@dataclass(frozen=True)
class DatasetAudit:
    """The findings in one caption file. Captions are compared by their words."""

    path: str
    checksum: str
    images: dict[Split, int]
    captions: dict[Split, int]
    missing_images: list[str]
    unreadable_images: dict[str, str]
    """The cause, by file name."""
    uncaptioned_images: list[str]
    empty_captions: list[str]
    """The image's file name, once for each empty caption."""
    distinct_captions: int
    repeated_in_image: int
    """Captions that repeat an earlier one of the same image."""
    found_in_train: dict[Split, int]
    """For val and test: how many of its captions also occur in train."""


@dataclass(frozen=True)
class Copy:
    dataset: str
    split: Split
    image: str
    leak: bool
    """Whether training leaves it out, as a copy of a held-out image."""


@dataclass(frozen=True)
class Duplicates:
    """Images that show the same picture."""

    images: list[Copy]
    identical: bool
    across_splits: bool
    across_datasets: bool


@dataclass(frozen=True)
class Audit:
    """The findings of `audit`. `str()` sums them up, and `to_dict()` has them all."""

    datasets: list[DatasetAudit]
    duplicates: list[Duplicates]

    def to_dict(self) -> dict[str, Any]:
        """The object that `crsr audit --format json` prints."""
        return asdict(self)

    def __str__(self) -> str:
        sections = [*map(_dataset_lines, self.datasets), _duplicate_lines(self.duplicates)]
        return "\n\n".join("\n".join(lines) for lines in sections)


def audit(
    *datasets: Dataset | Source,
    images: Sequence[str | os.PathLike[str]] = (),
    columns: Columns | None = None,
) -> Audit:
    """Check datasets for damage, repeats and leaks.

    Args:
        datasets: Datasets, or anything that `read_dataset` takes.
        images: The folder of the images, once for all datasets or once for each.
        columns: As for `read_dataset`.

    Raises:
        InputError: A caption file cannot be read. A bad image is a finding, and raises nothing.
    """
    loaded = read_datasets(datasets, images=images, columns=columns)
    copies, failures = check_images(loaded)
    errors: list[dict[str, InputError | None]] = [{} for _ in loaded]
    for member, error in failures.items():
        exists = os.path.exists(member.entry.path)  # noqa: PTH110 (`Path.exists` can raise)
        errors[member.dataset][member.entry.filename] = error if exists else None
    return Audit(
        [_audit_dataset(dataset, own) for dataset, own in zip(loaded, errors, strict=True)],
        [_describe(group, loaded) for group in copies],
    )


def _audit_dataset(dataset: Dataset, errors: dict[str, InputError | None]) -> DatasetAudit:
    sentences: dict[Split, Counter[tuple[str, ...]]] = {split: Counter() for split in SPLITS}
    repeated = 0
    for entry in dataset.entries:
        own = [tuple(split_words(caption)) for caption in entry.captions]
        sentences[entry.split].update(own)
        repeated += len(own) - len(set(own))
    return DatasetAudit(
        path=str(dataset.path),
        checksum=dataset.checksum,
        images={split: len(dataset.split(split)) for split in SPLITS},
        captions={split: sentences[split].total() for split in SPLITS},
        missing_images=[name for name, error in errors.items() if error is None],
        unreadable_images={name: error.cause for name, error in errors.items() if error},
        uncaptioned_images=[entry.filename for entry in dataset.uncaptioned],
        empty_captions=list(dataset.empty_captions),
        distinct_captions=len(set().union(*sentences.values())),
        repeated_in_image=repeated,
        found_in_train={
            split: sum(n for words, n in sentences[split].items() if words in sentences["train"])
            for split in SPLITS[1:]
        },
    )


def _describe(group: Copies, datasets: Sequence[Dataset]) -> Duplicates:
    leaks = set(group.leaks)
    return Duplicates(
        images=[
            Copy(str(datasets[m.dataset].path), m.entry.split, m.entry.filename, m in leaks)
            for m in group.members
        ],
        identical=group.identical,
        across_splits=len({member.entry.split for member in group.members}) > 1,
        across_datasets=len({member.dataset for member in group.members}) > 1,
    )


def _dataset_lines(found: DatasetAudit) -> Iterator[str]:
    total = sum(found.captions.values())
    yield found.path
    yield _line("images", ", ".join(f"{n:,} {split}" for split, n in found.images.items()))
    yield from _listed("missing images", found.missing_images)
    unreadable = [f"{name}: {cause}" for name, cause in found.unreadable_images.items()]
    yield from _listed("unreadable images", unreadable)
    yield from _listed("images with no caption", found.uncaptioned_images)
    yield from _listed("empty captions", found.empty_captions)
    yield _line("distinct captions", _share(found.distinct_captions, total))
    yield _line("repeated within an image", _share(found.repeated_in_image, total))
    for split, count in found.found_in_train.items():
        yield _line(f"{split} captions found in train", _share(count, found.captions[split]))


def _duplicate_lines(groups: Sequence[Duplicates]) -> Iterator[str]:
    def summary(group: Duplicates) -> str:
        names = [
            f"{copy.image} ({f'{copy.dataset}, ' if group.across_datasets else ''}{copy.split})"
            for copy in group.images
        ]
        return (" = " if group.identical else " ~ ").join(_shortened(names))

    yield "Duplicate images (= identical, ~ near)"
    within = [group for group in groups if not (group.across_splits or group.across_datasets)]
    yield from _listed("groups within a split", list(map(summary, within)))
    yield from _listed("groups across splits", [summary(g) for g in groups if g.across_splits])
    yield from _listed("groups across datasets", [summary(g) for g in groups if g.across_datasets])
    leaks = sum(copy.leak for group in groups for copy in group.images)
    yield _line("images that training leaves out", f"{leaks:,}")


def _listed(label: str, items: list[str]) -> Iterator[str]:
    yield _line(label, f"{len(items):,}")
    yield from (f"    {item}" for item in _shortened(items))


def _shortened(items: list[str]) -> list[str]:
    rest = len(items) - _EXAMPLES
    return [*items[:_EXAMPLES], f"{rest:,} more"] if rest > 1 else items


def _line(label: str, value: str) -> str:
    return f"  {label:<33}{value}"


def _share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,} ({part / whole:.0%})" if whole else "none to check"
