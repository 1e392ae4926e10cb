"""The encoder: pixels or text to vectors. On a CPU it runs on ONNX Runtime."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from crsr.files import digest_of
from crsr.inference.engine import Floats
from crsr.inference.folder import ModelFolder
from crsr.inference.manifest import ENCODER
from crsr.inference.sessions import LazySession, filled_graph

log = logging.getLogger(__name__)


class Encoded(NamedTuple):
    """What every head reads."""

    pixels: NDArray[np.uint8]
    """[B, size, size, 3]"""
    embeddings: Floats
    """[B, D]: unit vectors, comparable with those of text."""
    summaries: Floats
    """[B, S]: a wider view of the image, from several depths of the tower."""
    patches: Floats | None = None
    """[B, side * side, width]: the frozen trunk's patch tokens, row by row; or None."""


class Encoder(Protocol):
    def load(self) -> None:
        """Get ready to encode images. The first time, that can mean a download."""

    def encode_images(self, pixels: NDArray[np.uint8]) -> Encoded: ...

    def encode_text(self, tokens: Sequence[int]) -> Floats: ...


class OnnxEncoder:
    """Each tower waits for its first use: a search in words never needs the image tower."""

    def __init__(self, folder: ModelFolder, *, exact: bool = False) -> None:
        self._folder = folder
        self._image = self._tower("image", tuned=True, quantise=not exact)
        # Models that leave the text tower as it is share one copy of it.
        self._text = self._tower("text", folder.manifest.config.tower.tuning == "whole", False)

    def load(self) -> None:
        self._image.load()

    def encode_images(self, pixels: NDArray[np.uint8]) -> Encoded:
        # One at a time: int8 scales are then an image's own, whatever shares its batch.
        outputs = [self._image(image[None]) for image in pixels]
        return Encoded(pixels, *map(np.concatenate, zip(*outputs, strict=True)))

    def encode_text(self, tokens: Sequence[int]) -> Floats:
        embedding: Floats = self._text(np.array([tokens], np.int64))[0][0]
        return embedding

    def _tower(self, name: str, tuned: bool, quantise: bool) -> LazySession:
        folder, file = self._folder, f"{ENCODER}.{name}.onnx"
        delta = tuned and folder.checksums.get(f"{ENCODER}.safetensors")
        key = digest_of(
            folder.checksums.get(file), delta, folder.manifest.backbone.sha256, quantise
        )
        return LazySession(key, partial(self._build, name, tuned, quantise))

    def _build(self, name: str, tuned: bool, quantise: bool) -> bytes:
        from crsr.inference.graphs import tuned_weights

        folder = self._folder
        log.info("Preparing CLIP's %s tower; this happens once", name)
        delta = folder.tensors(ENCODER) if tuned else {}
        with tuned_weights(folder.manifest.backbone.weights(), delta) as weights:
            return filled_graph(folder, f"{ENCODER}.{name}.onnx", weights, quantise=quantise)
