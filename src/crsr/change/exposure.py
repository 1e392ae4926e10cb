"""Giving the earlier date the later one's light, so that the model compares only the ground."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from crsr.imagery.grids import TileGrid
from crsr.imagery.picture import Mask, Pixels
from crsr.imagery.scene import Scene
from crsr.imagery.tiling import Tile, read_tiles

# Beyond these, two pictures differ in what they show, and matching them would hide it.
_MOST_GAIN = 1.8
_MOST_SHIFT = 70
_SAMPLED_TILES, _SAMPLED_SIDE = 16, 56
_LEVELS = np.arange(256)[:, None]
_QUANTILES = np.linspace(0.05, 0.85, 17)  # Cloud and glare are in the brightest part.


class Exposure(NamedTuple):
    """A gain and an offset for each of red, green and blue."""

    gains: tuple[float, ...] = (1.0, 1.0, 1.0)
    offsets: tuple[float, ...] = (0.0, 0.0, 0.0)

    @classmethod
    def between(cls, before: Pixels, after: Pixels) -> Self:
        """What takes the colours of `before` to those of `after`. Both are [..., 3]."""
        old, new = (np.quantile(p.reshape(-1, 3), _QUANTILES, axis=0) for p in (before, after))
        gains = ((new.std(0) + 2) / (old.std(0) + 2)).clip(1 / _MOST_GAIN, _MOST_GAIN)
        shifts = new.mean(0) - old.mean(0)
        shifts *= _MOST_SHIFT / max(_MOST_SHIFT, np.abs(shifts).max())
        offsets = old.mean(0) * (1 - gains) + shifts
        return cls(tuple(gains.round(3).tolist()), tuple(offsets.round(1).tolist()))

    @classmethod
    def of_scenes(
        cls, before: Scene, after: Scene, grid: TileGrid, tiles: NDArray[np.int64]
    ) -> Self:
        """From a sample of tiles. One tile alone would mistake its own change for light."""
        count = min(len(tiles), _SAMPLED_TILES)
        sample = np.sort(np.random.default_rng(0).choice(tiles, count, replace=False)).tolist()
        read = (read_tiles(scene, grid, sample, size=_SAMPLED_SIDE) for scene in (before, after))
        pixels = []
        for old, new in zip(*read, strict=True):
            if old.picture and new.picture:
                ground = common_ground(old, new, _SAMPLED_SIDE)
                pixels.append(np.stack([old.picture.pixels[ground], new.picture.pixels[ground]]))
        if not any(pair.size for pair in pixels):
            return cls()
        both = np.concatenate(pixels, axis=1)
        if any(map(is_grey, both)):
            both = as_grey(both)
        return cls.between(*both)

    def applied(self, pixels: Pixels) -> Pixels:
        table = np.rint(_LEVELS * self.gains + self.offsets).clip(0, 255).astype(int)
        return np.asarray(Image.fromarray(pixels).point(table.T.ravel().tolist()))


def common_ground(before: Tile, after: Tile, side: int) -> Mask:
    """[side, side]: where neither date has a gap."""
    ground = np.ones((side, side), bool)
    for own in (before.ground, after.ground):
        if own is not None:
            shares = (
                Image.fromarray(own).convert("L").resize((side, side), Image.Resampling.BILINEAR)
            )
            ground &= np.asarray(shares) == 255
    return ground


def is_grey(pixels: Pixels) -> bool:
    return bool((pixels[..., 1:] == pixels[..., :1]).all())


def as_grey(pixels: Pixels) -> Pixels:
    return np.asarray(pixels.mean(axis=-1, keepdims=True).round().repeat(3, axis=-1), np.uint8)
