"""An image as the model takes it: 8-bit RGB, with a name."""

import os
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels: TypeAlias = NDArray[np.uint8]
"""[height, width, 3]: red, green and blue."""
Mask: TypeAlias = NDArray[np.bool_]
"""[height, width]"""

# Squeezed any further, round tanks and square blocks stop looking like themselves.
MAX_SQUEEZE = 2


@dataclass(frozen=True, eq=False)
class Picture:
    name: str
    pixels: Pixels = field(repr=False)
    reason: str | None = None
    """Why no caption can fit: "a class map", "blank" or "too coarse at 300 m a pixel"."""

    @property
    def describable(self) -> bool:
        return self.reason is None

    def to_bytes(self) -> bytes:
        """All that the model will see, for a hash."""
        return self.pixels.tobytes()


ImageSource: TypeAlias = str | os.PathLike[str] | Image.Image | NDArray[Any] | Picture


def fit_square(pixels: Pixels, size: int) -> Pixels:
    """Resize to [size, size, 3] without cropping. Long thin shapes lie on their mean colour."""
    height, width = pixels.shape[:2]
    if height == width == size:
        return pixels
    rows = min(size, max(1, round(size * MAX_SQUEEZE * height / width)))
    columns = min(size, max(1, round(size * MAX_SQUEEZE * width / height)))
    resized = np.array(Image.fromarray(pixels).resize((columns, rows), Image.Resampling.BICUBIC))
    if rows == columns:
        return resized
    square = np.full((size, size, 3), resized.mean(axis=(0, 1)).round(), np.uint8)
    top, left = (size - rows) // 2, (size - columns) // 2
    square[top : top + rows, left : left + columns] = resized
    return square


def fill_gaps(pixels: Pixels, valid: Mask) -> Pixels:
    """Paint what is not ground in the ground's mean colour: black would read as water."""
    if valid.all() or not valid.any():
        return pixels
    return np.where(valid[..., None], pixels, pixels[valid].mean(axis=0).round().astype(np.uint8))
