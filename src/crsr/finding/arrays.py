"""Two array routines that NumPy lacks. SciPy has them, and is too large for the base install."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.intp]


def ranges(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Every number of each `range(start, stop)` in turn, after the index of the range it is in."""
    lengths = np.maximum(stops - starts, 0)
    owners = np.repeat(np.arange(len(starts)), lengths)
    return owners, np.arange(len(owners)) + (starts + lengths - np.cumsum(lengths))[owners]


def components(count: int, ones: Ints, others: Ints) -> Ints:
    """For each of `count` nodes, the number of its connected part, given the two ends of each link.

    Parts are numbered from 0 in the order of their first nodes.
    """
    roots = np.arange(count)
    while len(ones):
        roots[np.maximum(ones, others)] = np.minimum(ones, others)
        while not np.array_equal(above := roots[roots], roots):
            roots = above
        ones, others = roots[ones], roots[others]
        apart = ones != others
        ones, others = ones[apart], others[apart]
    numbers: Ints = np.cumsum(roots == np.arange(count)) - 1
    return numbers[roots]
