"""ONNX Runtime sessions, and the cache of graphs that are ready to run."""

import hashlib
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnxruntime
from filelock import FileLock
from numpy.typing import NDArray

from crsr.errors import CrsrError, InputError
from crsr.files import atomic_path, cache_folder, checksum, configured_cache, digest_of
from crsr.inference.folder import ModelFolder

# Part of every cache key. Raise it when filling or quantising changes.
BUILD_VERSION = 2


class Session:
    """A graph on one thread. Callers run images side by side, so results never depend on cores."""

    def __init__(self, graph: Path) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        self._path = graph
        with self._failures():
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._inputs = [argument.name for argument in self._session.get_inputs()]

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        with self._failures():
            return list(self._session.run(None, dict(zip(self._inputs, inputs, strict=True))))

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # ONNX Runtime's errors share no narrower base class.
            raise CrsrError(f"the model is damaged: {self._path} cannot run: {error}") from error


class LazySession:
    """A session that is opened, and built if need be, by its first caller."""

    def __init__(self, inputs: str, build: Callable[[], bytes]) -> None:
        self._inputs, self._build, self._opening = inputs, build, threading.Lock()
        self._session: Session | None = None

    def load(self) -> Session:
        with self._opening:
            if self._session is None:
                self._session = cached_session(self._inputs, self._build)
            return self._session

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        return (self._session or self.load())(*inputs)


def head_session(folder: ModelFolder, head: str, graph: str) -> Session:
    """One of a head's graphs, filled with that head's tensors."""
    file = f"{head}.{graph}.onnx"
    key = digest_of(folder.checksums.get(file), folder.checksums.get(f"{head}.safetensors"))
    return cached_session(key, lambda: filled_graph(folder, file, folder.tensors(head).__getitem__))


def filled_graph(
    folder: ModelFolder,
    file: str,
    weights: Callable[[str], NDArray[Any]],
    *,
    quantise: bool = False,
) -> bytes:
    from crsr.inference.graphs import fill, read_graph  # `onnx` is slow to import.

    try:
        return fill(read_graph(folder.file(file), folder.path / file), weights, quantise=quantise)
    except (KeyError, ValueError) as error:
        cause = f"it does not fit the model's weights: {error}"
        raise InputError(folder.path / file, cause) from error


def cached_session(inputs: str, build: Callable[[], bytes]) -> Session:
    """The graph that `build` makes, kept under a key of its `inputs` and rebuilt if damaged."""
    key = digest_of(BUILD_VERSION, inputs)
    # A warm cache that has since been made read-only, as in a container, still serves.
    if ready := _intact(configured_cache() / "graphs", key):
        return Session(ready)
    folder = cache_folder() / "graphs"
    folder.mkdir(exist_ok=True)
    with FileLock(folder / f"{key}.lock"):
        if not (path := _intact(folder, key)):
            graph = build()
            path = folder / f"{key}-{hashlib.sha256(graph).hexdigest()[:16]}.onnx"
            with atomic_path(path) as partial:
                partial.write_bytes(graph)
            del graph
    return Session(path)


def _intact(folder: Path, key: str) -> Path | None:
    """A graph's name ends in its own checksum."""
    paths = folder.glob(f"{key}-*.onnx")
    return next((path for path in paths if path.stem == f"{key}-{checksum(path)[:16]}"), None)
