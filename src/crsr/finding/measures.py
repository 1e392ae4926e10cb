"""True areas, whatever the coordinate system."""

import math
from functools import lru_cache
from typing import TypeAlias

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS, Transformer

from crsr.maps.geometry import Shapes

Floats: TypeAlias = NDArray[np.float64]

_SQUARE_METRES = 10_000  # in a hectare
_STEP_M = 1.0


def hectares_per_unit(points: Floats, crs: CRS | None) -> Floats:
    """The hectares on the ellipsoid in one square unit of `crs`, at each of [n, 2] points.

    An area times this, taken at its centroid, is right to first order in the projection's
    distortion. It is NaN with no CRS.
    """
    if crs is None:
        return np.full(len(points), np.nan)
    unit = crs.axis_info[0].unit_conversion_factor  # to metres, or to radians
    ellipsoid = crs.get_geod()
    if ellipsoid is None or crs.geodetic_crs is None:  # a site's own grid
        return np.full(len(points), unit**2 / _SQUARE_METRES)
    step = _STEP_M / (unit * ellipsoid.a if crs.is_geographic else unit)
    probes = points + step * np.array([(0, 0), (1, 0), (0, 1)])[:, None]
    radians = crs.geodetic_crs.axis_info[0].unit_conversion_factor
    longitude, latitude = radians * np.array(_to_angles(crs).transform(*probes.transpose(2, 0, 1)))
    # Through Earth-centred coordinates, which have no seam at a pole or the antimeridian.
    with np.errstate(invalid="ignore"):  # A point off the globe is infinite.
        normal = ellipsoid.a / np.sqrt(1 - ellipsoid.es * np.sin(latitude) ** 2)
        ring, height = normal * np.cos(latitude), normal * (1 - ellipsoid.es) * np.sin(latitude)
        here, right, up = np.stack([ring * np.cos(longitude), ring * np.sin(longitude), height], -1)
    areas: Floats = np.linalg.norm(np.cross(right - here, up - here), axis=1)
    return areas / step**2 / _SQUARE_METRES


def hectares(shapes: Shapes, crs: CRS | None) -> Floats:
    """The true area of each shape. It is NaN with no CRS, and for a point."""
    parts, owners = shapely.get_parts(shapes, return_index=True)
    keep = shapely.area(parts) > 0
    parts, owners = parts[keep], owners[keep]
    centres = shapely.get_coordinates(shapely.centroid(parts))
    areas = np.bincount(owners, shapely.area(parts) * hectares_per_unit(centres, crs), len(shapes))
    return np.where(areas > 0, areas, np.nan)


def format_hectares(area: float) -> str:
    """To about three figures, as `1,240 ha`, `12.4 ha` or `0.12 ha`."""
    digits = 0 if area >= 100 else 1 if area >= 10 else 2
    if 0 < area < 0.1:
        digits = 1 - math.floor(math.log10(area))
    return f"{area:,.{digits}f} ha"


@lru_cache(maxsize=16)
def _to_angles(crs: CRS) -> Transformer:
    return Transformer.from_crs(crs, crs.geodetic_crs, always_xy=True)
