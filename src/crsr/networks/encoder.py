"""The encoder in PyTorch, for `--device cuda`."""

import threading
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from crsr.inference.encoder import Encoded
from crsr.inference.engine import Floats
from crsr.inference.folder import ModelFolder
from crsr.inference.manifest import ENCODER
from crsr.networks.clip import load_clip
from crsr.networks.decoding_engine import to_floats


class TorchEncoder:
    def __init__(self, folder: ModelFolder, device: torch.device, *, exact: bool = False) -> None:
        manifest = folder.manifest
        image, text = load_clip(manifest.backbone, manifest.config.tower, folder.tensors(ENCODER))
        self.image_tower, self.text_tower = image.to(device), text.to(device)
        self.device, self.half = device, device.type == "cuda" and not exact
        self._one_batch_at_a_time = threading.Lock()  # Bounds the tower's memory on the card.

    def load(self) -> None:
        """Everything was loaded with the encoder."""

    @torch.no_grad()
    def encode_images(self, pixels: NDArray[np.uint8]) -> Encoded:
        precision = torch.autocast(self.device.type, torch.float16, enabled=self.half)
        with self._one_batch_at_a_time, precision:
            outputs = self.image_tower.encode(torch.as_tensor(pixels, device=self.device))
        return Encoded(pixels, *map(to_floats, outputs))

    @torch.no_grad()
    def encode_text(self, tokens: Sequence[int]) -> Floats:
        return to_floats(self.text_tower.embed([tokens])[0])
