"""A user's own words and sentences, used on images like those that they were written for.

`crsr train --init default` adds this head and changes no other, so the model forgets nothing.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crsr.config import DecodingConfig
from crsr.inference.encoder import Encoded
from crsr.inference.engine import Floats
from crsr.inference.folder import ModelFolder
from crsr.inference.heads.base import Findings, Head
from crsr.inference.heads.tags import Tags, record_tags
from crsr.odds import chance
from crsr.records import LIKELY, Explanation

# A word that only the tags head vouches for needs more, as it would in the model's own caption.
SURE_TAG = 0.8
# Of two sentences for about equally near images, the one that says more is taken.
WORTH_OF_A_WORD = 0.004


class TaughtHead(Head):
    name = "taught"
    needs = ("tags", "grounded")

    def __init__(self, folder: ModelFolder, decoding: DecodingConfig) -> None:
        notes, tensors = folder.manifest.parts[self.name], folder.tensors(self.name)
        self._names: list[str] = folder.manifest.parts["tags"]["names"]
        self._words: list[str] = notes["words"]
        self._phrases: dict[str, str] = notes["phrases"]
        self._sentences: list[str] = notes["sentences"]
        self._weights, self._biases = tensors["weights"], tensors["biases"]
        self._examples, self._owners = tensors["examples"].astype(np.float32), tensors["owners"]
        self._uses = tensors["uses"].astype(np.float32)  # [sentences, words]
        self._tag_of = np.equal.outer(self._words, self._names)  # [words, tags]

    def __call__(self, images: Encoded, found: Sequence[Findings]) -> None:
        for embedding, findings in zip(images.embeddings, found, strict=True):
            chances = chance(self._weights @ embedding + self._biases)
            if findings.values["in_domain"] and chances.max() >= LIKELY:
                self._apply(embedding, chances, findings)

    def _apply(self, embedding: Floats, chances: Floats, findings: Findings) -> None:
        tags, is_likely = findings.evidence["tags"], chances >= LIKELY
        known = self._tag_of @ tags.present
        is_sure = is_likely | (known >= SURE_TAG)
        # A sentence must be true in every word, and be about this image's subject.
        is_subject = is_likely & (~self._tag_of.any(1) | (self._tag_of @ tags.main >= LIKELY / 2))
        fits = (self._uses @ ~is_sure == 0) & (self._uses @ is_subject > 0)
        nearness = (self._examples @ embedding)[self._owners] + WORTH_OF_A_WORD * self._uses.sum(1)
        old: Explanation = findings.values["explanation"]
        if fits.any():
            best = int(np.where(fits, nearness, -np.inf).argmax())
            caption, used, concepts = self._sentences[best], self._uses[best] > 0, ()
        else:
            nouns = is_likely & np.isin(self._words, [*self._phrases])
            if not nouns.any():
                return
            used = np.arange(len(nouns)) == (chances * nouns).argmax()
            caption, concepts = findings.values["caption"], findings.values["concepts"]
            link = " and" if ", with " in caption else ", with"
            caption = f"{caption[:-1]}{link} {self._phrases[self._words[used.argmax()]]}."

        said = tuple(dict.fromkeys([*concepts, *(self._words[i] for i in np.flatnonzero(used))]))
        taught = (self._tag_of * (chances * used)[:, None]).max(0)
        record_tags(findings, self._names, Tags(np.maximum(tags.present, taught), tags.main))
        words = tuple(caption.rstrip(".").lower().split())
        dropped = tuple(word for word in old.dropped if word not in said)
        weakest = round(float(np.maximum(chances, known)[used].min()), 3)
        findings.values |= {
            "caption": caption,
            "concepts": said,
            "confidence": min(findings.values["confidence"], weakest),
            "explanation": replace(
                old,
                kept=tuple(word for word in old.retrieved if word not in dropped),
                dropped=dropped,
                added=tuple(word for word in said if word not in old.retrieved),
                words=words,
                attention=np.zeros((len(words), len(old.retrieved)), np.float32),
            ),
        }
