"""What the cover head learns from: its inputs, with a mask's shares or a tile's tenths."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from crsr.imagery.picture import Pixels, fit_square
from crsr.inference.heads.cover import BLOCK, COVERS, block_statistics
from crsr.training.cover.masks import KIND, cell_shares
from crsr.training.cover.pictures import Masked, Random, collage
from crsr.training.encoder.conditions import SIZE
from crsr.training.encoder.trunk_cache import TrunkCache, View
from crsr.training.tags.tiles import Tile

SIDE = SIZE // BLOCK // 2
LETTERS = "wtgcsbo"
"""The guide's letter for each of COVERS."""
# Water that is tagged and is under half a tenth of its tile.
A_LITTLE = 0.025
WATER_COLLAGES = 0.55
_CHUNK = 256


class Examples(NamedTuple):
    patches: Tensor
    """[N, patches, width]"""
    blocks: Tensor
    """[N, 2 * SIDE, 2 * SIDE, 5]"""
    targets: Tensor
    """[N, SIDE, SIDE, kinds] from masks, or [N, covers] from tenths."""


def tenths_of(tile: Tile) -> NDArray[np.float32]:
    """The share of each cover in a labelled tile."""
    shares = np.zeros(len(COVERS), np.float32)
    for word in tile.covers.split():
        shares[LETTERS.index(word[0])] += int(word[1:]) / 10
    if "water" in tile.labels.present:
        shares[0] = max(shares[0], A_LITTLE)
    return np.asarray(shares / shares.sum())


def from_tenths(tiles: Sequence[Tile], views: int, cache: TrunkCache) -> Examples:
    def described() -> Iterator[tuple[View, NDArray[np.float32]]]:
        for tile in _file_by_file(tiles):
            yield from ((tile.view(number), tenths_of(tile)) for number in range(views))

    return _examples(described(), cache)


def from_masks(pictures: Iterable[Masked], cache: TrunkCache) -> Examples:
    def view(pixels: Pixels) -> View:
        return View(partial(np.asarray, pixels), hashlib.sha256(pixels.tobytes()).hexdigest())

    return _examples(
        ((view(pixels), cell_shares(truth, SIDE)) for pixels, truth in pictures), cache
    )


def collages(tiles: Sequence[Tile], count: int, random: Random) -> Iterator[Masked]:
    """Tiles of one cover, laid on others or on dry tiles. They have every source's water."""
    kinds = {tile: _kind_of(tile) for tile in tiles}
    pools = [[tile for tile in tiles if kinds[tile] == kind] for kind in range(KIND["land"] + 1)]
    pure = [pool for pool in pools[1 : len(COVERS)] if pool]
    if not (pools[0] and pure and pools[-1]):
        return

    def one_of(choices: Sequence[list[Tile]]) -> Tile:
        pool = choices[int(random.integers(len(choices)))]
        return pool[int(random.integers(len(pool)))]

    pairs = []
    for _ in range(count):
        is_wet = random.random() < WATER_COLLAGES
        below = one_of(pools[-1:] if is_wet and random.random() < 0.6 else pure)
        pairs.append((below, one_of(pools[:1] if is_wet else pure)))
    used = list(dict.fromkeys(tile for pair in pairs for tile in pair))
    pixels = {
        (tile.path, tile.window): fit_square(tile.pixels(), SIZE) for tile in _file_by_file(used)
    }

    def masked(tile: Tile) -> Masked:
        return pixels[tile.path, tile.window], np.full((SIZE, SIZE), kinds[tile], np.uint8)

    yield from (collage(masked(below), masked(above), random) for below, above in pairs)


def _kind_of(tile: Tile) -> int | None:
    """What can be said of every pixel of a tile."""
    shares = tenths_of(tile)
    if shares.max() == 1:
        return int(shares.argmax())
    return KIND["land"] if not shares[0] and "water" in tile.labels.absent else None


def _examples(items: Iterator[tuple[View, NDArray[np.float32]]], cache: TrunkCache) -> Examples:
    parts = []
    while chunk := list(islice(items, _CHUNK)):
        views, targets = zip(*chunk, strict=True)
        cache.add(views)
        blocks = np.stack([block_statistics(fit_square(view.source(), SIZE)) for view in views])
        rest = (torch.from_numpy(values).half() for values in (blocks, np.stack(targets)))
        parts.append((cache.read(views)[:, 1:].cpu(), *rest))
    return Examples(*map(torch.cat, zip(*parts, strict=True)))


def _file_by_file(tiles: Sequence[Tile]) -> list[Tile]:
    """The tiles in an order, and of a kind, that decodes a large scene once for all its windows."""
    return [_SharingTile(**vars(tile)) for tile in sorted(tiles, key=lambda tile: tile.path)]


class _SharingTile(Tile):
    def pixels(self) -> Pixels:
        left, top, side = self.window or (0, 0, 0)
        image = _decoded(self.path)
        return np.asarray(image.crop((left, top, left + side, top + side)) if side else image)


@lru_cache(2)
def _decoded(path: Path) -> Image.Image:
    with Image.open(path) as image:
        return image.convert("RGB")
