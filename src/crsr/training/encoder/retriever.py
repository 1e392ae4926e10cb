"""Fine-tuning CLIP for retrieval (section 3.1)."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from crsr.files import digest_of
from crsr.inference.clip_tokens import ClipTokenizer
from crsr.inference.retrieval import retrieve_words
from crsr.networks.image_tower import VisionTransformerTower
from crsr.text.vocabulary import NO_CONCEPT
from crsr.training.caption.pool import embed_sentences, padded
from crsr.training.encoder.tuned import TunedClip, encode_views, stacked
from crsr.training.job import Job
from crsr.training.loop import Loop, Scores, chunks, mixed_precision
from crsr.training.sampling import epoch_views
from crsr.training.stages import History, stage

LOGIT_SCALE = 100.0  # Where CLIP's own training left it.
PREDICTED_PHRASES = 8000

Delta = dict[str, NDArray[np.float16]]
Batch = Sequence[tuple[int, int]]  # Training images and their view numbers.


def contrastive_loss(images: Tensor, sentences: Tensor, shares: Tensor) -> Tensor:
    """CLIP's two-way loss, where `shares[i, j]` of image i's captions are sentence j.

    Equal sentences are one column, so they are never each other's negatives.
    """
    logits = LOGIT_SCALE * images.float() @ sentences.float().T
    present = shares.sum(0) > 0
    owners = F.normalize(shares.T[present], p=1, dim=1)
    return (F.cross_entropy(logits, shares) + F.cross_entropy(logits.T[present], owners)) / 2


def tune_encoder(job: Job) -> tuple[TunedClip, History]:
    """The stage. Adapting adds to its parent's low-rank change, and leaves any other as it is."""
    tower = job.config.tower
    start = TunedClip(job.backbone, tower, {}, digest_of(job.backbone, tower), job.device)
    start = TunedClip.of(job.parent, job.device) if job.parent else start
    if tower.tuning == "frozen" or (tower.tuning == "whole" and job.parent):
        return start, []
    delta, history = stage(
        "retriever",
        job.key,
        lambda checkpoint: RetrieverStage(job, start).run(checkpoint, job.seed),
    )
    return replace(start, delta=stacked(start.delta, delta), key=job.key), history


class RetrieverStage:
    """Low-rank tuning keeps the text tower locked: search then still knows all of CLIP's words."""

    def __init__(self, job: Job, start: TunedClip) -> None:
        self.corpus, self.vocabulary, self.pool = job.corpus, job.vocabulary, job.pool
        self.config, self.whole = job.config, job.config.tower.tuning == "whole"
        self.phrases = job.phrases.first(PREDICTED_PHRASES)
        self.tokens = ClipTokenizer(job.backbone)(job.pool.sentences)
        self.sentences = start.embed(job.pool.sentences).to(job.device)
        self.cache, self.text = start.load()
        self.cache.add([*job.corpus.training_views(), *(e.view() for e in job.corpus.validation)])

    def run(self, checkpoint: Path, seed: int) -> tuple[Delta, list[dict[str, Any]]]:
        """Tune the towers in place. Returns the change to CLIP's weights, and the log."""
        settings, tower, train = self.config.retriever, self.cache.tower, self.corpus.train
        torch.manual_seed(seed)
        anchored = train if settings.anchor_loss else train[:1]
        self.anchors, summaries = encode_views(self.cache, [e.view() for e in anchored], "Anchors")
        captions = [list(map(self.vocabulary.encode, example.captions)) for example in train]
        self.targets = [self.phrases.mean_weights(own) for own in captions]
        self.head = self._phrase_head(summaries.shape[1])
        if self.whole:
            tuned = nn.ModuleList([tower, self.text]).requires_grad_(True)
            before = {name: value.clone() for name, value in self._weights().items()}
        else:
            assert isinstance(tower, VisionTransformerTower)
            updates = tower.add_low_rank_updates()
            tuned = nn.ModuleList(updates.values())
        module = nn.ModuleList([tuned, self.head]).to(self.cache.device)
        # A full weight matrix takes far smaller steps than a low-rank update that starts at zero.
        rate = settings.learning_rate / (100 if self.whole else 1)
        groups: list[dict[str, Any]] = [
            {"params": tuned.parameters(), "lr": rate},
            {"params": self.head.parameters()},
        ]
        history = Loop(
            "retriever",
            module,
            torch.optim.AdamW(groups, settings.learning_rate, fused=True),
            self._batches,
            self._losses,
            self._validate,
            settings.epochs,
            warmup_steps=30,
            cosine_decay=True,
        ).run(checkpoint, seed)
        if self.whole:
            changes = {name: value - before[name] for name, value in self._weights().items()}
        else:
            parts = ((name, update.state_dict()) for name, update in updates.items())
            changes = {
                f"{name}.{key}": value for name, part in parts for key, value in part.items()
            }
        return {name: value.half().cpu().numpy() for name, value in changes.items()}, history

    def _weights(self) -> dict[str, Tensor]:
        return {**self.cache.tower.state_dict(), **self.text.state_dict()}

    def _phrase_head(self, width: int) -> nn.Module:
        """Predicts the captions' n-grams, which keeps counts and layout that the mask hides."""
        output, prior = nn.Linear(256, len(self.phrases)), np.full(len(self.phrases), 1e-3)
        for weights in self.targets:
            prior[list(weights)] += list(weights.values())
        output.bias.data = torch.tensor(np.log(prior / prior.sum()), dtype=torch.float32)
        return nn.Sequential(nn.Dropout(0.1), nn.Linear(width, 256), nn.LayerNorm(256), output)

    def _batches(self, epoch: int, random: np.random.Generator) -> list[Batch]:
        images, views = epoch_views(np.array([e.views for e in self.corpus.train]), epoch, random)
        pairs = list(zip(images.tolist(), views.tolist(), strict=True))
        return list(chunks(pairs, self.config.retriever.batch_size))

    def _losses(self, batch: Batch, _: np.random.Generator) -> dict[str, Tensor]:
        settings, device = self.config.retriever, self.cache.device
        images = [image for image, _ in batch]
        shares = np.zeros((len(batch), len(self.tokens)), np.float32)
        phrases = np.zeros((len(batch), len(self.phrases)), np.float32)
        for row, image in enumerate(images):
            phrases[row, list(self.targets[image])] = list(self.targets[image].values())
            np.add.at(shares[row], self.pool.owned[image], 1 / len(self.pool.owned[image]))
        # Locked sentences cost nothing, so then the whole pool serves as negatives.
        columns = np.flatnonzero(shares.any(0)) if self.whole else np.arange(len(self.tokens))

        self.cache.tower.train()
        self.cache.tower.visual.eval()  # A ResNet's batch statistics stay CLIP's.
        with mixed_precision(device):
            views = [self.corpus.train[image].view(number) for image, number in batch]
            embeddings, summaries = self.cache.encode(views)
            sentences = self.sentences
            if self.whole:
                sentences = self.text.embed([self.tokens[column] for column in columns.tolist()])
        targets = torch.tensor(shares[:, columns], device=device)
        losses = {"contrastive": contrastive_loss(embeddings, sentences, targets)}
        if settings.phrase_loss:
            # Centred, since what all images share is far larger than what tells them apart.
            logits = self.head(summaries.float() - summaries.float().mean(0))
            targets = F.normalize(torch.tensor(phrases), p=1).to(device)
            losses["phrase"] = settings.phrase_loss * F.cross_entropy(logits, targets)
        if settings.anchor_loss:
            drift = 1 - (embeddings * self.anchors[images].to(device)).sum(-1).mean()
            losses["anchor"] = settings.anchor_loss * drift
        return losses

    def _validate(self) -> Scores:
        examples = self.corpus.validation
        embeddings, _ = encode_views(self.cache, [e.view() for e in examples], "Validating")
        sentences = embed_sentences(self.text, self.tokens) if self.whole else self.sentences
        similarities = (embeddings @ sentences.cpu().T).numpy()
        retrieved = retrieve_words(similarities, padded(self.pool.concepts), self.config.features)
        found = [set(row) - {NO_CONCEPT} for row in retrieved.tolist()]
        wanted = [set(self.vocabulary.concept_ids(sum(e.captions, ()))) for e in examples]
        hits = sum(len(a & b) for a, b in zip(found, wanted, strict=True))
        return {
            "word_precision": hits / max(1, sum(map(len, found))),
            "word_recall": hits / max(1, sum(map(len, wanted))),
        }
