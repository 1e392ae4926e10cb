"""Views of a map tile under the conditions of real surveys: haze, casts, gaps and lettering."""

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

from crsr.imagery.picture import Pixels, fill_gaps, fit_square
from crsr.training.encoder.augmentation import CODECS, TURNS, recompressed

SIZE = 224
LETTERS = list("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789     ")


def under_other_conditions(pixels: Pixels, seed: int) -> Pixels:
    """The tile turned, and as another day, sensor or pipeline might have given it."""
    random = np.random.default_rng(seed)
    image = Image.fromarray(pixels)
    if (turn := TURNS[random.integers(1, len(TURNS))]) is not None:
        image = image.transpose(turn)
    # A thin margin is enough to move every patch, and leaves what the labels name in view.
    margins = random.uniform(0, 0.06, 4) * min(image.size)
    box = margins[0], margins[1], image.width - margins[2], image.height - margins[3]
    image = image.resize((SIZE, SIZE), Image.Resampling.BICUBIC, box)
    image = _resampled(_relit(image, random), random)
    if random.random() < 0.05:
        _add_lettering(image, random)
    pixels = fit_square(np.asarray(image), SIZE)
    return fill_gaps(pixels, _past_an_edge(random)) if random.random() < 0.06 else pixels


def in_other_light(pixels: Pixels, random: np.random.Generator) -> Pixels:
    """Other conditions that leave every pixel in its place, so that a mask still fits."""
    return fit_square(np.asarray(_resampled(_relit(Image.fromarray(pixels), random), random)), SIZE)


def _relit(image: Image.Image, random: np.random.Generator) -> Image.Image:
    if random.random() < 0.15:  # As 16-bit scenes are, each band on its own.
        image = ImageOps.autocontrast(image, cutoff=random.uniform(0, 2))
    if random.random() < 0.75:
        image = ImageEnhance.Color(image).enhance(random.uniform(0.55, 1.45))
        levels = np.linspace(0, 1, 256) ** np.exp(random.normal(0, 0.22))
        curves = levels * np.exp(random.normal(0, 0.14) + random.normal(0, 0.05, (3, 1)))
        if random.random() < 0.25:
            air = random.uniform(0.55, 0.9) + random.normal([[-0.02], [0.0], [0.04]], 0.03)
            curves += random.uniform(0.1, 0.45) * (air - curves)
        image = image.point((curves.clip(0, 1) * 255).round().astype(int).ravel().tolist())
    return image.convert("L").convert("RGB") if random.random() < 0.12 else image


def _resampled(image: Image.Image, random: np.random.Generator) -> Image.Image:
    if random.random() < 0.3:
        side = round(SIZE * random.uniform(0.4, 0.85))
        image = image.resize((side, side), Image.Resampling.BOX)
    elif random.random() < 0.3:
        image = ImageEnhance.Sharpness(image).enhance(random.uniform(1.5, 3.5))
    if random.random() < 0.3:
        image = recompressed(image, random.choice(CODECS), random.integers(40, 91))
    return image


def _add_lettering(image: Image.Image, random: np.random.Generator) -> None:
    font = ImageFont.load_default(int(random.integers(8, image.height // 6)))
    place = random.uniform(0, image.width / 2), random.uniform(0, image.height * 0.9)
    text = "".join(random.choice(LETTERS, random.integers(5, 20)))
    ImageDraw.Draw(image).text(place, text, str(random.choice(["white", "black", "yellow"])), font)


def _past_an_edge(random: np.random.Generator) -> np.typing.NDArray[np.bool_]:
    """Where there is ground in a tile that the edge of its scene cuts."""
    angle = (
        random.uniform(0, 2 * np.pi) if random.random() < 0.5 else random.integers(4) * np.pi / 2
    )
    rows, columns = np.mgrid[:SIZE, :SIZE]
    distances = rows * np.sin(angle) + columns * np.cos(angle)
    return np.asarray(distances > np.quantile(distances, random.uniform(0.05, 0.3)))
