"""Captioned images, whichever kind of file they were read from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from crsr.errors import UsageError
from crsr.text.tile_labels import Labels

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")

_SPELLINGS: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "restval": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "dev": "val",
    "test": "test",
    "testing": "test",
}


def split_named(name: str) -> Split | None:
    """The split that `name` spells, if any."""
    return _SPELLINGS.get(name.strip().lower())


class Window(NamedTuple):
    """A square of an image, in pixels from its top left corner."""

    x: int
    y: int
    side: int


@dataclass(frozen=True)
class Entry:
    """One image and its captions."""

    id: str
    """The file's own id for the image, or else `filename`. Unique in its dataset."""
    filename: str
    """As the caption file has it, with forward slashes. Unique in its dataset."""
    path: Path
    """Where the image is; if it is missing, where it was expected."""
    split: Split
    captions: tuple[str, ...]
    labels: Labels | None = None
    """In a file of tagged images, these take the place of captions."""
    window: Window | None = None
    """The part of the image that the labels are for, if not all of it."""


@dataclass(frozen=True)
class Dataset:
    """The content of one caption file."""

    name: str
    path: Path
    checksum: str
    """The caption file's SHA-256."""
    entries: tuple[Entry, ...] = field(repr=False)
    """In the file's order, each with at least one caption, or with labels."""
    uncaptioned: tuple[Entry, ...] = field(default=(), repr=False)
    """Images that the file lists with no caption. They are neither trained on nor scored."""
    empty_captions: tuple[str, ...] = field(default=(), repr=False)
    """The image's file name, once for each caption that was dropped as empty."""
    has_splits: bool = True
    """False if the file names no splits, so that crsr drew them."""

    @property
    def is_tagged(self) -> bool:
        """Whether its images have labels, and not captions."""
        return any(entry.labels for entry in self.entries[:1])

    def split(self, name: str) -> list[Entry]:
        """The entries of `train`, `val` or `test`."""
        split = split_named(name)
        if split is None:
            raise UsageError(f"there is no split {name!r}; choose train, val or test")
        return [entry for entry in self.entries if entry.split == split]
