"""A part of a scene as a picture in any other shape, by GDAL's warper."""

import math

import numpy as np
import shapely
from PIL import Image
from rasterio import CRS, Affine
from rasterio.control import GroundControlPoint
from rasterio.warp import Resampling, reproject

from crsr.imagery.samples import Window
from crsr.imagery.scene import Scene
from crsr.web.plane import WEB_MERCATOR, Floats
from crsr.web.sources import PlacedScene

_MARGIN = 2  # pixels read beyond the picture's edge, which those at its edge are blended from
_UNIT_SQUARE = np.array([(0, 0), (0, 1), (1, 1), (1, 0)], float)
# Control points hold the whole projection, so both sides of the warp are given the same CRS.
_SAME_CRS = dict.fromkeys(("src_crs", "dst_crs"), CRS.from_user_input(WEB_MERCATOR))


def warp(scene: Scene, origins: Floats, targets: Floats, size: tuple[int, int]) -> Image.Image:
    """An RGBA picture of (width, height), whose pixel `targets[i]` is the scene's `origins[i]`.

    Control points, unlike a pair of CRSs, also suit a tilted camera and an image with no CRS, and
    place the imagery by the very transformation that places its tiles.
    """
    areas = [shapely.multipoints(points).convex_hull.area for points in (origins, targets)]
    step = math.sqrt(areas[0] / areas[1]) or 1
    low, high = origins.min(axis=0) - _MARGIN * step, origins.max(axis=0) + _MARGIN * step
    columns, rows = np.rint((high - low) / step).clip(1, 3 * max(size)).astype(int).tolist()
    rgb, valid = scene.read(Window(*low.tolist(), *(high - low).tolist()), (rows, columns))
    read_at = (origins - low) / (high - low) * (columns, rows)
    warped = np.zeros((4, size[1], size[0]), np.uint8)
    reproject(
        np.stack([*rgb.transpose(2, 0, 1), valid * np.uint8(255)]),
        warped,
        gcps=[
            GroundControlPoint(row, column, x, size[1] - y, id="point")
            for (column, row), (x, y) in zip(read_at.tolist(), targets.tolist(), strict=True)
        ],
        dst_transform=Affine(1, 0, 0, 0, -1, size[1]),
        resampling=Resampling.bilinear,
        src_alpha=4,
        dst_alpha=4,
        SRC_METHOD="GCP_TPS",
        **_SAME_CRS,
    )
    return Image.fromarray(warped.transpose(1, 2, 0))


def tile_picture(placed: PlacedScene, shape: shapely.Geometry, longest: int) -> Image.Image:
    """A tile, as upright as it lies in its scene, and no larger than `longest` or than it is there.

    `shape` is in the layer's coordinates. A point stands for the whole photograph.
    """
    corners = placed.to_pixels(shapely.get_coordinates(shape))
    if len(corners) == 1:
        corners = _UNIT_SQUARE * (placed.scene.width, placed.scene.height)
    elif len(corners) != 5:  # It was cut at the antimeridian, or edited.
        corners = corners.min(axis=0) + _UNIT_SQUARE * np.ptp(corners, axis=0)
    corners = corners[3::-1] if shapely.linearrings(corners).is_ccw else corners[:4]
    corners = np.roll(corners, -corners.sum(axis=1).argmin(), axis=0)
    sides = np.hypot(*(corners[[3, 1]] - corners[0]).T).clip(1)
    width, height = np.ceil(sides * min(1, longest / sides.max()) - 0.01).astype(int).tolist()
    return warp(placed.scene, corners, _UNIT_SQUARE * (width, height), (width or 1, height or 1))
