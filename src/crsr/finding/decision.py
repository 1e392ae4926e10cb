"""From each tile's own probability of a tag to one that also heeds the rest of the layer.

A model that is wrong about one tile in a thousand finds nearly everything in a large scene. So a
tile that stands alone, in a layer where its tag is rare, must be surer than one among its like.
"""

import numpy as np

from crsr.finding.evidence import Tags
from crsr.finding.ground import Ground
from crsr.finding.painting import Values
from crsr.finding.query import BUILT_UP, BUILT_UP_TAGS, Query

THRESHOLD = 0.5
"""The probability from which a tile holds the thing, unless the caller gives another."""

_USUAL_SHARE = 0.1  # of tiles; the odds of a rarer tag fall in proportion, as Bayes' rule has it
_MOST_DOUBT = 30  # times; so a lone tile of 0.97 is found in a layer of any size
_MOST_SUPPORT = 2  # times; the odds of a tile beside a sure one, which may be of one large thing


def probabilities_of(query: Query, tags: Tags, ground: Ground) -> Values:
    """For each tile, the probability that it fits the query: that of its weakest clause."""
    result = np.ones(len(tags.levels), np.float32)
    for clause in query.clauses:
        holds = tags.any_of([*clause.tags, *(BUILT_UP_TAGS if BUILT_UP in clause.tags else ())])
        holds = 1 - holds if clause.relation == "without" else in_context(holds, ground)
        if clause.relation == "near":
            holds = np.maximum(holds, ground.largest_beside(holds))
        np.minimum(result, holds, out=result)
    return result


def in_context(alone: Values, ground: Ground) -> Values:
    """Each tile's probability, given those of its neighbours and of the whole layer."""
    share = float(alone.mean()) if alone.any() else 1.0
    doubt = np.log(np.clip(_USUAL_SHARE / share, 1, _MOST_DOUBT), dtype=np.float32)
    beside = ground.largest_beside(alone)
    support = np.log(_MOST_SUPPORT, dtype=np.float32) * np.maximum(2 * beside - 1, 0)
    weight = alone * np.exp(support - doubt * (1 - beside))
    result: Values = weight / (weight + (1 - alone))
    return result
