"""The words that a model can write, and the concepts that it can retrieve."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from crsr.text.words import BRACKETS

END, UNKNOWN = 0, 1
"""Word ids. END also starts a caption and pads it."""
NO_CONCEPT = 0
"""The concept id that pads, and that stands for a misleading word or for no word."""


@dataclass(frozen=True)
class Vocabulary:
    words: tuple[str, ...] = ("<end>", "<unknown>")
    concepts: tuple[str, ...] = ("<none>",)

    @classmethod
    def of(cls, lists: Mapping[str, Iterable[str]]) -> "Vocabulary":
        """From what `dataclasses.asdict` gives."""
        return cls(tuple(map(str, lists["words"])), tuple(map(str, lists["concepts"])))

    def extended(
        self, captions: Iterable[Sequence[str]], concepts: Sequence[str], min_count: int
    ) -> "Vocabulary":
        """With the frequent words of `captions`, and `concepts`, added. Old ids stay valid."""
        counts = Counter(word for caption in captions for word in caption)
        # A small dataset cannot afford to lose its rare words.
        min_count = min(min_count, 1 + counts.total() // 50_000)
        frequent = sorted(word for word, count in counts.items() if count >= min_count)
        return Vocabulary(
            tuple(dict.fromkeys([*self.words, *frequent, *concepts])),
            tuple(dict.fromkeys([*self.concepts, *concepts])),
        )

    def encode(self, words: Iterable[str]) -> list[int]:
        return [self._word_ids.get(word, UNKNOWN) for word in words]

    def decode(self, ids: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.words[i] for i in ids)

    def masked(self, words: Iterable[str]) -> tuple[str, ...]:
        """The semantic mask (section 3.1): a sentence's concept words, in order."""
        return tuple(word for word in words if word in self._concept_ids)

    def concept_ids(self, words: Iterable[str]) -> list[int]:
        return [self._concept_ids[word] for word in dict.fromkeys(self.masked(words))]

    @cached_property
    def concept_words(self) -> list[int]:
        """The word id of each concept after NO_CONCEPT."""
        return self.encode(self.concepts[1:])

    @cached_property
    def _word_ids(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.words)}

    @cached_property
    def _concept_ids(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.concepts)}


def as_sentence(words: Sequence[str]) -> str:
    """Words as a reader expects them: a capital, clitics attached, and a full stop."""
    brackets = {word: bracket for bracket, word in BRACKETS.items()}
    text = " ".join(brackets.get(word, word) for word in words)
    text = re.sub(r"(?<=[(\[{]) | (?=[)\]}']|n't)", "", text)
    return f"{text[:1].upper()}{text[1:]}."
