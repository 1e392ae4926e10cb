"""From each tile's own probability of a tag to one that also heeds the rest of the layer."""

import numpy as np

from crsr.finding.evidence import Tags
from crsr.finding.ground import Ground
from crsr.finding.painting import Values
from crsr.finding.query import BUILT_UP, BUILT_UP_TAGS, Query

THRESHOLD = 0.5
"""The probability from which a tile holds the thing, unless the caller gives another."""

_DOUBT = 1.0


def probabilities_of(query: Query, tags: Tags, ground: Ground) -> Values:
    """For each tile, the probability that it fits the query: that of its weakest clause."""
    result = np.ones(len(tags.levels), np.float32)
    for clause in query.clauses:
        names = [*clause.tags, *(BUILT_UP_TAGS if BUILT_UP in clause.tags else ())]
        alone = tags.any_of(names)
        holds = 1 - alone if clause.relation == "without" else in_context(alone, ground)
        if clause.relation == "near":
            holds = np.maximum(holds, ground.largest_beside(holds))
        np.minimum(result, holds, out=result)
    return result


def in_context(alone: Values, ground: Ground) -> Values:
    """Lower the odds of a tile that its neighbours do not bear out."""
    support = ground.largest_beside(alone)
    odds = alone * np.exp(-_DOUBT * (1 - support))
    result: Values = odds / (odds + 1 - alone)
    return result
