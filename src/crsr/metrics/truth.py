"""Whether captions are true of tagged images, and how much they say.

A caption is *clean* if it names nothing absent, and *right* if it is clean and names a main thing.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from crsr.metrics.metric import Corpus, Measured
from crsr.metrics.ngrams import Words
from crsr.metrics.statistics import mean_of
from crsr.text.naming import named_tags, with_implied
from crsr.text.tile_labels import Labels

# What the lenient scores do not tell apart.
_KINDS = {
    "water": "river lake sea",
    "buildings": "houses mobile_homes apartments large_buildings industrial town",
    "road": "highway dirt_track",
}
_GENERAL = {kind: general for general, kinds in _KINDS.items() for kind in kinds.split()}


@dataclass(frozen=True)
class Verdict:
    """The tags that one caption names, by what its image's labels say of them."""

    true: frozenset[str]
    false: frozenset[str]
    unknown: frozenset[str]
    """Those that the labeller did not look for."""
    names_main: bool

    @property
    def clean(self) -> bool:
        return not self.false

    @property
    def right(self) -> bool:
        return self.clean and self.names_main


def judge(words: Words, labels: Labels, *, strict: bool = False) -> Verdict:
    """A word with several readings is true if any is, and false only if all are."""
    if not strict:
        groups = (labels.main, labels.present, with_implied(labels.unsure), labels.known)
        labels = Labels(*map(_generalised, groups))
    true, false, unknown = set[str](), set[str](), set[str]()
    for mention in named_tags(words):
        readings = [tag if strict else _GENERAL.get(tag, tag) for tag in mention.readings]
        if present := [tag for tag in readings if tag in labels.present]:
            true.add(max(present, key=labels.main.__contains__))
        elif labels.absent.issuperset(readings):
            false.add(readings[0])
        elif labels.known.isdisjoint(readings):
            unknown.add(readings[0])
    # "A forest" names main trees, but "trees" falls short of a main forest.
    names_main = not labels.main.isdisjoint(with_implied(true))
    if strict:  # a river and its water are one thing
        true -= {wider for tag in true for wider in with_implied([tag]) - {tag}}
    return Verdict(frozenset(true), frozenset(false), frozenset(unknown), names_main)


def _generalised(tags: Iterable[str]) -> frozenset[str]:
    return frozenset(_GENERAL.get(tag, tag) for tag in tags)


class Truth:
    titles: ClassVar[Mapping[str, str]] = {
        "clean": "Clean",
        "right": "Right",
        "true_things": "True things named",
        "strict_clean": "Clean, strict",
        "strict_right": "Right, strict",
        "strict_true_things": "True things named, strict",
    }

    def __init__(self, labels: Sequence[Labels]) -> None:
        self.labels = labels

    def verdicts(self, candidates: Sequence[Words], *, strict: bool = False) -> list[Verdict]:
        pairs = zip(candidates, self.labels, strict=True)
        return [judge(words, labels, strict=strict) for words, labels in pairs]

    def measure(self, corpora: Sequence[Corpus]) -> list[Measured]:
        return [self._measure(corpus.candidates) for corpus in corpora]

    def _measure(self, candidates: Sequence[Words]) -> Measured:
        rows = np.hstack(
            [
                [(v.clean, v.right, len(v.true)) for v in self.verdicts(candidates, strict=strict)]
                for strict in (False, True)
            ],
            dtype=np.float64,
        )
        return dict(zip(self.titles, map(mean_of, rows.T), strict=True))
