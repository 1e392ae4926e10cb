"""Finding CLIP's public files, and making sure that they are the expected ones."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path

from crsr.errors import CrsrError, InputError
from crsr.files import cache_folder, checksum

log = logging.getLogger(__name__)

WEIGHTS = "open_clip_model.safetensors"
ARCHITECTURE = "open_clip_config.json"
TOKENIZER = "tokenizer.json"


@dataclass(frozen=True)
class Backbone:
    """A CLIP model in open_clip's layout, on the hub or in the folder that `CRSR_CLIP` names."""

    repository: str
    sha256: str | None = None
    revision: str | None = None
    """The hub's commit, so that a later change there breaks no install."""

    @classmethod
    def named(cls, name: str) -> "Backbone":
        """One of the paper's five by its short name, or any other by its hub id."""
        return PAPER_BACKBONES.get(name) or cls(name)

    def pinned(self) -> "Backbone":
        """This backbone, tied to the weights that it has now."""
        if self.sha256:
            return self
        path = self.weights()
        revision = None if os.environ.get("CRSR_CLIP") else path.parent.name
        return Backbone(self.repository, checksum(path), revision)

    def weights(self) -> Path:
        path = self.file(WEIGHTS)
        for name in (ARCHITECTURE, TOKENIZER):  # Now, so that a later search needs no network.
            self.file(name)
        if self.sha256 and checksum(path) != self.sha256:
            raise InputError(
                path,
                f"not the expected weights of {self.repository} (SHA-256 {self.sha256}). "
                "If it is damaged, delete it and run again",
            )
        return path

    def file(self, name: str) -> Path:
        if folder := os.environ.get("CRSR_CLIP"):
            if not Path(folder, name).is_file():
                raise InputError(folder, f"CRSR_CLIP names this folder, but it has no {name}")
            return Path(folder, name)
        try:
            return hub_file(self.repository, name, self.revision or _REVISIONS.get(self.sha256))
        except CrsrError as error:
            raise CrsrError(
                f"{error}\nWithout a network, put {WEIGHTS}, {ARCHITECTURE} and {TOKENIZER} "
                "from that repository in a folder, and set CRSR_CLIP to it."
            ) from error


PAPER_BACKBONES = {
    "ViT-B/32": Backbone(
        "timm/vit_base_patch32_clip_224.openai",
        "e6d1bd7789aa45192b3bf90570a789b478bae1b74ebcce7eddd908e83a2b7c31",
        "a6f597a30f7b82c51704746581f9a4e41421e878",
    ),
    "ViT-B/16": Backbone(
        "timm/vit_base_patch16_clip_224.openai",
        "4b8699299b1e8997753c64b052ba32031449d5d853f55a039148560ee02b820f",
        "977e3dd0ec55ab8da155f2fbeb6b5f54948b6e3d",
    ),
    "RN50": Backbone(
        "timm/resnet50_clip.openai",
        "da0baa37fb2211eee5729ab69ed587eb10d48f5b7076ceeed01552fc3d4cb4ee",
        "ec3d92cf63a5f9d591f0d611b736895966c73076",
    ),
    "RN101": Backbone("timm/resnet101_clip.openai"),
    "RN50x4": Backbone("timm/resnet50x4_clip.openai"),
}


# By the weights' checksum, which is all that a model folder of format version 1 records.
_REVISIONS = {backbone.sha256: backbone.revision for backbone in PAPER_BACKBONES.values()}


def hub_file(repository: str, name: str, revision: str | None = None) -> Path:
    """A file from the Hugging Face hub. The network is touched only if it is not cached."""
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    shared, own = Path(constants.HF_HUB_CACHE), cache_folder() / "hub"
    try:
        for cache in (shared, own):
            if isinstance(found := try_to_load_from_cache(repository, name, cache, revision), str):
                return Path(found)
        log.info("Downloading %s from %s", name, repository)
        nearest = next(folder for folder in (shared, *shared.parents) if folder.exists())
        cache = shared if os.access(nearest, os.W_OK) else own
        if cache == own:  # Xet would keep its own cache in the same read-only place.
            constants.HF_HUB_DISABLE_XET = True
        return Path(hf_hub_download(repository, name, revision=revision, cache_dir=cache))
    except Exception as error:  # The hub client raises its own, httpx's and the system's errors.
        reason = str(error).strip().partition("\n")[0]
        raise CrsrError(f"could not get {name} from {repository} on the hub: {reason}") from error
