"""The chance that a tile has changed: two small logistic models, by patch and then by tile."""

import hashlib
import math
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from crsr.change.looks import Look
from crsr.inference.engine import Floats
from crsr.odds import chance

if TYPE_CHECKING:
    from crsr.inference.captioner import Captioner

WEIGHTS = Path(__file__).with_name("weights.safetensors")
COARSE_M = 7
"""In pixels this large, new buildings move the tokens far less, and so are judged apart."""

_LASTING_COVERS = ("buildings", "water", "trees")
_NATURAL_COVERS = (("grass", "cropland", "bare_ground"), ("trees",), ("water",))
_TENTH = 5  # patches


@dataclass(frozen=True, eq=False)
class Space:
    """Where patch tokens are compared."""

    centre: Floats
    spread: Floats
    axes: Floats
    """[width, few]: the directions in which change moves a token most, and season least."""

    def units(self, patches: Floats) -> Floats:
        scaled = (patches - self.centre) / self.spread
        return np.asarray(scaled / np.linalg.norm(scaled, axis=-1, keepdims=True))


@dataclass(frozen=True, eq=False)
class Scorer:
    space: Space
    by_patch: Floats
    """The weights of `patch_evidence`, and an intercept."""
    by_tile: Floats
    """Those of `tile_evidence`: a row for fine imagery, and one for coarse."""
    trunk: str
    """The frozen layers whose tokens it was fitted to."""

    @classmethod
    @cache
    def bundled(cls) -> "Scorer":
        return cls.load(WEIGHTS)

    @classmethod
    def load(cls, path: Path) -> Self:
        with safe_open(path, "numpy") as file:
            space = Space(*(file.get_tensor(entry.name) for entry in fields(Space)))
            weights = file.get_tensor("by_patch"), file.get_tensor("by_tile")
            return cls(space, *weights, file.metadata()["trunk"])

    def save(self, path: Path, command: str) -> None:
        save_file(self._tensors, path, {"trunk": self.trunk, "command": command})

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(b"".join(t.tobytes() for t in self._tensors.values())).hexdigest()

    def suits(self, captioner: "Captioner") -> bool:
        return trunk_of(captioner) == self.trunk

    def __call__(
        self, before: Look, after: Look, ground: Floats, *, is_coarse: bool = False
    ) -> tuple[float, Floats]:
        """The tile's chance, and each patch's. `ground` is each patch's share of imagery."""
        patches = chances(patch_evidence(self.space, before, after, ground), self.by_patch)
        return float(chances(tile_evidence(patches, ground), self.by_tile[int(is_coarse)])), patches

    @property
    def _tensors(self) -> dict[str, Floats]:
        tensors = vars(self.space) | {"by_patch": self.by_patch, "by_tile": self.by_tile}
        return {name: np.ascontiguousarray(t, np.float32) for name, t in tensors.items()}


def trunk_of(captioner: "Captioner") -> str:
    manifest = captioner.pipeline.folder.manifest
    return f"{manifest.backbone.sha256} {manifest.config.tower.top_blocks}"


def patch_evidence(space: Space, before: Look, after: Look, ground: Floats) -> Floats:
    """[patches, features]. It is the same whichever date comes first."""
    old, new = space.units(before.patches), space.units(after.patches)
    near = _neighbours(len(old))
    around = near / near.sum(axis=1, keepdims=True)
    unlike = 1 - np.einsum("pd,pd->p", old, new)
    old, new = old @ space.axes, new @ space.axes
    apart = ((old * old).sum(1)[:, None] + (new * new).sum(1) - 2 * old @ new.T).clip(0)
    apart = np.log(apart / old.shape[1] + 0.25)
    # Out of register, a patch is still much like one of its neighbours at the other date.
    nearby = np.where(near, apart, np.inf)
    nearest = np.maximum(nearby.min(axis=0), nearby.min(axis=1))
    # Haze, season and another camera move every patch, also the quarter that moved least.
    usual = np.quantile(unlike[ground >= ground.max() / 2], 0.25)
    moves = [after.cover[name] - before.cover[name] for name in _LASTING_COVERS]
    return np.column_stack(
        [
            *(apart.diagonal(), nearest, around @ apart.diagonal()),
            *(unlike, np.full(len(old), usual)),
            *(np.abs(around @ move) for move in moves),
            around @ still_natural(before, after),
        ]
    )


def tile_evidence(patches: Floats, ground: Floats) -> Floats:
    """From the chances of its patches."""
    changed = patches * ground
    levels = np.array([np.sort(changed)[-_TENTH:].mean(), changed.mean()]).clip(0.002, 0.998)
    return np.asarray(np.log(levels / (1 - levels)))


def still_natural(before: Look, after: Look) -> Floats:
    """Each patch's share that stayed open land, trees or water, which the seasons alter most."""
    shares = [
        [np.sum([look.cover[name] for name in names], axis=0) for names in _NATURAL_COVERS]
        for look in (before, after)
    ]
    return np.asarray(np.min(shares, axis=0).sum(axis=0))


def chances(evidence: Floats, weights: Floats) -> Floats:
    return np.asarray(chance(evidence @ weights[:-1] + weights[-1]), np.float32)


@cache
def _neighbours(patches: int) -> Floats:
    """[patches, patches]: 1 for a patch itself and the eight round it."""
    places = np.indices((math.isqrt(patches),) * 2).reshape(2, -1).T
    return np.asarray(np.abs(places[:, None] - places).max(axis=-1) <= 1, np.float32)
