"""The area of interest: the part of the world that is worth mapping."""

import logging
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS

from crsr.errors import InputError, UsageError
from crsr.maps.formats.outlines import read_outlines
from crsr.maps.geometry import LON_LAT, Shapes, is_on_earth, reproject, same_crs

log = logging.getLogger(__name__)

AreaSource: TypeAlias = str | os.PathLike[str] | Sequence[float]
"""A vector file, or west, south, east and north."""


@dataclass(frozen=True)
class Area:
    name: str
    shapes: shapely.STRtree
    crs: CRS | None

    @classmethod
    def read(cls, source: AreaSource, scenes_crs: CRS | None) -> Self:
        """A box is in degrees if it can be, and otherwise in `scenes_crs` or pixels."""
        if isinstance(source, str) and "," in source and not os.access(source, os.F_OK):
            return cls._from_box(source.strip("[]() ").split(","), scenes_crs)
        if not isinstance(source, str | os.PathLike):
            return cls._from_box(source, scenes_crs)
        shapes, crs = read_outlines(Path(source))
        points = shapely.get_coordinates(shapes)
        if not len(points) or not np.isfinite(points).all():
            raise InputError(source, "holds no shape, or coordinates that are not numbers")
        if shapeless := shapely.is_missing(shapes).sum():
            log.warning("%s: %d of its features have no shape", source, shapeless)
        if crs is None and is_on_earth(scenes_crs):
            raise InputError(source, "has no CRS, so its place on the imagery is unknown")
        if not (same_crs(crs, scenes_crs) or (is_on_earth(crs) and is_on_earth(scenes_crs))):
            raise InputError(source, "has a CRS that the imagery cannot be placed in")
        return cls(Path(source).name, shapely.STRtree(shapely.make_valid(shapes)), crs)

    @classmethod
    def _from_box(cls, numbers: Sequence[float | str], scenes_crs: CRS | None) -> Self:
        name = ",".join(map(str, numbers))
        wrong = UsageError(f"--aoi takes a file, or WEST,SOUTH,EAST,NORTH; got {name!r}")
        try:
            west, south, east, north = map(float, numbers)
        except ValueError:
            raise wrong from None
        in_degrees = max(abs(west), abs(east), 2 * abs(south), 2 * abs(north)) <= 180
        in_degrees = in_degrees and is_on_earth(scenes_crs)
        if not 0 < north - south < math.inf:
            raise wrong
        if in_degrees and west > east:  # Across the antimeridian, as RFC 7946 writes it.
            boxes = [shapely.box(west, south, 180, north), shapely.box(-180, south, east, north)]
        elif 0 < east - west < math.inf:
            boxes = [shapely.box(west, south, east, north)]
        else:
            raise wrong
        return cls(name, shapely.STRtree(boxes), LON_LAT if in_degrees else scenes_crs)

    def meets(self, tiles: Shapes, crs: CRS | None) -> NDArray[np.bool_]:
        """Which tiles share ground with the area."""
        if crs and self.crs and is_on_earth(crs):
            # Tiles are small, so they survive reprojection; a country or the whole world may not.
            tiles = reproject(tiles, crs, self.crs)
            tiles[~np.isfinite(shapely.bounds(tiles)).all(axis=1)] = None  # Beyond that CRS.
        # Shrunk by a hair, so that a tile which only borders the area stays out.
        tiles = shapely.buffer(tiles, -1e-7 * shapely.length(tiles), join_style="mitre")
        shapely.prepare(self.shapes.geometries)
        tile, shape = self.shapes.query(tiles)
        return np.isin(
            np.arange(len(tiles)),
            tile[shapely.intersects(self.shapes.geometries[shape], tiles[tile])],
        )
