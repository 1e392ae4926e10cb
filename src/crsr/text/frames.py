"""Sentence frames: a sentence with a slot, singular or plural, in place of each thing.

A decoder that is held to the frames of correct sentences cannot break agreement, stop short, or
name anything but the things that it was given.
"""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crsr.text.things import FORMS, PLURALS, TAG_OF
from crsr.text.vocabulary import END, Vocabulary

SINGULAR, PLURAL = "<one>", "<many>"
MOST_THINGS = 5
_DEAD, _ROOT, _DONE = 0, 1, 2

Frame = tuple[str, ...]
Ids = NDArray[np.int64]


def frame_of(tokens: Sequence[str]) -> Frame:
    return tuple(t if t not in TAG_OF else PLURAL if t in PLURALS else SINGULAR for t in tokens)


def listing(things: Sequence[str]) -> tuple[str, ...]:
    """ "A, B and C": the one sentence that fits any things."""
    if len(things) == 1:
        return (things[0],)
    return (
        *(word for thing in things[:-2] for word in (thing, ",")),
        things[-2],
        "and",
        things[-1],
    )


class Progress(NamedTuple):
    """How far each of some captions has come."""

    nodes: Ids
    unsaid: NDArray[np.bool_]
    """[captions, concepts]"""


class Frames:
    """A tree of frames, which knows at each node what things the rest of a frame can hold."""

    def __init__(self, frames: Iterable[Frame], vocabulary: Vocabulary) -> None:
        lists = (product((SINGULAR, PLURAL), repeat=n) for n in range(1, MOST_THINGS + 1))
        frames = [*frames, *(listing(slots) for group in lists for slots in group)]
        symbols = {word: i for i, word in enumerate(dict.fromkeys(frame_of(vocabulary.words)))}
        self._symbols = np.array([symbols[word] for word in frame_of(vocabulary.words)])
        concepts = {name: index for index, name in enumerate(vocabulary.concepts)}
        # A thing that the model has no concept for keeps id 0, which is never unsaid.
        self._concepts = np.array([concepts.get(TAG_OF.get(w, ""), 0) for w in vocabulary.words])
        self._is_thing = np.array([word in TAG_OF for word in vocabulary.words])
        forms = [FORMS.get(name) for name in vocabulary.concepts]
        # What each concept takes up: a slot, a slot that must be singular, one that must be plural.
        self._needs = np.array(
            [(1, not f.plural, not f.singular) if f else (0, 0, 0) for f in forms]
        )

        children: dict[tuple[int, int], int] = {}
        rests = {(_DONE, 0, 0)}
        for frame in frames:
            node = _ROOT
            for position, word in enumerate(frame):
                rests.add((node, frame[position:].count(SINGULAR), frame[position:].count(PLURAL)))
                node = children.setdefault((node, symbols[word]), _DONE + 1 + len(children))
            rests.add((node, 0, 0))
            children[node, self._symbols[END]] = _DONE
        self._next = np.full((_DONE + 1 + len(children), len(symbols)), _DEAD, np.int32)
        self._next[tuple(np.array([*children]).T)] = [*children.values()]
        self._fits = np.zeros((len(self._next), *[MOST_THINGS + 1] * 3), bool)
        for node, singulars, plurals in rests:
            self._fits[node, singulars + plurals, : singulars + 1, : plurals + 1] = True
        self.longest = max(map(len, frames))

    def start(self, things: Ids) -> Progress:
        """`things` are the concept ids that each caption must name, padded with zeros."""
        unsaid = np.zeros((len(things), len(self._needs)), bool)
        np.put_along_axis(unsaid, things, things > 0, axis=1)
        return Progress(np.full(len(things), _ROOT), unsaid)

    def after(self, progress: Progress, words: Ids) -> Progress:
        unsaid = progress.unsaid.copy()
        unsaid[np.arange(len(words)), self._concepts[words]] = False
        return Progress(self._next[progress.nodes, self._symbols[words]].astype(np.int64), unsaid)

    def allowed(self, progress: Progress) -> NDArray[np.bool_]:
        """[captions, words]: those after which some frame still holds just the unsaid things."""
        nodes = self._next[progress.nodes][:, self._symbols]
        left = (progress.unsaid @ self._needs)[:, None] - self._needs[self._concepts]
        fits: NDArray[np.bool_] = self._fits[(nodes, *np.moveaxis(left, -1, 0))]
        fits &= progress.unsaid[:, self._concepts] | ~self._is_thing
        return fits
