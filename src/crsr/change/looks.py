"""What the model sees in one picture, as far as comparing it with another needs."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from crsr.imagery.picture import Mask, Picture
from crsr.inference.encoder import Encoded
from crsr.inference.engine import Floats
from crsr.inference.heads.base import Findings

if TYPE_CHECKING:
    from crsr.inference.captioner import Captioner

HEADS = ("domain", "tags", "cover")


class Look(NamedTuple):
    patches: Floats
    """[side * side, width]: the frozen trunk's tokens, row by row."""
    cover: Mapping[str, Floats]
    """Each cover's share of each of those patches."""
    tags: Mapping[str, float]
    """Probabilities. A tag that is not listed has next to none."""


def look_at(
    captioner: "Captioner", pictures: Sequence[Picture]
) -> tuple[list[Look], Encoded, list[Findings]]:
    """The looks, and what they were made from."""
    images, found = captioner.pipeline(pictures, [*map(captioner.pipeline.head, HEADS)])
    assert images.patches is not None  # The cover head has seen to that.
    notes: dict[str, Any] = captioner.array_notes["cover"]
    names, side = notes["names"], math.isqrt(images.patches.shape[1])
    cells = notes["side"] // side
    looks = []
    for patches, findings in zip(images.patches, found, strict=True):
        cover = findings.arrays["cover"].reshape(side, cells, side, cells, len(names))
        shares = cover.mean((1, 3), np.float32).reshape(-1, len(names)).T / 255
        looks.append(Look(patches, dict(zip(names, shares, strict=True)), findings.values["tags"]))
    return looks, images, found


def patch_shares(mask: Mask, look: Look) -> Floats:
    """How much of each of a look's patches is set, in a mask of its picture."""
    side = math.isqrt(len(look.patches))
    return np.ravel(mask.reshape(side, len(mask) // side, side, -1).mean((1, 3), np.float32))
