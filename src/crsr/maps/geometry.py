"""Moving polygons between coordinate systems, also across the antimeridian and over a pole."""

from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

Shapes: TypeAlias = NDArray[np.object_]

LON_LAT = CRS.from_epsg(4326)


def is_on_earth(crs: CRS | None) -> bool:
    """False for no CRS, a building site's own grid and other planets."""
    return crs is not None and _reaches_lon_lat(crs.srs)


@lru_cache(maxsize=256)
def _reaches_lon_lat(crs: str) -> bool:
    try:
        _transformer(crs, LON_LAT.srs)
    except ProjError:
        return False
    return True


def same_crs(one: CRS | None, other: CRS | None) -> bool:
    if one is None or other is None or one is other:
        return one is other
    return one.equals(other, ignore_axis_order=True)


def reproject(shapes: Shapes, source: CRS, target: CRS) -> Shapes:
    """`shapes` in `target`. Longitudes stay within 180 degrees, by cutting where need be."""
    moved = _transform(shapes, source, target)
    if target.is_geographic:
        west, _, east, _ = shapely.bounds(moved).T
        wraps = (west < -180) | (east > 180) | (east - west > 180)
        for row in np.flatnonzero(wraps & (shapely.area(shapes) > 0)):
            # Along short edges, a jump in longitude can only be the antimeridian.
            dense = shapely.segmentize(shapes[row], shapes[row].length / 32)
            polygons = shapely.get_parts(_transform(dense, source, target))
            moved[row] = shapely.union_all([_cut_at_antimeridian(part) for part in polygons])
    return moved


def _transform(shapes: Any, source: CRS, target: CRS) -> Shapes:
    transformer = _transformer(source.srs, target.srs)
    moved: Shapes = shapely.transform(
        shapes, lambda points: np.column_stack(transformer.transform(*points.T))
    )
    return moved


@lru_cache(maxsize=256)
def _transformer(source: str, target: str) -> Transformer:
    return Transformer.from_crs(source, target, always_xy=True)


def _cut_at_antimeridian(polygon: shapely.Polygon) -> shapely.Geometry:
    ring = shapely.get_coordinates(polygon.exterior)
    ring = ring[np.isfinite(ring).all(axis=1)]  # A corner may lie off the globe.
    if len(ring) < 4:
        return shapely.Polygon()
    ring[:, 0] = np.unwrap(ring[:, 0], period=360)
    if abs(ring[-1, 0] - ring[0, 0]) > 180:  # The ring goes round a pole.
        pole = np.copysign(90, ring[0, 1])
        ring = np.vstack([ring, [ring[-1, 0], pole], [ring[0, 0], pole]])
    turns = np.array([[-360, 0], [0, 0], [360, 0]])
    copies = shapely.make_valid(shapely.polygons(ring + turns[:, None]))
    pieces = shapely.get_parts(shapely.intersection(copies, shapely.box(-180, -90, 180, 90)))
    return shapely.union_all(pieces[shapely.area(pieces) > 0])
