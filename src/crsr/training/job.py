"""What a training run starts from. Making one reads the captions, and trains nothing."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch

from crsr.config import Config
from crsr.datasets.dataset import Dataset
from crsr.files import digest_of
from crsr.inference.clip import Backbone
from crsr.inference.folder import ModelFolder
from crsr.networks.backbones import chosen_backbone
from crsr.text.concepts import select_concepts
from crsr.text.phrases import Phrases
from crsr.text.vocabulary import Vocabulary
from crsr.training.caption.pool import Pool
from crsr.training.corpus import Corpus

MAX_PHRASES = 24_000


@dataclass(frozen=True)
class Job:
    datasets: Sequence[Dataset]
    config: Config
    seed: int
    device: torch.device
    parent: ModelFolder | None
    """The model that is being adapted."""
    backbone: Backbone
    corpus: Corpus
    vocabulary: Vocabulary
    phrases: Phrases
    pool: Pool

    @classmethod
    def of(
        cls,
        datasets: Sequence[Dataset],
        config: Config,
        seed: int,
        device: torch.device,
        parent: ModelFolder | None = None,
        *,
        reserved: Collection[int] = (),
        bands: Sequence[int] | None = None,
    ) -> Self:
        """`reserved` and `bands` are as in `Corpus.of`."""
        if parent:
            backbone = parent.manifest.backbone
            vocabulary = Vocabulary.of(parent.manifest.parts["caption"]["vocabulary"])
        else:
            backbone, tower = chosen_backbone(config.tower)
            config, vocabulary = replace(config, tower=tower), Vocabulary()
        corpus = Corpus.of(datasets, config.retriever.views, reserved, bands)
        for images in corpus.captions_by_dataset():
            vocabulary = vocabulary.extended(
                (caption for captions in images for caption in captions),
                select_concepts(images),
                config.features.min_word_count,
            )
        phrases = Phrases.commonest(corpus.tokens_by_dataset(vocabulary), MAX_PHRASES)
        pool = Pool.of(corpus.train, vocabulary, config.retriever.semantic_mask)
        return cls(
            datasets, config, seed, device, parent, backbone, corpus, vocabulary, phrases, pool
        )

    @cached_property
    def key(self) -> str:
        """Changes with anything that would change the tuned encoder."""
        config, examples = self.config, (*self.corpus.train, *self.corpus.validation)
        return digest_of(
            [(e.digest, e.dataset, e.captions, e.views) for e in examples],
            (self.backbone, config.tower, config.retriever, self.vocabulary.words, self.pool),
            (self.seed, self.device.type, self.parent and self.parent.fingerprint),
        )
