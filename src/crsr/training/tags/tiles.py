"""Labelled tiles: windows of public images, and what is known to be in each."""

from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import Image

from crsr.files import checksum, digest_of
from crsr.imagery.picture import Pixels
from crsr.text.tile_labels import Labels
from crsr.training.encoder.conditions import under_other_conditions
from crsr.training.encoder.trunk_cache import View

_checksum = cache(checksum)


@dataclass(frozen=True)
class Tile:
    source: str
    path: Path
    window: tuple[int, int, int] | None
    """Left, top and side in pixels; None for the whole image."""
    labels: Labels = field(default=Labels(frozenset(), known=frozenset()))
    covers: str = ""
    """Tenths of each cover, as the guide writes them."""
    caption: str = ""

    def pixels(self) -> Pixels:
        with Image.open(self.path) as image:
            left, top, side = self.window or (0, 0, 0)
            part = image.crop((left, top, left + side, top + side)) if side else image
            return np.asarray(part.convert("RGB"))

    def view(self, number: int = 0) -> View:
        """View 0 is the tile itself. The others depend only on its content and their number."""
        digest = digest_of(_checksum(self.path), self.window, number)
        return View(partial(self._varied, int(digest[:16], 16)) if number else self.pixels, digest)

    def _varied(self, seed: int) -> Pixels:
        return under_other_conditions(self.pixels(), seed)
