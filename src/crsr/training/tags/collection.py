"""The folder `tiles/`: which windows of which images train the default model, or judge it."""

import csv
import hashlib
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from crsr.datasets.dataset import Dataset
from crsr.datasets.duplicates import duplicate_groups
from crsr.datasets.signatures import Signature, read_signatures
from crsr.text.naming import TAGS, named_tags
from crsr.text.tile_labels import Labels
from crsr.text.words import split_words
from crsr.training.tags.tiles import Tile

log = logging.getLogger(__name__)

# Rows with no `covers` were labelled by a guide that did not have these tags.
LATER_TAGS = frozenset(
    {"circular_fields", "terraces", "quarry", "waves", "island", "flood", "dam", "mobile_homes"}
    | {"church", "town", "power_station", "water_treatment", "containers", "wind_turbines", "park"}
    | {"plaza", "cemetery", "footpath", "interchange", "crosswalk", "trains", "airport", "pier"}
)


@dataclass(frozen=True)
class Collection:
    folder: Path
    images: Path
    """Holds a folder for each source, as `sources.csv` describes it."""

    def labelled(self, split: str) -> list[Tile]:
        """The model-labelled tiles of `train`, `val` or `test`."""
        rows = (
            row for path in sorted(self.folder.glob("labels/**/*.csv")) for row in read_rows(path)
        )
        return [self.tile(row) for row in rows if self.split(row["source"], row["path"]) == split]

    def classed(self) -> list[Tile]:
        """Training images of which only the public class is known."""
        return [
            Tile(row["source"], path, None, _only(row["tags"].split()))
            for row in read_rows(self.folder / "classes.csv")
            for path in self._files(row)
            if self._split_of_file(row["source"], path) == "train"
        ]

    def captioned(self, dataset: Dataset, source: str) -> list[Tile]:
        """A caption dataset's training images, with the things that most of their captions name."""
        tiles = []
        for entry in dataset.split("train"):
            votes = Counter(
                tag
                for text in entry.captions
                for tag in {m.tag for m in named_tags(split_words(text)) if len(m.readings) == 1}
            )
            agreed = [tag for tag, count in votes.items() if 2 * count > len(entry.captions)]
            if self.split(source, entry.filename) == "train":
                path = self.images / source / entry.filename
                tiles.append(Tile(source, path, None, _only(agreed), caption=entry.captions[0]))
        return tiles

    def not_overhead(self) -> list[Tile]:
        rows = read_rows(self.folder / "not_overhead.csv")
        return [Tile(row["source"], path, None) for row in rows for path in self._files(row)]

    def split(self, source: str, path: str) -> str:
        """By the first line of `splits.csv` that matches."""
        own = (row for row in self._splits if row["source"] == source)
        return next((row["split"] for row in own if fnmatchcase(path, row["pattern"])), "train")

    def tile(self, row: dict[str, str]) -> Tile:
        main, other, unsure = (frozenset(row[name].split()) for name in ("main", "other", "unsure"))
        labels = Labels(main, other, unsure)
        return Tile(
            row["source"],
            self.images / row["source"] / row["path"],
            (int(row["x"]), int(row["y"]), int(row["side"])),
            labels if row["covers"] else replace(labels, known=frozenset(TAGS) - LATER_TAGS),
            row["covers"],
            row["caption"],
        )

    @cached_property
    def _splits(self) -> list[dict[str, str]]:
        return read_rows(self.folder / "splits.csv")

    def _split_of_file(self, source: str, path: Path) -> str:
        return self.split(source, path.relative_to(self.images / source).as_posix())

    def _files(self, row: dict[str, str]) -> Iterator[Path]:
        """An even sample, and the same one everywhere: neighbouring names often show one place."""
        folder = self.images / row["source"]
        names = [path.relative_to(folder).as_posix() for path in folder.glob(row["pattern"])]
        names.sort(key=lambda name: hashlib.md5(name.encode()).digest())
        return map(folder.joinpath, names[: int(row["most"])])


def without_copies(tiles: Sequence[Tile], held_out: Sequence[Path]) -> list[Tile]:
    """The tiles whose image is no copy of a held-out one. The public sets overlap."""
    results = read_signatures([*held_out, *(tile.path for tile in tiles)])
    signatures = {path: s for path, s in results.items() if isinstance(s, Signature)}
    paths, forbidden = list(signatures), set(held_out)
    groups = ({paths[i] for i in group} for group in duplicate_groups([*signatures.values()]))
    copies = {path for group in groups if group & forbidden for path in group}
    kept = [tile for tile in tiles if tile.path not in copies]
    log.info("left out %d tiles of images that are copies of held-out ones", len(tiles) - len(kept))
    return kept


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _only(tags: Sequence[str]) -> Labels:
    return Labels(frozenset(), frozenset(tags), known=frozenset())
