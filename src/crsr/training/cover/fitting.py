"""Fitting the cover network to masks and to tenths at once."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from crsr.inference.heads.cover import COVERS
from crsr.networks.cover import CoverNet, normalised
from crsr.training.cover.examples import SIDE, Examples
from crsr.training.cover.masks import KINDS
from crsr.training.loop import Loop

EPOCHS, STEPS, BATCH = 10, 300, 16
RATE, DECAY = 4e-3, 0.1
# Patches are fitted in their main directions, which is quicker and overfits less.
DIRECTIONS, NOISE = 256, 0.1
FIRST_GUESS_WEIGHT = 0.3
# Water is the cover whose area matters most, and it is rare.
WATER_WEIGHT = 1.0

_OPEN = torch.tensor([[float(cover in covers) for covers in KINDS.values()] for cover in COVERS])


def fit_cover(masked: Examples, counted: Examples, seed: int) -> CoverNet:
    """A network for normalised patches, from examples with masks and examples with tenths."""
    torch.manual_seed(seed)
    centre, axes = _main_directions(torch.cat([_few(masked.patches), _few(counted.patches)]))
    reduced = [
        torch.cat([(normalised(part) - centre) @ axes for part in own.patches.split(64)])
        for own in (masked, counted)
    ]
    network = CoverNet(len(COVERS), axes.shape[1], SIDE // 2)

    def batches(_: int, random: np.random.Generator) -> Sequence[Tensor]:
        sizes = [[len(patches)] for patches in reduced]
        return torch.from_numpy(random.integers(sizes, size=(STEPS, 2, BATCH))).unbind()

    def losses(rows: Tensor, _: np.random.Generator) -> dict[str, Tensor]:
        patches = torch.cat([own[chosen] for own, chosen in zip(reduced, rows, strict=True)])
        patches = patches * (torch.rand(len(patches), 1, patches.shape[2]) > NOISE) / (1 - NOISE)
        blocks = torch.cat([masked.blocks[rows[0]], counted.blocks[rows[1]]])
        # Covers come before cells: a softmax over a short last axis is very slow.
        shares = torch.stack(network(patches, blocks)).mT.contiguous().softmax(-2)
        weights = torch.tensor([FIRST_GUESS_WEIGHT, 1])
        return {
            "masks": weights @ mask_loss(shares[:, :BATCH], masked.targets[rows[0]].float()),
            "tenths": weights @ tenths_loss(shares[:, BATCH:], counted.targets[rows[1]].float()),
        }

    optimiser = torch.optim.AdamW(network.parameters(), RATE, weight_decay=DECAY, fused=True)
    Loop("cover", network, optimiser, batches, losses, dict, EPOCHS, 100, True).run(None, seed)
    layer = network.eval().requires_grad_(False).from_patch
    layer.weight.data = layer.weight @ axes.T
    layer.bias.data -= layer.weight @ centre
    return network


def mask_loss(shares: Tensor, kinds: Tensor) -> Tensor:
    """`shares` are [..., B, covers, cells], and `kinds` are as `cell_shares` gives them."""
    kinds = kinds.flatten(1, 2).mT
    # What is labelled in a cell says little of the rest of it.
    known = kinds.sum(1, keepdim=True)
    entropy = -(kinds * (_OPEN.T @ shares + 1e-6).log()).sum(-2, keepdim=True)
    water = _water_loss(shares[..., :1, :], kinds[:, :1], known - kinds[:, :1] - kinds[:, -1:])
    return ((entropy + WATER_WEIGHT * water) * known).mean((-3, -2, -1))


def tenths_loss(shares: Tensor, tenths: Tensor) -> Tensor:
    """Least when the mean of a tile's cells is its true share, so that areas add up."""
    means = shares.mean(-1)
    entropy = -(tenths * (means + 1e-6).log()).sum(-1)
    water = _water_loss(means[..., 0], tenths[:, 0], 1 - tenths[:, 0])
    return (entropy + WATER_WEIGHT * water).mean(-1)


def _water_loss(share: Tensor, wet: Tensor, dry: Tensor) -> Tensor:
    return -(wet * (share + 1e-6).log() + dry * (1 - share + 1e-6).log())


def _few(patches: Tensor) -> Tensor:
    return normalised(patches[:: 1 + len(patches) // 500]).flatten(0, 1)


def _main_directions(patches: Tensor) -> tuple[Tensor, Tensor]:
    """The mean, and [width, directions] that leave the strong directions only a little stronger."""
    variances, axes = (part[..., -DIRECTIONS:] for part in torch.linalg.eigh(patches.T.cov()))
    variances = variances.clamp(min=1e-6)
    scales = variances**-0.25
    return patches.mean(0), axes * scales / (variances * scales**2).mean().sqrt()
