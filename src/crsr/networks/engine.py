"""The whole model in PyTorch: the engine for `--device cuda`."""

import re
import threading
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from crsr.errors import UsageError
from crsr.inference.engine import Encoded, Floats
from crsr.inference.folder import ModelFolder
from crsr.networks.captioner import CaptionNetwork
from crsr.networks.clip import load_clip
from crsr.networks.decoding_engine import TorchDecodingEngine, to_floats
from crsr.networks.heads import Heads


def device_named(name: str | None) -> torch.device:
    """The named device, checked; with no name, a GPU if there is one."""
    name = name or ("cuda" if torch.cuda.is_available() else "cpu")
    if not re.fullmatch(r"cpu|cuda(:\d{1,2})?", name):
        raise UsageError(f"there is no device {name!r}; choose cpu, cuda or cuda:N")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise UsageError(f"cannot use {name}: PyTorch sees {torch.cuda.device_count()} GPUs")
    return device


class TorchEngine(TorchDecodingEngine):
    def __init__(self, folder: ModelFolder, device: torch.device, *, exact: bool = False) -> None:
        manifest, config = folder.manifest, folder.manifest.config
        self.heads = Heads(folder.tensors("heads"), config.features).to(device)
        network = CaptionNetwork(config.network, self.heads.feature_count, manifest.vocabulary)
        network.load_state_dict(
            {k: torch.tensor(v) for k, v in folder.tensors("captioner").items()}
        )
        super().__init__(network.to(device))
        image, text = load_clip(manifest.backbone, config.tower, folder.tensors("clip_delta"))
        self.image_tower, self.text_tower = image.to(device), text.to(device)
        self.half = device.type == "cuda" and not exact
        self._one_batch_at_a_time = threading.Lock()  # Bounds the tower's memory on the card.

    def load(self) -> None:
        """Everything was loaded with the engine."""

    @torch.no_grad()
    def encode_images(self, pixels: NDArray[np.uint8]) -> Encoded:
        with self._one_batch_at_a_time:
            with torch.autocast(self.device.type, torch.float16, enabled=self.half):
                embedding, summary = self.image_tower(*self.tensors(pixels))
            outputs = embedding.float(), *self.heads(embedding.float(), summary.float())
        return Encoded(*(tensor.cpu().numpy() for tensor in outputs))

    @torch.no_grad()
    def encode_text(self, tokens: Sequence[int]) -> Floats:
        return to_floats(self.text_tower.embed([tokens])[0])
