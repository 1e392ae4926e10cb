"""Batches for the captioner: whole images, each with a tree of its captions."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crsr.config import ScheduleConfig
from crsr.inference.engine import Floats, Ids
from crsr.text.vocabulary import NO_CONCEPT
from crsr.training.caption.caption_tree import CaptionTree
from crsr.training.caption.feature_file import FeatureFile
from crsr.training.sampling import epoch_views

Flags = NDArray[np.bool_]
Plan = tuple[Ids, Ids]
"""A batch's trees, and the view of each one's image."""

# Attention grows with the square of a tree, so an image with more captions gets more trees.
CAPTIONS_A_TREE = 8
# Trees are sorted by size within runs of this many batches, to cut padding.
SORTED_BATCHES = 8
# A small dataset gets smaller batches, and then more views an epoch, to have steps enough.
STEPS_AN_EPOCH, SMALLEST_BATCH = 100, 16


class Inputs(NamedTuple):
    """The arguments of `CaptionNetwork.forward`."""

    features: Floats
    retrieved: Ids
    visible: Flags
    tokens: Ids
    descendants: Ids
    visible_to_token: Flags


class Batch(NamedTuple):
    inputs: Inputs
    word_targets: Ids
    """[B, N]: each retrieved word itself, or "misleading"."""
    omitted: Flags
    """[B, concepts]"""
    predictions: tuple[Ids, Ids, Floats]
    """The trees' sources, targets and weights."""


class Batches:
    def __init__(self, data: FeatureFile, schedule: ScheduleConfig) -> None:
        self.data, self.schedule, vocabulary = data, schedule, data.vocabulary
        train = data.split("train")
        self.first_rows = data.first_rows[train]
        self.views = np.array([data.images[index].views for index in train])
        word_concepts = np.zeros((len(vocabulary.words), len(vocabulary.concepts)), bool)
        word_concepts[vocabulary.concept_words, 1:] = np.eye(len(vocabulary.concept_words))
        self.trees: list[CaptionTree] = []
        self.caption_concepts: list[Flags] = []
        self.image_concepts = np.zeros((len(train), len(vocabulary.concepts)), bool)
        owners, self.longest_caption = [], 0
        for image, index in enumerate(train):
            texts = data.images[index].captions
            counts = Counter(tuple(vocabulary.encode(text.split())) for text in texts)
            self.longest_caption = max(self.longest_caption, *map(len, counts))
            for start in range(0, len(counts), CAPTIONS_A_TREE):
                group = list(counts)[start : start + CAPTIONS_A_TREE]
                self.trees.append(CaptionTree.of({c: counts[c] / len(texts) for c in group}))
                concepts = np.array([word_concepts[list(caption)].any(0) for caption in group])
                self.caption_concepts.append(concepts)
                self.image_concepts[image] |= concepts.any(0)
                owners.append(image)
        self.owners = np.array(owners)
        self.counts = np.array([*map(len, self.caption_concepts)])
        self.sizes = np.array([len(tree.tokens) for tree in self.trees])

    def mean_omitted(self) -> int:
        """Section 4.3's query count: how many of an image's concepts retrieval leaves out."""
        omitted = self._omitted(np.arange(len(self.views)), self.data.inputs(self.first_rows)[1])
        return max(1, round(float(omitted.sum(1).mean())))

    def plan(self, epoch: int, random: np.random.Generator) -> list[Plan]:
        """An epoch's batches: equally many trees in each, and `batch_size` captions on average."""
        repeats = max(1, STEPS_AN_EPOCH * SMALLEST_BATCH // self.counts.sum())
        trees, views = epoch_views(self.views[self.owners], epoch, random, repeats)
        captions = int(self.counts[trees].sum())
        size = min(max(SMALLEST_BATCH, captions // STEPS_AN_EPOCH), self.schedule.batch_size)
        steps = min(len(trees), -(-captions // size))
        runs = np.arange(len(trees)) * steps // len(trees) // SORTED_BATCHES
        parts = np.array_split(np.lexsort((self.sizes[trees], runs)), steps)
        return [(trees[parts[i]], views[parts[i]]) for i in random.permutation(steps)]

    def build(self, plan: Plan, random: np.random.Generator) -> Batch:
        trees, views = plan
        images, rows = self.owners[trees], np.arange(len(trees))
        features, retrieved = self.data.inputs(self.first_rows[images] + views)
        retrieved = retrieved[:, : max(1, (retrieved != NO_CONCEPT).sum(1).max())]
        present = retrieved != NO_CONCEPT
        # The retriever knows its training images too well, so some words are made wrong.
        swapped = present & (random.random(retrieved.shape) < self.schedule.swap_words)
        concepts = self.image_concepts.shape[1]
        retrieved[swapped] = random.integers(min(1, concepts - 1), concepts, swapped.sum())

        # Section 3.1's mask: words that conflict with a caption are sometimes hidden from it.
        named = _padded([self.caption_concepts[tree] for tree in trees])
        conflicting = ~np.take_along_axis(named, retrieved[:, None], axis=2)
        hidden = conflicting & (random.random(conflicting.shape) < self.schedule.hide_words)
        visible = present[:, None] & ~hidden  # [B, captions, N]
        to_refiner = visible[rows, random.integers(self.counts[trees])]

        nodes = CaptionTree(*map(_padded, zip(*(self.trees[tree] for tree in trees), strict=True)))
        to_tokens = visible[rows[:, None], nodes.captions]
        right = self.image_concepts[images[:, None], retrieved]
        return Batch(
            Inputs(features, retrieved, to_refiner, nodes.tokens, nodes.descendants, to_tokens),
            np.where(right, retrieved, NO_CONCEPT),
            self._omitted(images, retrieved),
            (nodes.sources, nodes.targets, nodes.weights),
        )

    def _omitted(self, images: Ids, retrieved: Ids) -> Flags:
        omitted: Flags = self.image_concepts[images]
        np.put_along_axis(omitted, retrieved, False, axis=1)
        return omitted


def _padded(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    table = np.zeros((len(arrays), max(map(len, arrays)), *arrays[0].shape[1:]), arrays[0].dtype)
    for row, array in zip(table, arrays, strict=True):
        row[: len(array)] = array
    return table
