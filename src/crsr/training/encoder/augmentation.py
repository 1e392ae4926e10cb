"""Views of a training image: as it is, and as another sensor or pipeline might have saved it."""

import io
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageEnhance

from crsr.imagery.picture import fit_square

TURNS = [None, *Image.Transpose]
CODECS = ["JPEG", "WEBP"]
LARGEST_COMPRESSED = 1024  # WebP has a limit, and CLIP sees far less.


def view_of(pixels: NDArray[np.uint8], digest: str, view: int, size: int) -> NDArray[np.uint8]:
    """View 0 is the image itself. The others depend only on its content and their number."""
    if view == 0:
        return fit_square(pixels, size)
    seed = int(digest[:16], 16)
    random = np.random.default_rng([seed, view])
    image = Image.fromarray(pixels)

    # An overhead image has no "up", so its first eight views take the eight flips and turns.
    turn = TURNS[[0, *np.random.default_rng(seed).permutation(np.arange(1, 8))][view % 8]]
    if turn is not None:
        image = image.transpose(turn)
    # Crops stay mild, or the caption would name things that are no longer there.
    share = random.uniform(0.85, 1)
    left, top = random.uniform(0, 1 - share, 2)
    width, height = image.size
    box = left * width, top * height, (left + share) * width, (top + share) * height
    image = Image.fromarray(fit_square(np.asarray(image.crop(box)), size))

    if random.random() < 0.5:
        for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
            image = enhancer(image).enhance(random.uniform(0.75, 1.3))
        cast = random.uniform(0.95, 1.05, 3)
        image = Image.fromarray((np.asarray(image) * cast).clip(0, 255).astype(np.uint8))
    if random.random() < 0.1:
        image = image.convert("L").convert("RGB")
    if random.random() < 0.35:
        side = round(size * random.uniform(0.35, 0.9))
        image = image.resize((side, side), Image.Resampling.BILINEAR)
    elif random.random() < 0.2:
        image = ImageEnhance.Sharpness(image).enhance(random.uniform(1.5, 3))
    if random.random() < 0.4:
        image = recompressed(image, random.choice(CODECS), random.integers(40, 91))
    return fit_square(np.asarray(image), size)


def heavily_compressed(read: Callable[[], NDArray[np.uint8]], seed: int) -> NDArray[np.uint8]:
    """The file as a careless export would have saved it, before any resizing for CLIP."""
    random, pixels = np.random.default_rng(seed), read()
    image = Image.fromarray(fit_square(pixels, min(max(pixels.shape), LARGEST_COMPRESSED)))
    if (turn := TURNS[random.integers(len(TURNS))]) is not None:
        image = image.transpose(turn)
    return np.asarray(recompressed(image, random.choice(CODECS), random.integers(30, 76)))


def recompressed(image: Image.Image, codec: str, quality: int | np.integer) -> Image.Image:
    encoded = io.BytesIO()
    image.save(encoded, str(codec), quality=int(quality), method=0)
    return Image.open(encoded).convert("RGB")
