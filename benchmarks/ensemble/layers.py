"""An image's textures and colours, as an early block of stock CLIP sees them."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from crsr.config import TowerConfig
from crsr.datasets.dataset import Entry
from crsr.files import checksum, digest_of
from crsr.imagery.picture import fit_square
from crsr.imagery.reading import read_image
from crsr.inference.clip import Backbone
from crsr.inference.graphs import fill, tuned_weights
from crsr.inference.sessions import Session, cached_session
from crsr.networks.clip import load_clip
from crsr.networks.image_tower import VisionTransformerTower
from crsr.training.loop import chunks
from crsr.training.onnx_export import weightless_graph
from crsr.training.stages import Result, stage

BACKBONE = Backbone.named("ViT-B/32")
DEPTH = 4
IMAGES_IN_A_STAGE = 250


def layer_statistics(entries: Sequence[Entry]) -> np.ndarray:
    """[images, 2 * width]: the mean and the spread of the patch tokens after DEPTH blocks."""
    batches = tqdm(list(chunks(entries, IMAGES_IN_A_STAGE)), desc="Early layers", disable=None)
    return np.concatenate([*map(_cached_statistics, batches)])


def _cached_statistics(entries: Sequence[Entry]) -> np.ndarray:
    key = digest_of(BACKBONE.sha256, DEPTH, [checksum(entry.path) for entry in entries])
    return stage("layers", key, partial(_statistics, entries))[0]["statistics"]


def _statistics(entries: Sequence[Entry], _: Path) -> Result:
    pixels = (fit_square(read_image(entry.path).pixels, 224) for entry in entries)
    rows = np.concatenate([_session()(image[None])[0] for image in pixels])
    return {"statistics": rows.astype(np.float16)}, []


def _pooled(tower: VisionTransformerTower, pixels: Tensor) -> Tensor:
    x = tower.tokens(pixels)
    for index in range(DEPTH):
        x = tower.block(index, x)
    # Normalised first, or the few tokens with huge values would be all that is measured.
    even = torch.nn.functional.layer_norm(x, x.shape[-1:])
    return torch.cat([even.mean(1), even.std(1)], dim=1)


@cache
def _session() -> Session:
    def build() -> bytes:
        tower, _ = load_clip(BACKBONE, TowerConfig())
        graph = weightless_graph(tower, _pooled, [torch.zeros(1, 224, 224, 3, dtype=torch.uint8)])
        with tuned_weights(BACKBONE.weights(), {}) as weights:
            return fill(graph, weights, quantise=True)

    return cached_session(digest_of("layers", BACKBONE.sha256, DEPTH), build)
