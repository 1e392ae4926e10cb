"""The retrieval pool: the distinct masked sentences of the training captions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from crsr.inference.engine import Ids
from crsr.inference.folder import Tensors
from crsr.networks.clip import TextTower
from crsr.text.vocabulary import NO_CONCEPT, Vocabulary
from crsr.training.corpus import Example
from crsr.training.loop import chunks


@dataclass(frozen=True)
class Pool:
    sentences: list[str]
    concepts: list[list[int]]
    owned: list[list[int]]
    """For each training image, the sentence of each of its captions."""

    @classmethod
    def of(cls, examples: Sequence[Example], vocabulary: Vocabulary, masked: bool) -> "Pool":
        index: dict[tuple[str, ...], int] = {}
        owned = []
        for example in examples:
            # A caption with no concept stays whole, so that every image has something to match.
            seen = [(masked and vocabulary.masked(words)) or words for words in example.captions]
            owned.append([index.setdefault(words, len(index)) for words in seen])
        return cls([" ".join(s) for s in index], [vocabulary.concept_ids(s) for s in index], owned)

    def private(self, examples: Sequence[Example]) -> list[list[int]]:
        """For each training image, the sentences that no other image has."""
        pairs = zip(examples, self.owned, strict=True)
        owners = Counter(s for _, s in {(e.digest, s) for e, owned in pairs for s in owned})
        return [[s for s in set(owned) if owners[s] == 1] for owned in self.owned]


def pool_in_int8(embeddings: Tensor, concepts: Sequence[Sequence[int]]) -> Tensors:
    """Sentences as a head stores them, one to a column."""
    # Moving every sentence alike changes no ranking, and leaves int8 only the differences to hold.
    differences = embeddings.numpy() - embeddings.numpy().mean(0)
    scales = np.maximum(np.abs(differences).max(1), 1e-6) / 127
    return {
        "pool": np.rint(differences.T / scales).astype(np.int8),
        "pool_scales": scales,
        "pool_concepts": padded(concepts).astype(np.int16),
    }


def padded(rows: Sequence[Sequence[int]]) -> Ids:
    table = np.full((len(rows), max(map(len, rows), default=0) or 1), NO_CONCEPT)
    for index, row in enumerate(rows):
        table[index, : len(row)] = row
    return table


@torch.no_grad()
def embed_sentences(tower: TextTower, tokens: Sequence[Sequence[int]]) -> Tensor:
    by_length = sorted(range(len(tokens)), key=lambda index: len(tokens[index]))
    batches = tqdm(list(chunks(by_length, 128)), desc="Encoding sentences", disable=None)
    embeddings = torch.cat([tower.embed([tokens[i] for i in batch]) for batch in batches])
    return embeddings[np.argsort(by_length)]
