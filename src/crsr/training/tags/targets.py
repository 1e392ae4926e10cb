"""Labels as arrays, and the loss and the score of a tagger's logits against them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from crsr.text.naming import TAGS
from crsr.text.tile_labels import Labels

PRESENT, MAIN = 0, 1
MAIN_WEIGHT = 0.5


def targets_of(labels: Sequence[Labels], names: Sequence[str] = TAGS) -> Tensor:
    """[images, 2, tags]: 1, 0, or NaN where nothing is known."""
    column = {name: index for index, name in enumerate(names)}
    targets = np.full((len(labels), 2, len(names)), np.nan, np.float32)
    for row, own in zip(targets, labels, strict=True):
        for kind, tags, value in (
            (PRESENT, own.absent, 0),
            (PRESENT, own.present, 1),
            (MAIN, own.known, 0),
            (MAIN, own.main, 1),
        ):
            row[kind, [column[tag] for tag in tags if tag in column]] = value
    return torch.from_numpy(targets)


def tag_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Summed over the known tags, and averaged over images."""
    losses = F.binary_cross_entropy_with_logits(logits, targets.nan_to_num(), reduction="none")
    present, main = (losses * targets.isfinite()).sum(2).mean(0)
    loss: Tensor = present + MAIN_WEIGHT * main
    return loss


def completed(targets: Tensor, logits: Tensor) -> Tensor:
    """`targets`, and a first model's probabilities wherever they are unknown and it is sure."""
    guesses = logits.sigmoid()
    guesses[(guesses > 0.03) & (guesses < 0.9)] = torch.nan
    guesses[:, MAIN] = torch.nan
    return torch.where(targets.isnan(), guesses, targets)
