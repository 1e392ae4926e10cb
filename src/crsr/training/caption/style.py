"""Fitting the judge of which dataset an image looks to be from."""

from functools import partial
from itertools import cycle

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crsr.files import digest_of
from crsr.inference.folder import Tensors
from crsr.training.encoder.augmentation import heavily_compressed
from crsr.training.encoder.trunk_cache import View
from crsr.training.encoder.tuned import TunedClip
from crsr.training.job import Job

HIDDEN, STEPS, BATCH = 64, 2500, 256
DROPOUT, SMOOTHING = 0.2, 0.1
MOST_COMPRESSED_VIEWS = 3400

Labelled = tuple[Tensor, Tensor]
"""Summaries, and the dataset of each."""


def with_compressed_views(job: Job, clip: TunedClip, train: Labelled) -> Labelled:
    """Adds equally many heavily compressed views of each dataset.

    One dataset may be JPEG and another lossless, and the judge would tell them apart by that.
    """
    if len(job.datasets) == 1:
        return train
    examples = [[e for e in job.corpus.train if e.dataset == i] for i in range(len(job.datasets))]
    count, views = min(MOST_COMPRESSED_VIEWS, 2 * min(map(len, examples))), []
    for own in examples:
        order = np.random.default_rng(job.seed).permutation(len(own))
        for number, index in zip(range(count), cycle(order)):
            draw = partial(heavily_compressed, own[index].pixels, number)
            views.append(View(draw, digest_of(own[index].digest, "compressed", number)))
    styles = torch.arange(len(examples)).repeat_interleave(count)
    return torch.cat([train[0], clip.encode(views)[1]]), torch.cat([train[1], styles])


def style_tensors(train: Labelled, validation: Labelled, seed: int) -> Tensors:
    """The two layers of `judge_style`, trained with every dataset counting equally."""
    summaries, styles = train
    counts = styles.bincount()
    torch.manual_seed(seed)
    width = HIDDEN if len(counts) > 1 else 1
    first, second = nn.Linear(summaries.shape[1], width), nn.Linear(width, len(counts))
    sample = summaries[torch.randperm(len(styles))[:4096]].float()
    centre, spread = sample.mean(0), sample.std(0, correction=0) + 1e-3

    def logits(rows: Tensor, dropout: float = 0) -> Tensor:
        found: Tensor = second(first(F.dropout((rows.float() - centre) / spread, dropout)).relu())
        return found

    optimiser = torch.optim.AdamW([*first.parameters(), *second.parameters()], weight_decay=0.1)
    rates = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-3, total_steps=STEPS)
    chances = 1 / counts[styles]
    for _ in range(STEPS if len(counts) > 1 else 0):
        rows = torch.multinomial(chances, BATCH, replacement=True)
        optimiser.zero_grad()
        found = logits(summaries[rows], DROPOUT)
        F.cross_entropy(found, styles[rows], label_smoothing=SMOOTHING).backward()
        optimiser.step()
        rates.step()
    first.requires_grad_(False)
    second.requires_grad_(False)
    weights = first.weight / spread
    return {
        "style_in": weights.T.numpy(),
        "style_in_bias": (first.bias - weights @ centre).numpy(),
        "style_out": second.weight.T.numpy(),
        "style_out_bias": (second.bias + _offsets(logits(validation[0]), validation[1])).numpy(),
    }


def _offsets(logits: Tensor, styles: Tensor) -> Tensor:
    """What to add to the logits so that they are fair to each dataset on unseen images.

    The judge gets all of its training images right, and takes strangers for the larger dataset's.
    """
    offsets, log_scale = torch.zeros(logits.shape[1]), torch.zeros(())
    optimiser = torch.optim.Adam([offsets.requires_grad_(), log_scale.requires_grad_()], 0.05)
    for _ in range(300):
        optimiser.zero_grad()
        loss = F.cross_entropy((logits + offsets) * log_scale.exp(), styles, 1 / styles.bincount())
        (loss + 1e-4 * offsets.square().sum()).backward()
        optimiser.step()
    return offsets.detach()
