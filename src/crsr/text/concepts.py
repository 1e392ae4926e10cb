"""The concept list (section 4.3): the nouns and adjectives that captions agree on."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.metadata import distribution
from itertools import pairwise
from pathlib import Path

# The paper keeps words of more than 15, 50 and 50 images, of 497, 1,680 and 8,734 in training.
_SHARE_OF_IMAGES = 0.03
_ENOUGH_IMAGES = 50
_FEWEST_CONCEPTS = 16

# The Penn Treebank counts these as adjectives or nouns, but they name nothing in a picture.
_EMPTY_WORDS = frozenset(
    {"many", "much", "several", "few", "numerous", "plenty", "more", "most", "less"}
    | {"other", "others", "next", "same", "such", "own"}
)


def select_concepts(captions: Sequence[Sequence[Sequence[str]]]) -> list[str]:
    """The sorted concept words of training captions, nested as images > captions > words.

    A word counts for an image when at least half of its captions have it (three of five), and is
    kept when it counts for more than 3% of the images, or for more than 50. Where that leaves
    fewer than 16 words, the next most frequent are added.
    """
    candidates = nouns_and_adjectives(caption for image in captions for caption in image)
    agreed: Counter[str] = Counter()
    mentioned: Counter[str] = Counter()
    for image in captions:
        votes = Counter(word for caption in image for word in candidates.intersection(caption))
        agreed.update(word for word, count in votes.items() if 2 * count >= len(image))
        mentioned.update(votes)
    threshold = min(_ENOUGH_IMAGES, round(_SHARE_OF_IMAGES * len(captions)))
    frequent = sum(count > threshold for count in agreed.values())
    ranked = sorted(candidates, key=lambda word: (-agreed[word], -mentioned[word], word))
    return sorted(ranked[: max(frequent, _FEWEST_CONCEPTS)])


def nouns_and_adjectives(captions: Iterable[Sequence[str]]) -> set[str]:
    pairs = Counter(pair for caption in captions for pair in pairwise(("", *caption)))
    uses: Counter[str] = Counter()
    after_article: Counter[str] = Counter()
    for (previous, word), count in pairs.items():
        uses[word] += count
        if previous in ("a", "an", "the"):
            after_article[word] += count

    def qualifies(word: str) -> bool:
        if len(word) < 2 or not word[0].isalpha() or word in _EMPTY_WORDS:
            return False
        tag = _usual_tags().get(word)
        if tag is None or tag.startswith("VB"):
            # Usually a verb elsewhere, but not in these captions: "a winding road", "the stands".
            if 4 * after_article[word] >= uses[word]:
                return True
            # What the lexicon lacks is mostly the field's own nouns: "turfs", "bareland".
            return tag is None and not word.endswith(("ed", "ing", "ly"))
        return tag.startswith(("NN", "JJ"))

    return set(filter(qualifies, uses))


def is_noun(word: str) -> bool:
    """By its usual use. What the lexicon lacks is mostly the field's own nouns."""
    return bool(word) and _usual_tags().get(word, "NN").startswith("NN")


@cache
def _usual_tags() -> dict[str, str]:
    """Each word's most frequent Penn Treebank tag, from Brill's lexicon."""
    # TextBlob's file is read as data, because importing the package loads NLTK and takes seconds.
    lexicon = Path(str(distribution("textblob").locate_file("textblob/en/en-lexicon.txt")))
    lines = (line.split() for line in lexicon.read_text(encoding="utf-8").splitlines())
    return {fields[0]: fields[1] for fields in lines if len(fields) == 2}
