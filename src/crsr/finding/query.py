"""From the words that name a thing to the tags that they mean."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from crsr.errors import UsageError
from crsr.text.naming import PHRASES, TAGS, WORDS, named_tags

if TYPE_CHECKING:
    from crsr.inference.captioner import Captioner

Relation: TypeAlias = Literal["and", "without", "near"]

BUILT_UP = "built-up land"
"""Not a tag, but the name of the cover that holds roofs, roads and paving."""
BUILT_UP_TAGS = ("buildings", "road", "parking_lot", "runway")

_SUGGESTIONS = 3
_FILLERS = {"a", "an", "the", "all", "any", "every", "some", "area", "areas", "cover"}
_JOINS: dict[str, Relation | Literal["or"]] = {
    **dict.fromkeys(("and", "with", "but", ",", "&", "+"), "and"),
    **dict.fromkeys(("without", "no", "not", "except"), "without"),
    **dict.fromkeys(("near", "beside", "by", "along", "next to", "close to"), "near"),
    **dict.fromkeys(("or", "nor", "/"), "or"),
}
_MORE_PHRASES = {
    **dict.fromkeys(("built", "built up", "built up land", "builtup", "urban"), BUILT_UP),
    **dict.fromkeys(("water body", "water bodies", "body of water", "bodies of water"), "water"),
    **dict.fromkeys(("open water", "surface water"), "water"),
    **dict.fromkeys(("canopy", "tree canopy"), "trees"),
    **dict.fromkeys(("bare",), "bare_ground"),
    **dict.fromkeys(("solar",), "solar_panels"),
    **dict.fromkeys(("parking",), "parking_lot"),
}
_READINGS = (
    {phrase: tags for phrase, tags in PHRASES.items() if tags}
    | {tuple(phrase.split()): (tag,) for phrase, tag in _MORE_PHRASES.items()}
    | {tuple(tag.split("_")): (tag,) for tag in TAGS}
)


class UnknownThing(UsageError):
    """The words name nothing that the layer's model can find."""

    def __init__(self, words: str, nearest: Sequence[str]) -> None:
        super().__init__(words, nearest)
        self.words = words
        self.nearest = list(nearest)
        """Tags that it can find, the most alike first."""

    def __str__(self) -> str:
        nearest = ", ".join(map(title_of, self.nearest))
        return (
            f"the model does not know {self.words!r}"
            + (f"; the nearest tags are: {nearest}. " if nearest else ". ")
            + "`crsr search` ranks tiles by any words, and `crsr find --examples` learns a new "
            "thing from a few marks"
        )


@dataclass(frozen=True)
class Clause:
    """Any one of `tags` is in the tile (`and`), is not (`without`), or is there or beside it."""

    relation: Relation
    tags: tuple[str, ...]


@dataclass(frozen=True)
class Query:
    """All of its clauses hold."""

    clauses: tuple[Clause, ...]
    notes: tuple[str, ...] = ()
    """How any word of several meanings was read."""

    @property
    def name(self) -> str:
        """The query in the tags' own names."""
        words = (f"{clause.relation} {' or '.join(clause.tags)}" for clause in self.clauses)
        return " ".join(words).removeprefix("and ")


def title_of(name: str) -> str:
    """A tag's name, for a sentence."""
    return name.replace("_", " ")


def parse_query(words: str, known: Collection[str]) -> Query | None:
    """What `words` ask for, or None unless every one of them is understood.

    Args:
        words: Things, joined by `and`, `or`, `without` or `near`.
        known: The tags that can be found.
    """
    known = {*known, *([BUILT_UP] if "buildings" in known else [])}
    tokens, start = _tokens(words), 0
    clauses, notes, joins = list[Clause](), list[str](), list[str]()
    while start < len(tokens):
        phrases = (tokens[start:end] for end in range(min(len(tokens), start + 4), start, -1))
        phrase = next((p for p in phrases if p in _READINGS or " ".join(p) in _JOINS), None)
        if phrase is None and tokens[start] not in _FILLERS:
            return None
        start += len(phrase) if phrase else 1
        if phrase in _READINGS:
            readings = [tag for tag in _READINGS[phrase] if tag in known]
            if not readings or (clauses and not joins):  # A "tree farm" is not trees and a farm.
                return None
            if len(readings) > 1:
                tag, *others = map(title_of, readings)
                notes.append(f"{' '.join(phrase)!r} is read as {tag}, not {' or '.join(others)}.")
            if not _add(clauses, joins, readings[0]):
                return None
            joins = []
        elif phrase:
            joins.append(_JOINS[" ".join(phrase)])
    return Query(tuple(clauses), tuple(notes)) if clauses and not joins else None


def _add(clauses: list[Clause], joins: list[str], tag: str) -> bool:
    """Add a thing that follows some joining words. False if those make no sense together."""
    special = set(joins) - {"and"}
    if len(special) > 1 or (not clauses and special - {"without"}):
        return False
    if "or" in special:
        clauses[-1] = Clause(clauses[-1].relation, (*clauses[-1].tags, tag))
    elif special:
        clauses.append(Clause("near" if "near" in special else "without", (tag,)))
    else:  # "without trees and grass" denies both.
        is_denied = clauses and clauses[-1].relation == "without"
        clauses.append(Clause("without" if is_denied else "and", (tag,)))
    return True


def tags_within(words: str) -> list[str]:
    """The tags whose words are among these: `fish ponds` has lake."""
    return [mention.tag for mention in named_tags(_tokens(words))]


def nearest_tags(words: str, known: Sequence[str], captioner: "Captioner | None") -> list[str]:
    """Tags that the words contain, then those that they may misspell, then those alike in sense."""
    tokens = _tokens(words)
    spellings = {" ".join(phrase): tags[0] for phrase, tags in _READINGS.items()}
    misspelt = [
        spellings[s] for s in difflib.get_close_matches(" ".join(tokens), spellings, 2, 0.8)
    ]
    alike: list[str] = []
    if captioner is not None:
        things = [words, *(WORDS.get(tag, (title_of(tag),))[0] for tag in known)]
        vectors = captioner.embed_text([f"an aerial photo of {thing}" for thing in things])
        # Some tags lie near to all words, so each is measured from the middle of them.
        vectors = vectors - vectors[1:].mean(axis=0)
        likeness = vectors[1:] @ vectors[0] / (np.linalg.norm(vectors[1:], axis=1) + 1e-9)
        alike = [known[index] for index in np.argsort(-likeness)]
    ranked = dict.fromkeys(
        tag for tag in chain(tags_within(words), misspelt, alike) if tag in known
    )
    return list(ranked)[:_SUGGESTIONS]


def _tokens(words: str) -> tuple[str, ...]:
    text = unicodedata.normalize("NFKC", words).casefold()
    return tuple(re.findall(r"[^\W_]+|[,&+/]", text))
