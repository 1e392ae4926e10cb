"""An image's captions as one tree of words, so that a start which they share is computed once."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from crsr.inference.engine import Floats, Ids
from crsr.text.vocabulary import END

Tokens = tuple[int, ...]


class CaptionTree(NamedTuple):
    """A node is the start of a caption. Each node's descendants follow it directly."""

    tokens: Ids
    """[nodes]: the last word of each. The root has END."""
    descendants: Ids
    captions: Ids
    """[nodes]: the first caption that passes through each."""
    sources: Ids
    """These three list what is to be predicted: at which node, which word, and how often."""
    targets: Ids
    weights: Floats

    @classmethod
    def of(cls, shares: Mapping[Tokens, float]) -> "CaptionTree":
        """From distinct captions, each with its share of the image's captions."""
        first: dict[Tokens, int] = {}
        predictions: dict[tuple[Tokens, int], float] = defaultdict(float)
        for number, (caption, share) in enumerate(shares.items()):
            for length, word in enumerate((*caption, END)):
                first.setdefault(caption[:length], number)
                predictions[caption[:length], word] += share
        nodes = {start: index for index, start in enumerate(sorted(first))}
        descendants = [0] * len(nodes)
        for start in reversed(list(nodes)[1:]):
            descendants[nodes[start[:-1]]] += 1 + descendants[nodes[start]]
        return cls(
            np.array([start[-1] if start else END for start in nodes]),
            np.array(descendants),
            np.array([first[start] for start in nodes]),
            np.array([nodes[start] for start, _ in predictions]),
            np.array([word for _, word in predictions]),
            np.array([*predictions.values()], np.float32),
        )
