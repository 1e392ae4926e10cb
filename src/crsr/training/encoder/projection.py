"""Refitting the encoder's last projection for search, after its blocks were tuned for tags.

Tuning keeps what search needs but moves it, so one linear map wins it back. No head that was
fitted before this may read the embedding.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch.nn import functional as F

from crsr.files import digest_of
from crsr.training.encoder.retriever import contrastive_loss
from crsr.training.encoder.trunk_cache import View
from crsr.training.encoder.tuned import TunedClip
from crsr.training.stages import Result, stage

PROJECTION = "visual.proj"
STEPS, BATCH, RATE, ANCHOR, RIDGE = 500, 512, 1e-3, 10.0, 0.01


def refit_projection(
    clip: TunedClip, start: TunedClip, views: Sequence[View], sentences: Sequence[str], seed: int
) -> TunedClip:
    """`clip`, with embeddings near those of `start`, and nearer to each view's sentence."""

    def make(_: Path) -> Result:
        tuned, origins = (encoder.encode(views)[0] for encoder in (clip, start))
        distinct = {text: index for index, text in enumerate(dict.fromkeys(sentences))}
        texts, owned = clip.embed([*distinct]), torch.tensor([*map(distinct.get, sentences)])
        gram = tuned.T @ tuned + RIDGE * torch.eye(tuned.shape[1])
        mapping = torch.linalg.solve(gram, tuned.T @ origins).contiguous().requires_grad_()
        optimiser = torch.optim.Adam([mapping])
        rates = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=STEPS)
        torch.manual_seed(seed)
        for _step in range(STEPS):
            rows = torch.randint(len(tuned), (BATCH,))
            columns, own = owned[rows].unique(return_inverse=True)
            embeddings = F.normalize(tuned[rows] @ mapping)
            loss = contrastive_loss(embeddings, texts[columns], F.one_hot(own).float())
            optimiser.zero_grad()
            (loss + ANCHOR * (1 - (embeddings * origins[rows]).sum(1).mean())).backward()
            optimiser.step()
            rates.step()
        old = clip.cache.tower.get_parameter(PROJECTION).cpu()
        return {PROJECTION: (old @ mapping.detach() - old).half().numpy()}, []

    key = digest_of(clip.key, start.key, [view.digest for view in views], sentences, seed, ANCHOR)
    return replace(clip, delta=clip.delta | stage("projection", key, make)[0], key=key)
