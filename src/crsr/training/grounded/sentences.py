"""Which of the labellers' sentences teach the decoder, and in what words."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from crsr.text.frames import MOST_THINGS, Frame, frame_of
from crsr.text.naming import WORDS
from crsr.text.things import TAG_OF, things_in, tokens_of
from crsr.text.vocabulary import END, Vocabulary
from crsr.training.tags.tiles import Tile

Tokens = tuple[str, ...]

# Every other word that a caption can have. None gives a colour, a number, a size or an extent.
_LINKS = """
    , and with is are the of in on at by from to over across along among beside near past through
    between around together close ground land area stand stands lie lies run runs grow grows cover
    covers line lines lined cross crosses surround surrounds parked moored break meet rise stretch
    stretches drive float floats drift drifts borders rows
"""
LINKS = frozenset(_LINKS.split())
# A frame that was written only once may be a slip.
FEWEST_USES = 2
# These suit only the things that they were written with: "among grass", but not "among a road".
_FRAGILE = re.compile(r"(among|between) <one>(?! and| ,)|> of <|lies? across")


def usable_tokens(tile: Tile, names: Collection[str]) -> Tokens | None:
    """The tile's sentence, if it is true by the tile's own tags and keeps to the known words."""
    tokens = tokens_of(tile.caption) or ()
    things = things_in(tokens)
    is_usable = (
        0 < len(things) == len(set(things)) <= MOST_THINGS
        and all(thing in names and thing in tile.labels.present for thing in things)
        and all(token in LINKS or token in TAG_OF for token in tokens)
        # "A road intersection" is one thing, and no frame for two.
        and not any(a in TAG_OF and b in TAG_OF for a, b in pairwise(tokens))
    )
    return tokens if is_usable else None


def common_frames(sentences: Sequence[Tokens]) -> list[Frame]:
    counts = Counter(map(frame_of, sentences))
    common = (frame for frame, count in counts.items() if count >= FEWEST_USES)
    return sorted(frame for frame in common if not _FRAGILE.search(" ".join(frame)))


def word_pairs(sentences: Sequence[Tokens], vocabulary: Vocabulary) -> NDArray[np.bool_]:
    """[words, words]: which may follow which. Any thing may begin, end or join a list."""
    pairs = np.zeros((len(vocabulary.words),) * 2, bool)
    for tokens in sentences:
        ids = vocabulary.encode(tokens)
        pairs[ids[:-1], ids[1:]] = True
    joints = [END, *vocabulary.encode([",", "and"])]
    pairs[joints] = pairs[:, joints] = True
    return pairs


def named_things(tile: Tile) -> tuple[str, ...]:
    """The semantic mask of section 3.1: only the things that the tile's sentence names."""
    named = set(things_in(tokens_of(tile.caption) or ())) & tile.labels.present
    return tuple(sorted(named or tile.labels.main or tile.labels.present))


def as_words(things: Sequence[str]) -> str:
    """What CLIP's text tower is shown for some things."""
    return " ".join(WORDS[thing][0] for thing in things)
