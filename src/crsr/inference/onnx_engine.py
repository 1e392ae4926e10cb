"""The model on ONNX Runtime: the engine for CPUs."""

import logging
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crsr.errors import InputError
from crsr.files import digest_of
from crsr.inference.engine import Encoded, Floats, Ids, Prepared, Step, empty_cache
from crsr.inference.folder import ModelFolder
from crsr.inference.sessions import Session, cached_session

log = logging.getLogger(__name__)


WEIGHTS_OF = {
    "image": "clip_delta",
    "heads": "heads",
    "prepare": "captioner",
    "step": "captioner",
    "text": "clip_delta",
}
_SMALL_GRAPHS = ("heads", "prepare", "step")


class OnnxEngine:
    """Each graph waits for its first use: a search in words never needs the image tower."""

    def __init__(self, folder: ModelFolder, *, exact: bool = False) -> None:
        self._folder, self._exact = folder, exact
        self._sessions: dict[str, Session] = {}
        self._loading = {graph: threading.Lock() for graph in WEIGHTS_OF}

    def load(self) -> None:
        if self._sessions.keys() >= {"image", *_SMALL_GRAPHS}:
            return
        with ThreadPoolExecutor(1) as beside:
            others = beside.map(self._session, _SMALL_GRAPHS)
            self._session("image")  # It may mean a download, which Ctrl-C can stop on this thread.
            list(others)

    def encode_images(self, pixels: NDArray[np.uint8]) -> Encoded:
        # One at a time: int8 scales are then an image's own, whatever shares its batch.
        outputs = [self._session("image")(image[None]) for image in pixels]
        embeddings, summaries = map(np.concatenate, zip(*outputs, strict=True))
        return Encoded(embeddings, *self._session("heads")(embeddings, summaries))

    def encode_text(self, tokens: Sequence[int]) -> Floats:
        embedding: Floats = self._session("text")(np.array([tokens], np.int64))[0][0]
        return embedding

    def prepare(self, features: Floats, retrieved: Ids) -> Prepared:
        words, queries, *memory = self._session("prepare")(features, retrieved)
        return Prepared(words, queries, memory)

    def step(
        self,
        tokens: Ids,
        position: int,
        owners: Ids,
        parents: Ids,
        memory: Sequence[Any],
        cache: Sequence[Any] | None,
    ) -> Step:
        cache = cache or empty_cache(self._folder.manifest.config.network, len(memory[0]))
        outputs = self._session("step")(
            tokens, np.array([position]), owners, parents, *memory, *cache
        )
        return Step(outputs[0], outputs[1], outputs[2:])

    def _session(self, graph: str) -> Session:
        if graph not in self._sessions:
            with self._loading[graph]:
                if graph not in self._sessions:
                    self._sessions[graph] = self._open(graph)
        return self._sessions[graph]

    def _open(self, graph: str) -> Session:
        folder, backbone = self._folder, self._folder.manifest.backbone
        path, tensors = folder.path / f"{graph}.onnx", WEIGHTS_OF[graph]
        quantise = graph == "image" and not self._exact
        # Models that leave the text tower as it is share one copy of it.
        is_stock = graph == "text" and folder.manifest.config.tower.tuning != "whole"

        def build() -> bytes:
            from crsr.inference.graphs import fill, read_graph, tuned_weights

            model, own = read_graph(path), {} if is_stock else folder.tensors(tensors)
            try:
                if tensors != "clip_delta":
                    return fill(model, own.__getitem__)
                log.info("Preparing CLIP's %s tower; this happens once", graph)
                with tuned_weights(backbone.weights(), own) as weights:
                    return fill(model, weights, quantise=quantise)
            except (KeyError, ValueError) as error:
                raise InputError(path, f"it does not fit the model's weights: {error}") from error

        files = folder.checksums[path.name], is_stock or folder.checksums[f"{tensors}.safetensors"]
        return cached_session(digest_of(files, backbone, quantise), build)
