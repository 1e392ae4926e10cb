"""Score any number of systems against one split's references or tags."""

import hashlib
import json
import logging
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from crsr.datasets.dataset import SPLITS, Dataset, Entry, split_named
from crsr.datasets.fields import Wanted
from crsr.errors import InputError, UsageError
from crsr.evaluation.predictions import Predictions, read_predictions, some_of, source_of
from crsr.evaluation.results import Evaluation
from crsr.metrics.diagnostics import Diagnostics
from crsr.metrics.intervals import RESAMPLES, SEED
from crsr.metrics.metric import Corpus
from crsr.metrics.ngrams import Words
from crsr.metrics.suite import METRICS, Suite
from crsr.metrics.truth import Truth
from crsr.text.scripts import check_spaced, is_latin
from crsr.text.words import split_words
from crsr.version import __version__

log = logging.getLogger(__name__)

# The smallest published test split, Sydney's, has 58 images.
FEWEST_FOR_CIDER = 50


class Scorer:
    """One split of a dataset, ready to score predictions.

    Args:
        dataset: Captioned images, or tagged ones.
        split: `train`, `val`, `test` or `all`. By default it is `test`, or `all` of a dataset that
            names no splits.
        java: Also run METEOR and SPICE.
        corenlp: The folder of SPICE's parser.

    Raises:
        InputError: The split is empty, or `java` is asked of captions that are not English.
        UsageError: There is no such split, or no Java.
    """

    def __init__(
        self,
        dataset: Dataset,
        split: str | None = None,
        *,
        java: bool = False,
        corenlp: str | os.PathLike[str] | None = None,
    ) -> None:
        split = split or ("test" if dataset.has_splits else "all")
        self.dataset = dataset
        self.split = split_named(split) or split.lower()
        self.entries = list(dataset.entries) if self.split == "all" else dataset.split(split)
        if not self.entries:
            others = " or ".join([*(name for name in SPLITS if dataset.split(name)), "all"])
            raise InputError(dataset.path, f"its {split} split is empty; use --split {others}")
        self.references = _words(self.entries)
        self.truth = Truth([entry.labels for entry in self.entries if entry.labels])
        self._is_latin = is_latin(text for entry in self.entries for text in entry.captions)
        if java and dataset.is_tagged:
            raise UsageError(f"METEOR and SPICE need captions, and {dataset.path} holds tags")
        if java and not self._is_latin:
            raise InputError(dataset.path, "METEOR and SPICE support only English; omit --java")
        self.suite = Suite(java=java, corenlp=corenlp)
        for warning in self._warnings():  # before the slow work
            log.warning("%s", warning)

    @property
    def signature(self) -> str:
        # The references' own digest tells apart two seeded splits of one file.
        content = json.dumps([[entry.filename for entry in self.entries], self.references])
        fields = {
            "data": self.dataset.name,
            "sha256": self.dataset.checksum[:16],
            "split": self.split,
            "images": len(self.entries),
            "references": hashlib.sha256(content.encode()).hexdigest()[:8],
            "tokenizer": "coco-ptb",
            "bootstrap": RESAMPLES,
            "seed": SEED,
            "crsr": __version__,
        }
        return "|".join(f"{name}:{value}" for name, value in fields.items())

    def read(
        self, predictions: Predictions, name: str = "<predictions>", wanted: Wanted | None = None
    ) -> list[str]:
        """One caption for each of `entries`."""
        source = source_of(predictions, name)
        return read_predictions(predictions, self.dataset, self.entries, source, wanted)

    def score(self, systems: Mapping[str, Predictions]) -> dict[str, Evaluation]:
        """Score named systems together, which shares the slow work of METEOR and SPICE."""
        captions = [(name, self.read(predictions, name)) for name, predictions in systems.items()]
        return dict(zip(systems, self.score_captions(captions), strict=True))

    def score_captions(self, systems: Sequence[tuple[str, Sequence[str]]]) -> list[Evaluation]:
        """As `score`, for names and captions that are already in the order of `entries`."""
        for name, captions in systems:
            self._check_script(name, captions)
        candidates = [[split_words(caption) for caption in captions] for _, captions in systems]
        if self.dataset.is_tagged:
            measured = self.truth.measure([Corpus(words, self.references) for words in candidates])
        else:
            measured = self.suite.measure(candidates, self.references)
        # Splits that crsr drew mean nothing when every image is scored.
        has_training = self.dataset.has_splits or self.split != "all"
        has_training &= not self.dataset.is_tagged
        diagnostics = Diagnostics(_words(self.dataset.split("train") if has_training else []))
        results = []
        for (name, _), words, found in zip(systems, candidates, measured, strict=True):
            doubts = tuple(self._doubts(name, words))
            for doubt in doubts:
                log.warning("%s", doubt)
            result = Evaluation.of(
                name,
                {key: found.get(key) for key in (found if self.dataset.is_tagged else METRICS)},
                signature=self.signature,
                diagnostics=diagnostics.measure(words, self.references),
                warnings=(*self._warnings(), *doubts),
                false_things=self._count_false(words),
            )
            results.append(result)
        return results

    def _check_script(self, name: str, captions: Sequence[str]) -> None:
        check_spaced(captions, name)
        if any(captions) and is_latin(captions) != self._is_latin:
            theirs = "tags, which are English" if self.dataset.is_tagged else "references"
            cause = f"its captions are in another alphabet than the {theirs}"
            raise InputError(name, f"{cause}; scoring across languages is not supported")

    def _count_false(self, candidates: Sequence[Words]) -> dict[str, int] | None:
        if not self.dataset.is_tagged:
            return None
        named = chain.from_iterable(sorted(v.false) for v in self.truth.verdicts(candidates))
        return dict(Counter(named).most_common())

    def _warnings(self) -> Iterator[str]:
        yield from self.suite.warnings
        if len(self.entries) < FEWEST_FOR_CIDER and not self.dataset.is_tagged:
            yield (
                f"Too few images ({len(self.entries)}) for CIDEr to mean much: it weighs n-grams "
                f"by their rarity among the images scored, and needs {FEWEST_FOR_CIDER} or more."
            )

    def _doubts(self, name: str, candidates: Sequence[Words]) -> Iterator[str]:
        """What would make this system's scores look better than it is."""
        if self.dataset.is_tagged:
            unknown = [v.unknown for v in self.truth.verdicts(candidates) if v.unknown]
            if unknown:
                yield (
                    f"{name}: {len(unknown)} caption(s) name tags that no row of the file has, "
                    f"which count neither way: {some_of(sorted(frozenset().union(*unknown)))}."
                )
        elif all(words in own for words, own in zip(candidates, self.references, strict=True)):
            yield f"{name}: every caption is one of its image's own references."


def _words(entries: Sequence[Entry]) -> list[list[list[str]]]:
    return [[split_words(caption) for caption in entry.captions] for entry in entries]
