"""The frozen trunk's output for every view of every image, cached on disk by content."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm import tqdm

from crsr.files import atomic_path, cache_folder
from crsr.inference.clip import Backbone
from crsr.inference.graphs import fill, tuned_weights
from crsr.inference.sessions import cached_session
from crsr.networks.image_tower import ImageTower
from crsr.parallel import allowed_cores, ordered_map
from crsr.training.encoder.augmentation import view_of
from crsr.training.onnx_export import weightless_graph

# Part of the cache key. Raise it when the views or the trunk change.
CACHE_VERSION = 1


@dataclass(frozen=True)
class View:
    source: Callable[[], NDArray[np.uint8]]
    """Reads the image. It is called only if the view is not cached."""
    digest: str
    number: int = 0


class TrunkCache:
    """On a CPU the trunk runs in int8, as it will for users, so the top learns on what it gets."""

    def __init__(self, tower: ImageTower, backbone: Backbone, device: torch.device) -> None:
        self.tower, self.backbone, self.device = tower, backbone, device
        # When all of CLIP trains, nothing is frozen and the pixels themselves are cached.
        self.holds_pixels = tower.config.tuning == "whole"
        depth = "pixels" if self.holds_pixels else getattr(tower, "split", "all")
        self.key = f"trunk {CACHE_VERSION} {backbone.sha256} {depth} {device.type}"
        self.folder = cache_folder() / "views" / hashlib.sha256(self.key.encode()).hexdigest()[:16]

    def add(self, views: Sequence[View]) -> None:
        """Compute whichever of these views is not cached yet."""
        missing = list({p: v for v in views if not (p := self._path(v)).exists()}.values())
        if not missing:
            return
        trunk, remaining = self._trunk, iter(missing)
        size = 1 if self.device.type == "cpu" else 64

        def compute(batch: list[View]) -> int:
            hidden = trunk(np.stack([self._pixels(view) for view in batch]))
            for view, values in zip(batch, hidden, strict=True):
                with atomic_path(self._path(view)) as partial:
                    np.save(partial, values if self.holds_pixels else values.astype(np.float16))
            return len(batch)

        batches = iter(lambda: list(islice(remaining, size)), [])
        with tqdm(desc="Encoding images", total=len(missing), unit="view", disable=None) as bar:
            for count in ordered_map(compute, batches, allowed_cores()):
                bar.update(count)

    def encode(self, views: Sequence[View]) -> tuple[Tensor, Tensor]:
        """The tower's embeddings and features for views that were added."""
        cached = self.read(views)
        return self.tower.forward(cached) if self.holds_pixels else self.tower.top(cached.float())

    def read(self, views: Sequence[View]) -> Tensor:
        """What is cached for each view: for a ViT, [B, 1 + patches, width] in float16."""
        return torch.from_numpy(np.stack([self._load(view) for view in views])).to(self.device)

    def _load(self, view: View) -> NDArray[Any]:
        try:
            values: NDArray[Any] = np.load(self._path(view))
        except (OSError, ValueError, EOFError):  # Deleted or cut short since it was added.
            self._path(view).unlink(missing_ok=True)
            self.add([view])
            values = np.load(self._path(view))
        return values

    def _path(self, view: View) -> Path:
        return self.folder / view.digest[:2] / f"{view.digest[:32]}-{view.number}.npy"

    def _pixels(self, view: View) -> NDArray[np.uint8]:
        return view_of(view.source(), view.digest, view.number, self.tower.image_size)

    @cached_property
    def _trunk(self) -> Callable[[NDArray[np.uint8]], NDArray[Any]]:
        if self.holds_pixels:
            return lambda pixels: pixels
        if self.device.type != "cpu":
            return self._trunk_on_gpu
        session = cached_session(self.key, self._trunk_graph)
        return lambda pixels: session(pixels)[0]

    def _trunk_on_gpu(self, pixels: NDArray[np.uint8]) -> NDArray[Any]:
        with torch.no_grad(), torch.autocast(self.device.type, torch.float16):
            return self.tower.trunk(torch.from_numpy(pixels).to(self.device)).cpu().numpy()

    def _trunk_graph(self) -> bytes:
        size = self.tower.image_size
        blank = torch.zeros(1, size, size, 3, dtype=torch.uint8)
        graph = weightless_graph(self.tower, type(self.tower).trunk, [blank])
        with tuned_weights(self.backbone.weights(), {}) as weights:
            return fill(graph, weights, quantise=True)
