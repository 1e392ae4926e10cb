"""Images from PyTorch, torchgeo, pandas and Hugging Face, told by what they can do.

None of those libraries is imported.
"""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from crsr.imagery.picture import Picture


def is_array(value: object) -> bool:
    """Whether it is a NumPy array, a tensor or the like."""
    return hasattr(value, "__array__") and hasattr(value, "ndim") and not hasattr(value, "iloc")


def as_array(value: Any) -> NDArray[Any]:
    """A tensor's values, from any device and in any precision."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        if value.is_floating_point():  # NumPy has no bfloat16
            value = value.float()
    array: NDArray[Any] = np.asanyarray(value)
    return array


def unwrapped(image: Any) -> Any:
    """The array of a tensor, the `image` of a sample, and anything else as it is."""
    if isinstance(image, Mapping) and "image" in image:
        image = image["image"]
    if isinstance(image, Mapping) and image.keys() == {"bytes", "path"}:  # Hugging Face's Image
        return image["bytes"] or image["path"]
    return as_array(image) if is_array(image) else image


def each_image(images: Any) -> Iterable[Any]:
    """One image, a batch, a DataFrame's `image` column or any iterable, as an iterable."""
    if "image" in getattr(images, "columns", ()):
        return (image for image in images["image"])
    images = unwrapped(images)
    if isinstance(images, np.ndarray):
        return list(images) if images.ndim == 4 or images.dtype.kind in "OU" else [images]
    is_one = isinstance(images, str | bytes | os.PathLike | Image.Image | Picture | Mapping)
    return [images] if is_one else images
