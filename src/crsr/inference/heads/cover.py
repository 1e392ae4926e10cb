"""Where in an image each cover is: its share of every cell of a grid."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from crsr.config import DecodingConfig
from crsr.errors import InputError
from crsr.imagery.picture import Pixels
from crsr.inference.encoder import Encoded
from crsr.inference.engine import Floats
from crsr.inference.folder import ModelFolder
from crsr.inference.heads.base import Findings, Head
from crsr.inference.sessions import head_session

COVERS = ("water", "trees", "grass", "cropland", "bare_ground", "buildings", "other")
BLOCK = 8
"""The side, in pixels, of the squares whose colour and texture are measured. Four make a cell."""

# Averages the pixels in a row of a block, each colour on its own.
_COLOUR_MEANS = np.tile(np.eye(3, dtype=np.float32), (BLOCK, 1)) / BLOCK**2
_MEAN = np.full(BLOCK, 1 / BLOCK**2, np.float32)


class CoverHead(Head):
    """A cell's shares add up to 255, less any part of it that lies past the scene's edge."""

    name = "cover"
    needs = ("domain",)
    array_notes = ("names", "side")

    def __init__(self, folder: ModelFolder, decoding: DecodingConfig) -> None:
        notes = folder.manifest.parts[self.name]
        self._length = int(notes["side"]) ** 2 * len(notes["names"])
        self._folder = folder.path
        self._shares = head_session(folder, self.name, "shares")

    def __call__(self, images: Encoded, found: Sequence[Findings]) -> None:
        if images.patches is None:
            raise InputError(self._folder, "its cover head needs an encoder that gives patches")
        for pixels, patches, findings in zip(images.pixels, images.patches, found, strict=True):
            findings.arrays[self.name] = (
                self.judge(pixels, patches).ravel()
                if findings.values["in_domain"]
                else np.zeros(self._length, np.uint8)
            )

    def judge(self, pixels: Pixels, patches: Floats) -> NDArray[np.uint8]:
        """[side, side, covers] for one image: shares x 255."""
        blocks = block_statistics(pixels)
        shares = self._shares(patches[None], blocks[None])[0][0]
        if (gaps := filled_gaps(blocks)).any():
            shares *= 1 - gaps.reshape(len(shares), 2, -1, 2).mean((1, 3))[..., None]
        return np.asarray(np.rint(255 * shares), np.uint8)


def block_statistics(pixels: Pixels) -> Floats:
    """[rows, columns, 5]: each block's red, green and blue, and its fine and coarse texture."""
    side = len(pixels) // BLOCK

    def mean(values: Floats) -> Floats:
        means: Floats = values.reshape(side, -1, side * BLOCK).sum(1).reshape(-1, BLOCK) @ _MEAN
        return means

    # Rows are added first, which NumPy does many times faster than pixels along a row.
    rows = pixels.reshape(side, BLOCK, -1).sum(1, dtype=np.uint16)
    colours = rows.reshape(side * side, -1).astype(np.float32) @ _COLOUR_MEANS
    green = pixels[..., 1].astype(np.float32)
    fine = mean(np.abs(green[::2] - green[1::2]))
    coarse = np.sqrt(np.maximum(mean(green * green) - colours[:, 1] ** 2, 0))
    return np.column_stack([colours, fine, coarse]).reshape(side, side, -1)


def filled_gaps(blocks: Floats) -> NDArray[np.bool_]:
    """The blocks that `fill_gaps` painted, which are as smooth as water and are no ground at all.

    They are perfectly flat, and of the mean colour of the rest. A calm lake is only the first.
    """
    flat = blocks[..., 4] == 0
    if not flat.any():
        return np.asarray(flat)
    colours = blocks[..., :3]
    gaps = flat & (np.abs(colours - colours.mean((0, 1))).max(-1) < 1)
    rest = blocks[~gaps]
    if not gaps.any() or not len(rest) or np.median(rest[:, 4]) < 1:
        return np.zeros(gaps.shape, bool)
    return np.asarray(gaps & (np.abs(colours - rest[:, :3].mean(0)).max(-1) < 1.5))
