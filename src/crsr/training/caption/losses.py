"""The three parts of the joint loss (Eq. 16)."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional as F

from crsr.inference.engine import Floats, Ids
from crsr.text.vocabulary import NO_CONCEPT


def weighted_cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """The mean over positions, each counted `weights` times: Eq. 3 and 8 are both this."""
    losses = F.cross_entropy(logits.flatten(0, 1).float(), targets.flatten(), reduction="none")
    return (losses * weights.flatten()).sum() / weights.sum().clamp(min=1e-6)


def caption_loss(logits: Tensor, sources: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Eq. 15 on trees of captions, where several words may follow one node."""
    log_probabilities = logits.float().log_softmax(-1).flatten(1)
    found = log_probabilities.gather(1, sources * logits.shape[-1] + targets)
    return -(found * weights).sum() / weights.sum()


def match_queries(log_probabilities: Floats, omitted: NDArray[np.bool_]) -> Ids:
    """Eq. 7: each query's target [B, l], given the words [B, concepts] that retrieval omitted.

    Queries left over get "no word"; words left over go unmatched.
    """
    targets = np.full(log_probabilities.shape[:2], NO_CONCEPT)
    for image, flags in enumerate(omitted):
        words = np.flatnonzero(flags)
        queries, matched = linear_sum_assignment(-log_probabilities[image][:, words])
        targets[image, queries] = words[matched]
    return targets


def query_loss(logits: Tensor, omitted: NDArray[np.bool_]) -> Tensor:
    """Eq. 8."""
    log_probabilities = logits.detach().float().log_softmax(-1).nan_to_num().cpu().numpy()
    targets = torch.as_tensor(match_queries(log_probabilities, omitted), device=logits.device)
    return weighted_cross_entropy(logits, targets, torch.ones_like(targets))
