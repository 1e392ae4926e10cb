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
from crsr.maps.formats.features import shapes_of
from crsr.maps.formats.reading import read_every_layer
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
        layers = [(shapes_of(table), crs) for table, crs in read_every_layer(Path(source), [])]
        if shapeless := sum(shapely.is_missing(shapes).sum() for shapes, _ in layers):
            log.warning("%s: %d of its features have no shape", source, shapeless)
        layers = [(shapes, crs) for shapes, crs in layers if shapely.count_coordinates(shapes)]
        if not layers or not all(np.isfinite(shapely.get_coordinates(s)).all() for s, _ in layers):
            raise InputError(source, "holds no shape, or coordinates that are not numbers")
        for _, crs in layers:
            if crs is None and is_on_earth(scenes_crs):
                raise InputError(source, "has no CRS, so its place on the imagery is unknown")
            if not (same_crs(crs, scenes_crs) or (is_on_earth(crs) and is_on_earth(scenes_crs))):
                raise InputError(source, "has a CRS that the imagery cannot be placed in")
        if not all(same_crs(own, crs) for _, own in layers):
            layers, crs = [(_in_degrees(*layer), LON_LAT) for layer in layers], LON_LAT
        shapes = shapely.make_valid(np.concatenate([shapes for shapes, _ in layers]))
        return cls(Path(source).name, shapely.STRtree(shapely.get_parts(shapes)), crs)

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

    def in_degrees(self) -> Shapes:
        return _in_degrees(self.shapes.geometries, self.crs)

    def meets(self, tiles: Shapes, crs: CRS | None) -> NDArray[np.bool_]:
        """Which tiles share ground with the area."""
        if crs and self.crs and is_on_earth(crs):
            # Tiles are small, so they survive reprojection; a country or the whole world may not.
            tiles = reproject(tiles, crs, self.crs)
            tiles[~np.isfinite(shapely.bounds(tiles)).all(axis=1)] = None  # Beyond that CRS.
        shapes = self.shapes.geometries
        shapely.prepare(shapes)
        # Shrunk by a hair, a tile that only borders a polygon stays out. Grown by one, a tile
        # catches a point or a line on its edge.
        hair = 1e-7 * shapely.length(tiles)
        met = np.zeros(len(tiles), bool)
        has_area = shapely.area(shapes) > 0
        for margin, wanted in ((-hair, has_area), (hair, ~has_area)):
            if wanted.any():
                fitted = shapely.buffer(tiles, margin, join_style="mitre")
                tile, shape = self.shapes.query(fitted)
                met[tile[wanted[shape] & shapely.intersects(shapes[shape], fitted[tile])]] = True
        return met


def _in_degrees(shapes: Shapes, crs: CRS | None) -> Shapes:
    if crs is None or same_crs(crs, LON_LAT):
        return shapes
    # A straight edge bends in another system, so it needs points along the way.
    step = np.nan_to_num(shapely.length(shapes) / 256)
    return reproject(shapely.segmentize(shapes, np.where(step > 0, step, 1)), crs, LON_LAT)
