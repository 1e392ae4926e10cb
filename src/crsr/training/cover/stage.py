"""The cover head, from the folder `tiles/` to a part of a model."""

from itertools import chain
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from crsr.files import checksum, digest_of
from crsr.inference.folder import Part, Tensors
from crsr.inference.heads.cover import COVERS
from crsr.networks.cover import CoverNet
from crsr.training.cover.examples import SIDE, collages, from_masks, from_tenths
from crsr.training.cover.fitting import fit_cover
from crsr.training.cover.masks import masked_scenes
from crsr.training.cover.pictures import windows
from crsr.training.encoder.trunk_cache import TrunkCache
from crsr.training.onnx_export import exported
from crsr.training.stages import Result, stage
from crsr.training.tags.collection import Collection

# Part of the stage's key. Raise it when the examples, the network or its fitting change.
VERSION = 1
VIEWS, COLLAGES = 2, 1400


def cover_part(collection: Collection, cache: TrunkCache, seed: int) -> Part:
    """The head, fitted to the training split of masks.csv and of the tiles that have tenths.

    It reads only the frozen trunk, so it serves every encoder that is tuned above that trunk.
    Raises InputError if a source in masks.csv is missing.
    """
    tiles = [tile for tile in collection.labelled("train") if tile.covers]
    groups = list(masked_scenes(collection, "train"))

    def make(_: Path) -> Result:
        pictures = chain(
            *(windows(own, np.random.default_rng([seed, n])) for n, own in enumerate(groups)),
            collages(tiles, COLLAGES, np.random.default_rng(seed)),
        )
        network = fit_cover(from_masks(pictures, cache), from_tenths(tiles, VIEWS, cache), seed)
        return {name: value.half().numpy() for name, value in network.state_dict().items()}, []

    masks = [(scene.row, [*map(checksum, scene.files)]) for scene in chain(*groups)]
    labels = [(tile.view().digest, tile.covers, sorted(tile.labels.present)) for tile in tiles]
    return part_of(stage("cover", digest_of(VERSION, seed, cache.key, masks, labels), make)[0])


def part_of(tensors: Tensors) -> Part:
    """A fitted network's tensors, with the graph that runs them on one image."""
    width = tensors["from_patch.weight"].shape[1]

    def shares(network: CoverNet, patches: Tensor, blocks: Tensor) -> Tensor:
        return network.shares(patches, blocks).reshape(1, SIDE, SIDE, -1)

    inputs = [torch.zeros(1, (SIDE // 2) ** 2, width), torch.zeros(1, 2 * SIDE, 2 * SIDE, 5)]
    graph = exported(CoverNet(len(COVERS), width, SIDE // 2), shares, inputs)
    return Part(tensors, {"shares": graph}, {"names": list(COVERS), "side": SIDE})
