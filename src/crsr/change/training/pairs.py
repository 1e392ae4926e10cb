"""Pairs of pictures of one place, real and made, and where they differ."""

import io
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter

from crsr.change.exposure import Exposure
from crsr.imagery.grids import MIN_TILE_PIXELS
from crsr.imagery.picture import Mask, Pixels, fit_square
from crsr.imagery.reading import read_image
from crsr.imagery.tiling import PICTURE_SIDE
from crsr.training.tags.collection import Collection

_OSCD = "oscd/Onera Satellite Change Detection dataset - "
_QUIET_TILES_A_CITY = 24
_REPEATS, _CLOUDED = 330, 150
_MADE_FROM = {"rsscn7": 150, "resisc12": 150, "naip_wind": 40, "king_county_a": 40}
_IMAGES = {".jpg", ".png"}


class Pair(NamedTuple):
    kind: str
    place: str
    """Pairs of one place are kept on one side of a validation split."""
    before: Pixels
    after: Pixels
    changed: Mask


def training_pairs(collection: Collection, seed: int = 0) -> Iterator[Pair]:
    """The same ones every time, and none from a test split."""
    for pairs in (_repeat_flights, _made, _cities, _clouded):
        yield from pairs(collection, np.random.default_rng(seed))


def windows(kind: str, place: str, paths: Sequence[Path], side: int, step: int) -> Iterator[Pair]:
    """The tiles of a real pair. `paths` are its two dates and its mask."""
    before, after = (np.asarray(Image.open(path).convert("RGB")) for path in paths[:2])
    changed = np.asarray(Image.open(paths[2]).convert("L")) > 127
    before = Exposure.between(before[::2, ::2], after[::2, ::2]).applied(before)
    for top in range(0, len(changed) - side + 1, step):
        for left in range(0, changed.shape[1] - side + 1, step):
            part = np.s_[top : top + side, left : left + side]
            mask = Image.fromarray(changed[part]).resize((PICTURE_SIDE, PICTURE_SIDE))
            yield Pair(kind, place, _fitted(before[part]), _fitted(after[part]), np.asarray(mask))


def retaken(pixels: Pixels, random: Generator) -> Pixels:
    """As on another day: out of register, in another season and light, and compressed again."""
    down, across = random.integers(0, 17, 2)
    values = np.pad(pixels, ((8, 8), (8, 8), (0, 0)), "reflect").astype(np.float32)
    values = values[down : down + len(pixels), across : across + len(pixels)]
    if random.random() < 0.5:  # What is green dries, or grows lush.
        green = (values[..., 1] - values[..., [0, 2]].mean(-1)).clip(0)[..., None]
        values += green * random.uniform(-0.6, 1.2) * np.array([1.3, 0.1, 0.5], np.float32)
    if random.random() < 0.3:  # the shadow of a cloud
        values *= 1 - random.uniform(0.2, 0.5) * _blurred(_region(random), 12)
    values = 255 * (values.clip(0, 255) / 255) ** random.uniform(0.75, 1.3)
    values = values * random.uniform(0.8, 1.15) * random.uniform(0.94, 1.06, 3)
    image = Image.fromarray((values + random.uniform(0, 20)).clip(0, 255).astype(np.uint8))
    image = image.filter(ImageFilter.GaussianBlur(max(0, random.uniform(-0.6, 1.2))))
    image.save(saved := io.BytesIO(), "JPEG", quality=int(random.integers(45, 95)))
    return np.asarray(Image.open(saved))


def _cities(collection: Collection, random: Generator) -> Iterator[Pair]:
    """Sentinel-2, with masks of what was built or pulled down. Most tiles show none."""
    for mask in sorted(collection.images.glob(f"{_OSCD}Train Labels/*/cm/cm.png")):
        city = mask.parts[-3]
        if collection.split("oscd", f"Images/{city}/pair") != "test":
            folder = collection.images / f"{_OSCD}Images" / city / "pair"
            paths = folder / "img1.png", folder / "img2.png", mask
            tiles = list(windows("cities", city, paths, MIN_TILE_PIXELS, MIN_TILE_PIXELS))
            yield from (tile for tile in tiles if tile.changed.mean() >= 0.07)
            quiet = [tile for tile in tiles if tile.changed.mean() < 0.01]
            yield from (quiet[i] for i in random.permutation(len(quiet))[:_QUIET_TILES_A_CITY])


def _repeat_flights(collection: Collection, random: Generator) -> Iterator[Pair]:
    """Settled suburbs, two or four years apart, taken as unchanged; and with open land put back."""
    folder = collection.images / "naip_urban_trees"
    paths = [*folder.glob("*_2016_*.tif"), *folder.glob("*_2018_*.tif")]
    paths = _shuffled(sorted(paths), random)[:_REPEATS]
    earlier = [_read(path) for path in paths]
    # The smoothest tiles are fields, lawns, car parks and desert.
    smooth = sorted(earlier, key=lambda p: np.abs(np.diff(p[::4, ::4, 1].astype(int))).mean())
    for path, before in zip(paths, earlier, strict=True):
        city, _, number = path.name.rsplit("_", 2)
        after = _read(path.with_name(f"{city}_2020_{number}"))
        yield _pair("flights", city, before, after, np.zeros(after.shape[:2], bool))
        donor, region = smooth[random.integers(len(smooth) // 8)], _region(random)
        if donor is not before:
            yield _pair("flights", city, _pasted(before, donor, region), after, region)


def _clouded(collection: Collection, random: Generator) -> Iterator[Pair]:
    """Wisps and small clouds, which are too slight to be tagged as cloud."""
    paths = sorted((collection.images / "naip_urban_trees").glob("*_2020_*.tif"))
    for path in _shuffled(paths, random)[:_CLOUDED]:
        after = _read(path)
        before, noise = retaken(after, random), np.zeros(after.shape[:2], np.float32)
        for cells in (3, 6, 12, 24, 48):
            octave = Image.fromarray(random.random((cells, cells), np.float32))
            noise += (
                np.asarray(octave.resize((PICTURE_SIDE, PICTURE_SIDE), Image.Resampling.BICUBIC))
                / cells
            )
        noise = ((noise - noise.mean()) / noise.std())[..., None]
        depth = (random.uniform(0.3, 1) * (noise - random.uniform(-0.2, 0.9))).clip(0, 1)
        cloud = random.uniform(205, 240) + 5 * noise
        before = Exposure.between(before, after).applied(before) * (1 - depth) + cloud * depth
        city, same = path.name.rsplit("_", 2)[0], np.zeros(after.shape[:2], bool)
        yield Pair("flights", city, before.clip(0, 255).astype(np.uint8), after, same)


def _made(collection: Collection, random: Generator) -> Iterator[Pair]:
    for source, count in _MADE_FROM.items():
        folder = collection.images / source
        files = _shuffled(sorted(p for p in folder.rglob("*") if p.suffix in _IMAGES), random)
        names = (path.relative_to(folder).as_posix() for path in files[: 2 * count])
        chosen = [name for name in names if collection.split(source, name) == "train"][:count]
        for after, donor in pairwise(_read(folder / name) for name in chosen):
            region = _region(random)
            yield _pair("made", source, retaken(after, random), after, np.zeros_like(region))
            before = retaken(_pasted(after, donor, region), random)
            yield _pair("made", source, before, after, region)


def _pair(kind: str, place: str, before: Pixels, after: Pixels, changed: Mask) -> Pair:
    """A scene's exposure is measured on many tiles, so mostly on ground that has not changed."""
    same = ~changed[::3, ::3] if changed.mean() < 0.8 else np.ones_like(changed[::3, ::3])
    exposure = Exposure.between(before[::3, ::3][same], after[::3, ::3][same])
    return Pair(kind, place, exposure.applied(before), after, changed)


def _region(random: Generator) -> Mask:
    """A plot of land: a turned rectangle, from a tenth of the tile to nearly all of it."""
    while True:
        half = random.uniform(0.12, 0.6, 2) * PICTURE_SIDE
        corners = np.array([1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j])
        corners = (corners.real * half[0] + 1j * corners.imag * half[1]) * 1j ** random.random()
        corners += complex(*random.uniform(0, PICTURE_SIDE, 2))
        image = Image.new("1", (PICTURE_SIDE, PICTURE_SIDE))
        ImageDraw.Draw(image).polygon([(corner.real, corner.imag) for corner in corners], 1)
        if (region := np.asarray(image, np.uint8) > 0).mean() >= 0.1:
            return region


def _blurred(region: Mask, radius: float) -> np.ndarray:
    image = Image.fromarray(region).convert("L").filter(ImageFilter.BoxBlur(radius))
    return np.asarray(image, np.float32)[..., None] / 255


def _pasted(pixels: Pixels, donor: Pixels, region: Mask) -> Pixels:
    weight = _blurred(region, 2)
    return np.asarray(pixels * (1 - weight) + donor * weight, np.uint8)


def _shuffled(paths: Sequence[Path], random: Generator) -> list[Path]:
    return [paths[index] for index in random.permutation(len(paths))]


def _read(path: Path) -> Pixels:
    return _fitted(read_image(path).pixels)


def _fitted(pixels: Pixels) -> Pixels:
    return fit_square(np.ascontiguousarray(pixels), PICTURE_SIDE)
