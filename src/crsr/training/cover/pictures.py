"""Pictures with a mask: windows of masked scenes, and collages of labelled tiles."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from crsr.imagery.picture import Mask, Pixels, fit_square
from crsr.training.cover.masks import KIND, UNKNOWN, MaskedScene, Truth
from crsr.training.encoder.conditions import SIZE, in_other_light

Masked = tuple[Pixels, Truth]
Random = np.random.Generator

# Windows drawn at random seldom hold a shore, and outlines are learned from those that do.
SHORE_SHARE, SHORE_TRIES = 0.35, 12
RELIT_SHARE = 0.6


def windows(scenes: Sequence[MaskedScene], random: Random) -> Iterator[Masked]:
    """As many windows as the scenes' line of masks.csv asks for, spread evenly over them."""
    if not scenes:
        return
    row = scenes[0].row
    counts = np.bincount(np.resize(random.permutation(len(scenes)), int(row["windows"])))
    sides = np.log([int(row["smallest"]), int(row["largest"])])
    for scene, count in zip(scenes, counts, strict=False):
        if not count:
            continue
        pixels, truth = scene.read()
        for _ in range(count):
            side = min(round(np.exp(random.uniform(*sides))), *truth.shape)
            window = _place(truth, side, random)
            mask = Image.fromarray(truth[window]).resize((SIZE, SIZE), Image.Resampling.NEAREST)
            yield _varied((fit_square(pixels[window], SIZE), np.asarray(mask)), random)


def collage(below: Masked, above: Masked, random: Random) -> Masked:
    """`above` laid on `below` in the shape of a coast, of ponds or of a river."""
    shape = _shape(random)
    (pixels, truth), (top, top_truth) = _turned(below, random), _turned(above, random)
    # Halfway to one brightness, as if one camera had taken both.
    gain = ((pixels[::8, ::8].mean() + 1) / (top[::8, ::8].mean() + 1)) ** random.uniform(0, 0.5)
    top = (top * np.float32(gain)).clip(0, 255).astype(np.uint8)
    soft = Image.fromarray(shape.astype(np.uint8) * 255).reduce(2).resize((SIZE, SIZE))
    joined = Image.composite(Image.fromarray(top), Image.fromarray(pixels), soft)
    return _varied((np.asarray(joined), np.where(shape, top_truth, truth)), random)


def _place(truth: Truth, side: int, random: Random) -> tuple[slice, slice]:
    wants_shore = random.random() < SHORE_SHARE
    for _ in range(SHORE_TRIES):
        top, left = random.integers(np.array(truth.shape) - side + 1)
        window = np.s_[top : top + side, left : left + side]
        sample = truth[window][:: 1 + side // 32, :: 1 + side // 32]
        is_shore = 0.02 < (sample == KIND["water"]).mean() < 0.95
        if (sample != UNKNOWN).mean() > 0.4 and (is_shore or not wants_shore):
            break
    return window


def _shape(random: Random) -> Mask:
    def noise(cells: int) -> np.typing.NDArray[np.float32]:
        coarse = Image.fromarray(random.standard_normal((cells, cells), np.float32))
        return np.asarray(coarse.resize((SIZE, SIZE), Image.Resampling.BICUBIC))

    is_river = random.random() < 0.3
    field = noise(int(random.integers(2, 4 if is_river else 6))) + 0.08 * noise(12)
    if is_river:
        field = np.abs(field - np.median(field[::4, ::4]))
    share = random.uniform(0.04, 0.3 if is_river else 0.7)
    return np.asarray(field < np.quantile(field[::4, ::4], share))


def _turned(masked: Masked, random: Random) -> Masked:
    turns, step = int(random.integers(4)), int(random.choice([1, -1]))
    pixels, truth = (np.ascontiguousarray(np.rot90(part, turns)[::step]) for part in masked)
    return pixels, truth


def _varied(masked: Masked, random: Random) -> Masked:
    pixels, truth = _turned(masked, random)
    return in_other_light(pixels, random) if random.random() < RELIT_SHARE else pixels, truth
