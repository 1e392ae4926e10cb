"""Finding a backbone's files, and making sure that they are the expected ones."""

import logging
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from crsr.errors import CrsrError, InputError
from crsr.files import cache_folder, checksum, configured_cache
from crsr.inference.architecture import Architecture, read_architecture

log = logging.getLogger(__name__)

WEIGHTS = "open_clip_model.safetensors"
ARCHITECTURE = "open_clip_config.json"
TOKENIZER = "tokenizer.json"
# The weights' file by the configuration's: open_clip's layout, then that of transformers.
LAYOUTS = {ARCHITECTURE: WEIGHTS, "config.json": "model.safetensors"}
LOCAL = "local:"
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


@dataclass(frozen=True)
class Backbone:
    """A CLIP or a SigLIP: on the hub, converted into the cache, or where `CRSR_CLIP` says."""

    repository: str
    """A hub id; or LOCAL and the name, without its folders, of what it was converted from."""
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

    def architecture(self) -> Architecture:
        """Raises InputError if crsr cannot run this backbone. It needs none of the weights."""
        return read_architecture(self._configuration(), self.repository)

    def weights(self) -> Path:
        # The small files first: they may rule the model out, and a later search needs them.
        self.architecture()
        self.file(TOKENIZER)
        path = self.file(LAYOUTS[self._configuration().name])
        if self.sha256 and checksum(path) != self.sha256:
            raise InputError(
                path,
                f"not the expected weights of {self.repository} (SHA-256 {self.sha256}). "
                "If it is damaged, delete it and run again",
            )
        return path

    def file(self, name: str) -> Path:
        if folder := self._folder():
            if not (folder / name).is_file():
                raise InputError(folder, f"CRSR_CLIP names this folder, but it has no {name}")
            return folder / name
        try:
            return hub_file(self.repository, name, self._commit)
        except CrsrError as error:
            raise CrsrError(
                f"{error}\nWithout a network, put that repository's {TOKENIZER}, {ARCHITECTURE} "
                f"and {WEIGHTS} (for a SigLIP, config.json and model.safetensors) in a folder, "
                "and set CRSR_CLIP to it."
            ) from error

    @property
    def _commit(self) -> str | None:
        return self.revision or _REVISIONS.get(self.sha256)

    def _configuration(self) -> Path:
        if folder := self._folder():
            return self.file(next((n for n in LAYOUTS if (folder / n).is_file()), ARCHITECTURE))
        if cached := _cached(self.repository, ARCHITECTURE, self._commit):
            return cached
        # A repository may hold both layouts, so a cached config.json settles nothing until its
        # weights are known.
        if self.sha256 and (cached := _cached(self.repository, "config.json", self._commit)):
            with suppress(InputError):
                read_architecture(cached, self.repository)
                return cached
        try:
            return self.file(ARCHITECTURE)
        except CrsrError:
            with suppress(CrsrError):
                return self.file("config.json")
            raise

    def _folder(self) -> Path | None:
        """Where the files are, unless they come from the hub."""
        chosen = Path(folder) if (folder := os.environ.get("CRSR_CLIP")) else None
        if not self.repository.startswith(LOCAL):
            return chosen
        places = [
            converted_folder(str(self.sha256), c) for c in (configured_cache(), cache_folder())
        ]
        if found := next((p for p in places if (p / TOKENIZER).is_file()), chosen):
            return found
        name = self.repository.removeprefix(LOCAL)
        raise CrsrError(
            f"this model is built on {name}, which is not on the hub, nor yet on this machine.\n"
            f"Copy {converted_folder(str(self.sha256), Path())} from crsr's cache on the machine "
            f"that trained it to {places[-1]}. Or convert the original again, which needs "
            f'crsr[train]: python -c "import crsr; crsr.add_backbone({name!r})"'
        )


def converted_folder(sha256: str, cache: Path) -> Path:
    """Where a local backbone is kept, by the checksum of its converted weights."""
    return cache / "backbones" / sha256[:16]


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
    from huggingface_hub import constants, hf_hub_download

    shared, own = Path(constants.HF_HUB_CACHE), cache_folder() / "hub"
    try:
        if found := _cached(repository, name, revision):
            return found
        log.info("Downloading %s from %s", name, repository)
        nearest = next(folder for folder in (shared, *shared.parents) if folder.exists())
        cache = shared if os.access(nearest, os.W_OK) else own
        if cache == own:  # Xet would keep its own cache in the same read-only place.
            constants.HF_HUB_DISABLE_XET = True
        return Path(hf_hub_download(repository, name, revision=revision, cache_dir=cache))
    except Exception as error:  # The hub client raises its own, httpx's and the system's errors.
        reason = str(error).strip().partition("\n")[0]
        raise CrsrError(f"could not get {name} from {repository} on the hub: {reason}") from error


def _cached(repository: str, name: str, revision: str | None) -> Path | None:
    from huggingface_hub import constants, try_to_load_from_cache

    for cache in (Path(constants.HF_HUB_CACHE), cache_folder() / "hub"):
        with suppress(ValueError, OSError):  # A name that is no hub id, or a cache we cannot read.
            if isinstance(found := try_to_load_from_cache(repository, name, cache, revision), str):
                return Path(found)
    return None
