"""How a caption writes each tag: as one token, with its article, in the singular or the plural."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from crsr.text.naming import TAGS, WORDS, named_tags, plural
from crsr.text.vocabulary import as_sentence

# Where "a WORD" and "WORDs" will not do. Nothing stands for a number that English lacks, or that
# a picture does not show reliably.
_IRREGULAR = {
    "trees": (None, "trees"),
    "forest": ("a forest", None),
    "grass": ("grass", None),
    "cropland": ("cropland", None),
    "terraces": (None, "terraced fields"),
    "scrub": ("scrub", None),
    "bare_ground": ("bare ground", None),
    "desert": ("desert", None),
    "beach": ("a beach", None),
    "mountains": (None, "mountains"),
    "wetland": ("wetland", None),
    "snow": ("snow", None),
    "cloud": ("cloud", "clouds"),
    "water": ("water", None),
    "sea": ("the sea", None),
    "waves": (None, "waves"),
    "flood": ("floodwater", None),
    "mobile_homes": (None, "mobile homes"),
    "apartments": (None, "apartments"),
    "town": ("a town", None),
    "industrial": ("an industrial site", "industrial buildings"),
    "containers": (None, "containers"),
    "greenhouses": (None, "greenhouses"),
    "solar_panels": (None, "solar panels"),
    "cars": (None, "cars"),
    "railway": ("a railway", None),
    "airport": ("an airport", None),
    "harbor": ("a harbor", None),
}

# A caption that names one of these kinds does not also name the wider tag.
KINDS = {
    "trees": ("forest", "orchard"),
    "cropland": ("circular_fields", "terraces"),
    "water": ("river", "lake", "sea", "flood"),
    "buildings": ("houses", "mobile_homes", "apartments", "large_buildings", "town", "industrial"),
    "houses": ("mobile_homes",),
    "industrial": ("power_station",),
    "road": ("highway",),
}

# Unless it is more of a main thing than one of these, the first would add nothing, or mislead:
# parked airplanes are on an apron.
REDUNDANT = {
    "water": ("harbor",),
    "bare_ground": ("desert",),
    "large_buildings": ("industrial", "church"),
    "runway": ("airplanes",),
}


class Forms(NamedTuple):
    """Tokens, with underscores for spaces."""

    singular: str | None
    plural: str | None


def with_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def _forms(tag: str) -> Forms:
    phrases = _IRREGULAR.get(tag) or (with_article(WORDS[tag][0]), plural(WORDS[tag][0]))
    return Forms(*(phrase and phrase.replace(" ", "_") for phrase in phrases))


FORMS = {tag: _forms(tag) for tag in TAGS}
TAG_OF = {form: tag for tag, forms in FORMS.items() for form in forms if form}
PLURALS = frozenset(forms.plural for forms in FORMS.values())


def tokens_of(sentence: str) -> tuple[str, ...] | None:
    """A sentence with each thing as its token; None if one of them has no such form."""
    words = re.findall(r"[\w-]+|,", sentence.lower().replace("the whole ", "the "))
    tokens: list[str] = []
    position = 0
    for mention in named_tags(words):
        before = words[position : mention.start]
        tokens += before[:-1] if before[-1:] in (["a"], ["an"], ["the"]) else before
        is_plural = re.search(r"(?<![su])s$", words[mention.end - 1]) is not None
        if len(mention.readings) > 1 or not (form := FORMS[mention.tag][is_plural]):
            return None
        tokens.append(form)
        position = mention.end
    return (*tokens, *words[position:])


def things_in(tokens: Sequence[str]) -> list[str]:
    return [TAG_OF[token] for token in tokens if token in TAG_OF]


def sentence_of(tokens: Sequence[str]) -> str:
    return as_sentence(tokens).replace("_", " ").replace(" ,", ",")
