"""Two dates' pictures of a tile, made alike in all but the ground that they show."""

from dataclasses import dataclass, field, replace

import numpy as np
from PIL import Image

from crsr.change.exposure import Exposure, as_grey, common_ground, is_grey
from crsr.imagery.picture import Mask, Picture, Pixels, fill_gaps
from crsr.imagery.tiling import MIN_VALID_FRACTION, Tile

_NOTICEABLY_FINER = 1.3


@dataclass(frozen=True, eq=False, kw_only=True)
class TwoDates(Picture):
    """The later picture, which carries the earlier one."""

    before: Picture
    ground: Mask = field(repr=False)
    """Where both dates have imagery."""
    resolution_m: float
    """Of the coarser date, or 0 if it is unknown."""
    area_ha: float | None
    """The ground that the tile stands for in a total."""

    def to_bytes(self) -> bytes:
        return super().to_bytes() + self.before.to_bytes()


def made_alike(
    before: Tile, after: Tile, exposure: Exposure, side_m: float | None, area_ha: float | None
) -> Tile:
    """The later tile, whose picture is `TwoDates`; or None, if the two share too little ground.

    Both pictures get the gaps of either, and the sharpness and colour of the poorer.
    """
    if before.picture is None or after.picture is None:
        return replace(after, picture=None)
    pair = [before.picture.pixels, after.picture.pixels]
    ground = common_ground(before, after, len(pair[0]))
    if ground.mean() < MIN_VALID_FRACTION:
        return replace(after, picture=None)
    if any(map(is_grey, pair)):
        pair = list(map(as_grey, pair))
    pair[0] = exposure.applied(pair[0])
    resolutions = [before.resolution_m or 0, after.resolution_m or 0]
    if side_m and 0 < min(resolutions) < max(resolutions) / _NOTICEABLY_FINER:
        finer = int(np.argmin(resolutions))
        pair[finer] = _softened(pair[finer], side_m / max(resolutions))
    old, new = (fill_gaps(pixels, ground) for pixels in pair)
    picture = TwoDates(
        after.picture.name,
        new,
        after.picture.reason,
        before=replace(before.picture, pixels=old),
        ground=ground,
        resolution_m=max(resolutions),
        area_ha=area_ha,
    )
    return replace(
        after,
        picture=picture,
        valid_fraction=float(ground.mean()),
        resolution_m=max(resolutions) or None,
    )


def _softened(pixels: Pixels, across: float) -> Pixels:
    """As if taken with that many pixels across."""
    if across >= len(pixels):
        return pixels
    small = Image.fromarray(pixels).resize((max(1, round(across)),) * 2, Image.Resampling.BOX)
    return np.asarray(small.resize(pixels.shape[1::-1], Image.Resampling.BILINEAR))
