"""An encoder during training: CLIP and a change to it, with what it makes of images and text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from crsr.config import TowerConfig
from crsr.files import digest_of
from crsr.inference.clip import Backbone
from crsr.inference.clip_tokens import ClipTokenizer
from crsr.inference.folder import ModelFolder, Part, Tensors
from crsr.inference.manifest import ENCODER
from crsr.networks.clip import TextTower, load_clip
from crsr.networks.image_tower import ImageTower
from crsr.training.caption.pool import embed_sentences
from crsr.training.encoder.trunk_cache import TrunkCache, View
from crsr.training.loop import chunks, mixed_precision
from crsr.training.onnx_export import exported
from crsr.training.stages import Result, stage


@dataclass(frozen=True)
class TunedClip:
    backbone: Backbone
    config: TowerConfig
    delta: Tensors
    key: str
    """Stands for `delta` in the keys of cached results."""
    device: torch.device

    @classmethod
    def of(cls, model: ModelFolder, device: torch.device) -> "TunedClip":
        manifest, delta = model.manifest, model.tensors(ENCODER)
        return cls(
            manifest.backbone, manifest.config.tower, delta, model.encoder_fingerprint, device
        )

    def load(self) -> tuple[TrunkCache, TextTower]:
        """Fresh towers, which the caller may tune."""
        image, text = load_clip(self.backbone, self.config, self.delta)
        return TrunkCache(image.to(self.device), self.backbone, self.device), text.to(self.device)

    @cached_property
    def _towers(self) -> tuple[TrunkCache, TextTower]:
        return self.load()

    @property
    def cache(self) -> TrunkCache:
        return self._towers[0]

    def encode(self, views: Sequence[View]) -> tuple[Tensor, Tensor]:
        """Embeddings and summaries, on the CPU."""

        def make(_: Path) -> Result:
            self.cache.add(views)
            embeddings, summaries = encode_views(self.cache, views, "Image features")
            return {"embeddings": embeddings.numpy(), "summaries": summaries.numpy()}, []

        key = digest_of(self.key, [(view.digest, view.number) for view in views])
        tensors, _ = stage("features", key, make)
        return torch.from_numpy(tensors["embeddings"]), torch.from_numpy(tensors["summaries"])

    def embed(self, sentences: Sequence[str]) -> Tensor:
        def make(_: Path) -> Result:
            embeddings = embed_sentences(self._towers[1], ClipTokenizer(self.backbone)(sentences))
            return {"embeddings": embeddings.cpu().numpy()}, []

        is_stock = not self.delta or self.config.tuning != "whole"
        key = digest_of(self.backbone.sha256 if is_stock else self.key, sentences)
        return torch.from_numpy(stage("sentences", key, make)[0]["embeddings"])

    def part(self) -> Part:
        image, text = load_clip(self.backbone, self.config, self.delta)
        pixels = torch.zeros(1, image.image_size, image.image_size, 3, dtype=torch.uint8)
        kind: type[ImageTower] = type(image)
        graphs = {
            "image": exported(image, kind.encode, [pixels]),
            "text": exported(text, TextTower.forward, [torch.ones(1, 9, dtype=torch.int64)], [[1]]),
        }
        return Part(self.delta, graphs)


@torch.no_grad()
def encode_views(cache: TrunkCache, views: Sequence[View], title: str) -> tuple[Tensor, Tensor]:
    """Embeddings and summaries, on the CPU."""
    cache.tower.eval()
    embeddings, summaries = [], []
    for batch in tqdm(list(chunks(views, 64)), desc=title, leave=False, disable=None):
        with mixed_precision(cache.device):
            embedding, summary = cache.encode(batch)
        embeddings.append(embedding.float().cpu())
        summaries.append(summary.half().cpu())
    return torch.cat(embeddings), torch.cat(summaries)


def stacked(first: Tensors, second: Tensors) -> Tensors:
    """Two low-rank changes as one, whose rank is the sum of theirs."""
    return second | {
        name: np.concatenate([factor, second[name]], axis=int(name.endswith(".up")))
        for name, factor in first.items()
    }
