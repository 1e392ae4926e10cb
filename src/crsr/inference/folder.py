"""A model: an encoder and some heads, as JSON, safetensors and weightless ONNX graphs.

Nothing in it can run code.
"""

import hashlib
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from crsr.errors import InputError
from crsr.files import digest_of
from crsr.inference.clip import HUB_ID, hub_file
from crsr.inference.manifest import ENCODER, MANIFEST, Manifest, blaming, read_document

BUNDLED = Path(__file__).parent.parent / "bundled"
BUNDLED_MODELS = {name: BUNDLED / name for name in ("default", "benchmark")}

Tensors = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Part:
    """The encoder or one head, as its training stage gives it."""

    tensors: Tensors
    graphs: Mapping[str, bytes]
    notes: dict[str, Any] = field(default_factory=dict)

    def files(self, name: str) -> dict[str, bytes]:
        tensors = {key: np.ascontiguousarray(value) for key, value in self.tensors.items()}
        graphs = {f"{name}.{graph}.onnx": content for graph, content in self.graphs.items()}
        return {f"{name}.safetensors": save(tensors), **graphs}


@dataclass(frozen=True, eq=False)
class ModelFolder:
    manifest: Manifest
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    name: str = "unsaved"
    path: Path = Path()

    @classmethod
    def open(cls, model: str | os.PathLike[str] | None = None) -> "ModelFolder":
        """A bundled model by its name (None is "default"), a folder, or a hub id."""
        model = "default" if model is None else model
        if isinstance(model, str) and model in BUNDLED_MODELS:
            return cls._read(model, BUNDLED_MODELS[model].joinpath)
        name = os.fspath(model)
        if Path(name).is_dir():
            return cls._read(Path(name).resolve().name, partial(_confined, Path(name)))
        if Path(name).exists() or not HUB_ID.fullmatch(name) or Path(name).parent.exists():
            raise InputError(name, "not a model folder")
        revision = hub_file(name, MANIFEST).parent.name  # So that every file is of one commit.
        return cls._read(name, partial(hub_file, name, revision=revision))

    @classmethod
    def _read(cls, name: str, locate: Callable[[str], Path]) -> "ModelFolder":
        path = locate(MANIFEST)
        document = read_document(path)
        files = {file: locate(file).read_bytes() for file in document["sha256"]}
        checksums = _checksums(files)
        for file, expected in document["sha256"].items():
            if checksums[file] != expected:
                cause = f"damaged: its checksum is not the one in {MANIFEST}"
                raise InputError(path.with_name(file), cause)
        with blaming(path):
            if document["format_version"] == 1:
                from crsr.inference.migration import from_version_1

                document, files = from_version_1(document, files, path.parent)
                checksums = _checksums(files)
            folder = cls(Manifest.of(document), files, name, path.parent)
        vars(folder)["checksums"] = checksums
        return folder

    def with_parts(self, parts: Mapping[str, Part], **changes: Any) -> "ModelFolder":
        """This model with some parts added or replaced, and other `changes` to its manifest."""
        files = {k: v for k, v in self.files.items() if k.partition(".")[0] not in parts}
        for name, part in parts.items():
            files |= part.files(name)
        notes = self.manifest.parts | {name: part.notes for name, part in parts.items()}
        return replace(self, manifest=replace(self.manifest, parts=notes, **changes), files=files)

    def write(self, path: Path) -> None:
        path.mkdir(exist_ok=True)
        for name, content in {
            **self.files,
            MANIFEST: self.manifest.encoded(self.checksums),
        }.items():
            (path / name).write_bytes(content)

    @cached_property
    def checksums(self) -> dict[str, str]:
        return _checksums(self.files)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with anything that could change a result."""
        return digest_of(self.checksums, self.manifest.parts)

    @cached_property
    def encoder_fingerprint(self) -> str:
        """Equal for two models when their vectors can be compared, whatever their heads."""
        own = {k: v for k, v in self.checksums.items() if k.startswith(f"{ENCODER}.")}
        return digest_of(own, self.manifest.backbone.sha256)

    def shares_encoder(self, fingerprint: str) -> bool:
        # A version 1 layer records the whole model that wrote it, and not its encoder.
        former = self.manifest.parts[ENCODER].get("version_1_model")
        return fingerprint in (self.encoder_fingerprint, former)

    def file(self, name: str) -> bytes:
        if name not in self.files:
            raise InputError(self.path, f"not a whole model folder: it has no {name}")
        return self.files[name]

    def tensors(self, part: str) -> Tensors:
        try:
            return load(self.file(f"{part}.safetensors"))
        except SafetensorError as error:
            raise InputError(self.path / f"{part}.safetensors", f"damaged: {error}") from error

    def part(self, name: str) -> Part:
        own = (file.split(".") for file in self.files if file.endswith(".onnx"))
        graphs = {g: self.files[f"{p}.{g}.onnx"] for p, g, _ in own if p == name}
        return Part(self.tensors(name), graphs, self.manifest.parts[name])


def _checksums(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(files[name]).hexdigest() for name in sorted(files)}


def _confined(folder: Path, name: str) -> Path:
    path = folder / name
    if not path.is_file():
        raise InputError(folder, f"not a whole model folder: it has no {name}")
    if not path.resolve().is_relative_to(folder.resolve()):
        raise InputError(path, "refused: it is a link to a file outside the model folder")
    return path
