"""Where pixels lie on the ground, and how large they are there."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self, TypeAlias

import numpy as np
import pyproj
import rasterio
from numpy.typing import ArrayLike, NDArray

Points: TypeAlias = NDArray[np.float64]
"""[..., 2]: x and y, or column and row."""

LON_LAT = "EPSG:4326"
_SOUTHMOST_UTM, _NORTHMOST_UTM = -80, 84


@dataclass(frozen=True)
class Placement:
    """From (column, row) to coordinates in `crs`."""

    transform: Any
    """An `Affine`. One that is degenerate puts the whole image at a point."""
    crs: str | None = None
    """As WKT."""
    perspective: tuple[float, float] = (0.0, 0.0)
    """For a tilted camera: coordinates are divided by 1 + p[0] * column + p[1] * row."""

    @classmethod
    def of_matrix(cls, matrix: NDArray[np.float64], crs: str) -> Self:
        """From a homography."""
        terms = (matrix / matrix[2, 2]).ravel().tolist()
        return cls(rasterio.Affine(*terms[:6]), crs, (terms[6], terms[7]))

    @property
    def is_point(self) -> bool:
        return bool(self.transform.is_degenerate)

    def to_world(self, pixels: ArrayLike, crs: str | None = None) -> Points:
        """In `crs`, or by default in its own."""
        return moved(_project(self._matrix, pixels), self.crs, crs)

    def to_pixels(self, points: ArrayLike, crs: str | None = None, *, near: ArrayLike) -> Points:
        """The reverse. `near` is a pixel: it settles which turn of the globe a longitude means."""
        own = np.array(moved(points, crs, self.crs))
        if self.crs and _system(self.crs).is_geographic:
            own[..., 0] -= 360 * np.nan_to_num((own[..., 0] - self.to_world(near)[0]) / 360).round()
        if self.is_point:
            return np.broadcast_to(np.asarray(near, np.float64), own.shape)
        return _project(np.linalg.inv(self._matrix), own)

    def pixel_size_m(self, column: float, row: float) -> tuple[float, float] | None:
        """Metres across and down the pixel there, or None if the CRS cannot tell."""
        if self.crs is None:
            return None
        here, right, below = self.to_world([(column, row), (column + 1, row), (column, row + 1)])
        try:
            metres = _ruler(self.crs)
            across, down = metres(here, right), metres(here, below)
        except pyproj.exceptions.ProjError:
            return None
        return (across, down) if 0 < across * down < math.inf else None

    @property
    def _matrix(self) -> NDArray[np.float64]:
        terms = [*tuple(self.transform)[:6], *self.perspective, 1]
        return np.array(terms, np.float64).reshape(3, 3)


def moved(points: ArrayLike, source: str | None, target: str | None) -> Points:
    """Points in another CRS, infinite where it does not reach. With no CRS they stay put."""
    array = np.asarray(points, np.float64)
    if source is None or target is None or source == target:
        return array
    x, y = array.reshape(-1, 2).T.tolist()
    return np.column_stack(_transformer(source, target).transform(x, y)).reshape(array.shape)


def utm_at(longitude: float, latitude: float) -> str:
    """The WKT of the UTM zone that holds a place, or near a pole of the polar projection."""
    is_polar = not _SOUTHMOST_UTM <= latitude <= _NORTHMOST_UTM
    zone = 61 if is_polar else int((longitude + 180) % 360 // 6) + 1
    return str(rasterio.CRS.from_epsg((32600 if latitude >= 0 else 32700) + zone).to_wkt())


def _project(matrix: NDArray[Any], points: ArrayLike) -> Points:
    # Term by term: a matrix product may round differently with the number of points.
    x, y = np.moveaxis(np.asarray(points, np.float64), -1, 0)
    with np.errstate(invalid="ignore"):
        across, down, scale = (a * x + b * y + c for a, b, c in matrix)
        return np.stack([across / scale, down / scale], axis=-1)


@lru_cache(maxsize=64)
def _system(crs: str) -> pyproj.CRS:
    return pyproj.CRS(crs)


@lru_cache(maxsize=64)
def _transformer(source: str, target: str) -> pyproj.Transformer:
    return pyproj.Transformer.from_crs(source, target, always_xy=True)


@lru_cache(maxsize=64)
def _ruler(crs: str) -> Callable[[Points, Points], float]:
    """Measures on the ellipsoid, so degrees, feet and Web Mercator need no cases of their own."""
    system = _system(crs)
    geodetic, ellipsoid = system.geodetic_crs, system.get_geod()
    if geodetic is None or ellipsoid is None:  # a site's own grid
        unit = system.axis_info[0].unit_conversion_factor
        return lambda start, end: unit * math.dist(start, end)
    to_angles = pyproj.Transformer.from_crs(system, geodetic, always_xy=True)
    degrees = math.degrees(geodetic.axis_info[0].unit_conversion_factor)  # some count in grads

    def metres(start: Points, end: Points) -> float:
        ends = (start.tolist(), end.tolist())
        angles = [degrees * angle for point in ends for angle in to_angles.transform(*point)]
        return float(ellipsoid.line_length(angles[0::2], angles[1::2]))

    return metres
