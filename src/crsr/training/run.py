"""One training run, as stages whose results are files in the cache, named by their inputs.

A run that was killed therefore finds its own finished stages and checkpoints, and no other's.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor

from crsr.config import Config
from crsr.datasets.dataset import Dataset
from crsr.files import cache_folder, digest_of
from crsr.inference.clip import Backbone
from crsr.inference.clip_tokens import ClipTokenizer
from crsr.inference.folder import ModelFolder, Tensors
from crsr.networks.clip import TextTower, load_clip
from crsr.text.concepts import select_concepts
from crsr.text.phrases import Phrases
from crsr.text.vocabulary import Vocabulary
from crsr.training.caption.pool import Pool, embed_sentences
from crsr.training.corpus import Corpus
from crsr.training.encoder.retriever import RetrieverStage, encode_views
from crsr.training.encoder.trunk_cache import TrunkCache, View
from crsr.training.stages import Result, result_at

# Part of every stage's key. Raise it when a stage would give another result.
STAGE_VERSION = 4
MAX_PHRASES = 24_000
PREDICTED_PHRASES = 8000  # By the retriever's extra head.


def stage(name: str, inputs: str, make: Callable[[Path], Result]) -> Result:
    """What `make(checkpoint)` gives, computed once for these inputs."""
    key = digest_of(STAGE_VERSION, inputs)
    path = cache_folder() / "stages" / f"{name}-{key}.safetensors"
    path.parent.mkdir(exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        return result_at(path, key, make)


class Run:
    """The data of a run, and its stages up to the tuned CLIP."""

    def __init__(
        self,
        datasets: Sequence[Dataset],
        config: Config,
        seed: int,
        device: torch.device,
        init: ModelFolder | None = None,
    ) -> None:
        self.datasets, self.config, self.seed = datasets, config, seed
        self.device, self.init = device, init
        self.corpus = Corpus.of(datasets, config.retriever.views)
        self.backbone = (
            init.manifest.backbone if init else Backbone.named(config.tower.backbone).pinned()
        )
        self.vocabulary = init.manifest.vocabulary if init else Vocabulary()
        by_dataset = [
            [example.captions for example in self.corpus.train if example.dataset == index]
            for index in range(len(datasets))
        ]
        for images in by_dataset:
            self.vocabulary = self.vocabulary.extended(
                (caption for captions in images for caption in captions),
                select_concepts(images),
                config.features.min_word_count,
            )
        encode = self.vocabulary.encode
        self.tokens_by_dataset = [
            [list(map(encode, captions)) for captions in images] for images in by_dataset
        ]
        self.phrases = Phrases.commonest(self.tokens_by_dataset, MAX_PHRASES)
        self.pool = Pool.of(self.corpus.train, self.vocabulary, config.retriever.semantic_mask)
        self.tokenizer = ClipTokenizer(self.backbone)
        examples = (*self.corpus.train, *self.corpus.validation)
        self.key = digest_of(
            [(e.digest, e.dataset, e.captions, e.views) for e in examples],
            (self.backbone, config.tower, config.retriever, self.vocabulary.words, self.pool),
            (seed, device.type, init and init.fingerprint),
        )

    @cached_property
    def retriever(self) -> Result:
        """The change to CLIP's weights, and its log. Adapting adds to a low-rank change."""
        tuning, old = self.config.tower.tuning, self.init.tensors("clip_delta") if self.init else {}
        if tuning == "frozen" or (tuning == "whole" and self.init):
            return old, []
        delta, history = stage("retriever", self.key, partial(self._tune_retriever, old))
        for name, factor in old.items():
            delta[name] = np.concatenate([factor, delta[name]], axis=int(name.endswith(".up")))
        return delta, history

    @cached_property
    def tuned(self) -> tuple[TrunkCache, TextTower]:
        return self._load(self.retriever[0])

    @cached_property
    def encoded(self) -> tuple[Tensor, Tensor]:
        """The embeddings and summaries of every training view."""
        return self.encode(self.corpus.training_views())

    def encode(self, views: Sequence[View]) -> tuple[Tensor, Tensor]:
        """The tuned tower's embeddings and summaries."""

        def make(_: Path) -> Result:
            self.tuned[0].add(views)
            embeddings, summaries = encode_views(self.tuned[0], views, "Image features")
            return {"embeddings": embeddings.numpy(), "summaries": summaries.numpy()}, []

        key = digest_of(self.key, [(view.digest, view.number) for view in views])
        tensors, _ = stage("features", key, make)
        return torch.from_numpy(tensors["embeddings"]), torch.from_numpy(tensors["summaries"])

    def embed(self, sentences: Sequence[str], tower: TextTower | None = None) -> Tensor:
        """Sentences through the tuned text tower, or through an untuned one that is given."""

        def make(_: Path) -> Result:
            embeddings = embed_sentences(tower or self.tuned[1], self.tokenizer(sentences))
            return {"embeddings": embeddings.cpu().numpy()}, []

        is_stock = tower is not None or self.config.tower.tuning != "whole"
        key = digest_of(self.backbone if is_stock else self.key, sentences)
        return torch.from_numpy(stage("sentences", key, make)[0]["embeddings"])

    def _load(self, delta: Tensors) -> tuple[TrunkCache, TextTower]:
        image, text = load_clip(self.backbone, self.config.tower, delta)
        return TrunkCache(image.to(self.device), self.backbone, self.device), text.to(self.device)

    def _tune_retriever(self, start: Tensors, checkpoint: Path) -> Result:
        cache, text = self._load(start)
        cache.add([*self.corpus.training_views(), *(e.view() for e in self.corpus.validation)])
        return RetrieverStage(
            cache,
            text,
            self.corpus,
            self.vocabulary,
            self.pool,
            self.tokenizer(self.pool.sentences),
            self.embed(self.pool.sentences, text).to(self.device),
            self.phrases.first(PREDICTED_PHRASES),
            self.config,
        ).run(checkpoint, self.seed)
