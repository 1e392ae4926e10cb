"""Mistakes of English that the public caption sets repeat, and that a model learns from them."""

import re
from collections.abc import Sequence

_MISTAKES = (
    r"in (one|two|both) sides?",
    r"compose of",
    r"closed to each other",
    r"surounded",
    r"a (old|oval|irregular|industrial|airport|airplane|almost)",
    r"another roads",
    r"road go",
    r"with (a|some) (\w+ )?roads? go(es)?",
    r"are orderly (in|together)",
    r"pieces of (\w+ )?farmlands|white (snows|foams)",
    r"(plants|bushes|lawn|trees) surrounded( is|$)",
    r"(a|one) circle (square|building|center)",
    r"sea beat|(beside|partly)$",
    r"(^|near |between )(yellow|white) beach",
    r"part of (\w+ )?(?<!a )(?<!the )mountain$",
)
_ANY = re.compile(rf"\b({'|'.join(_MISTAKES)})\b")


def has_known_mistake(words: Sequence[str]) -> bool:
    return bool(_ANY.search(" ".join(words)))
