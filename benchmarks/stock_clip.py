"""The baseline: open_clip reads, prepares and embeds files in batches of 32, in float32."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import open_clip
import torch
from PIL import Image

from crsr.inference.clip import Backbone

NAME = "ViT-B-32-quickgelu"


class StockClip:
    def __init__(self, weights: Path | None = None, device: str = "cpu") -> None:
        weights = weights or Backbone.named("ViT-B/32").weights()
        model, _, self.prepare = open_clip.create_model_and_transforms(NAME, str(weights))
        self.model, self.device = model.eval().to(device), device

    @torch.inference_mode()
    def embed(self, paths: Sequence[Path]) -> np.ndarray:
        parts = []
        for start in range(0, len(paths), 32):
            batch = torch.stack([self.prepare(Image.open(p)) for p in paths[start : start + 32]])
            parts.append(self.model.encode_image(batch.to(self.device), normalize=True).cpu())
        return torch.cat(parts).numpy()
