"""Keeping the images that a model is scored on out of what it learns from."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from crsr.datasets.dataset import SPLITS, Dataset, Entry
from crsr.datasets.duplicates import duplicate_groups
from crsr.datasets.signatures import Signature, read_signatures
from crsr.errors import InputError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Member:
    """An entry, and the position of its dataset among those given."""

    dataset: int
    entry: Entry


@dataclass(frozen=True)
class Copies:
    """Two or more entries that show the same picture."""

    members: tuple[Member, ...]
    identical: bool
    """Whether all have the very same pixels."""

    @property
    def leaks(self) -> list[Member]:
        """Train images with a copy in val or test, and val images with a copy in test."""
        strictest = max((member.entry.split for member in self.members), key=SPLITS.index)
        return [m for m in self.members if m.entry.split != strictest and m.entry.captions]


def check_images(
    datasets: Sequence[Dataset], bands: Sequence[int] | None = None
) -> tuple[list[Copies], dict[Member, InputError]]:
    """The copies within and across datasets, and the images that could not be read."""
    # A test image counts even if its captions are withheld.
    members = [
        Member(position, entry)
        for position, dataset in enumerate(datasets)
        for entry in (*dataset.entries, *dataset.uncaptioned)
    ]
    results = read_signatures((member.entry.path for member in members), bands)
    failures: dict[Member, InputError] = {}
    readable: list[Member] = []
    signatures: list[Signature] = []
    for member in members:
        if isinstance(result := results[member.entry.path], InputError):
            failures[member] = result
        else:
            readable.append(member)
            signatures.append(result)
    copies = [
        Copies(tuple(readable[i] for i in group), len({signatures[i].digest for i in group}) == 1)
        for group in duplicate_groups(signatures)
    ]
    return copies, failures


def without_test_leaks(
    datasets: Sequence[Dataset], bands: Sequence[int] | None = None
) -> list[Dataset]:
    """Drop from train the copies of any val or test image, and from val those of any test image.

    Test splits stay whole. Raises InputError if a train or val image cannot be read.
    """
    copies, failures = check_images(datasets, bands)
    needed = [e for m, e in failures.items() if m.entry.split != "test" and m.entry.captions]
    if needed:
        listed = "".join(f"\n  {error}" for error in needed[:10])
        cause = f"{len(needed)} images cannot be read (see `crsr audit`, or pass --images)"
        raise InputError(", ".join(str(dataset.path) for dataset in datasets), cause + listed)
    leaks = {member for group in copies for member in group.leaks}
    dropped = Counter((member.dataset, member.entry.split) for member in leaks)
    unchecked = Counter(member.dataset for member in failures)
    cleaned = []
    for position, dataset in enumerate(datasets):
        message = "%s: left out %d train and %d val images that are copies of held-out ones"
        log.info(message, dataset.name, dropped[position, "train"], dropped[position, "val"])
        if unchecked[position]:
            message = "%s: %d missing or unreadable images could not be checked for copies"
            log.warning(message, dataset.name, unchecked[position])
        kept = tuple(entry for entry in dataset.entries if Member(position, entry) not in leaks)
        cleaned.append(replace(dataset, entries=kept))
    return cleaned
