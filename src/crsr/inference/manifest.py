"""`model.json`: what a model is made of, and the checksum of each of its files."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from crsr.config import Config, with_settings
from crsr.errors import InputError, UsageError
from crsr.files import digest_of
from crsr.inference.clip import Backbone

FORMAT_VERSION = 2
MANIFEST = "model.json"
ENCODER = "encoder"
PART_FILE = re.compile(r"[a-z_]+\.safetensors|[a-z_]+(\.[a-z_]+)?\.onnx")

Document = dict[str, Any]


@dataclass(frozen=True)
class Manifest:
    config: Config
    backbone: Backbone
    image_size: int
    parts: dict[str, dict[str, Any]]
    """The encoder and each head, by name, with whatever it records besides tensors."""
    training: dict[str, Any]
    """What it was trained on, and how."""

    @classmethod
    def of(cls, document: Document) -> "Manifest":
        backbone = document["backbone"]
        manifest = cls(
            with_settings(Config(), document["config"]),
            Backbone(str(backbone["repository"]), backbone["sha256"], backbone.get("revision")),
            int(document["image_size"]),
            {str(name): dict(notes) for name, notes in document["parts"].items()},
            dict(document["training"]),
        )
        if not re.fullmatch("[0-9a-f]{64}", backbone["sha256"]):
            raise ValueError("its backbone has no checksum")
        if not 0 < manifest.image_size <= 2048 or ENCODER not in manifest.parts:
            raise ValueError("its encoder is missing, or its image size is out of range")
        return manifest

    def encoded(self, checksums: Mapping[str, str]) -> bytes:
        document = {"format_version": FORMAT_VERSION, "sha256": checksums, **asdict(self)}
        document["digest"] = digest_of(document)
        return json.dumps(document, indent=1).encode() + b"\n"


def read_document(path: Path) -> Document:
    """A manifest of this or an earlier format version, checked against its own digest."""
    with blaming(path):
        document: Document = json.loads(path.read_bytes())
        if (version := document["format_version"]) > FORMAT_VERSION:
            cause = f"format version {version} is newer than this crsr reads; upgrade crsr"
            raise InputError(path, cause)
        # Of the parsed values, so that a checkout which changes line endings is the same model.
        if document.pop("digest") != digest_of(document):
            raise ValueError("it has changed since it was written")
        if not all(map(PART_FILE.fullmatch, document["sha256"].keys())):
            raise ValueError("it lists a file that is no part of a model")
        return document


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Report a value that is missing or of the wrong kind as damage to the file that holds it."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, UsageError) as error:
        raise InputError(path, f"damaged: {type(error).__name__}: {error}") from error
