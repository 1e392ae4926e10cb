"""Any layer laid out in one square, which web maps cut into tiles by zoom, x and y."""

import math
from typing import TypeAlias

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS

from crsr.errors import InputError
from crsr.imagery.placement import LON_LAT, moved
from crsr.maps.geometry import Shapes, is_on_earth
from crsr.maps.layer import Layer
from crsr.web.sources import Sources

SIDE = 256
"""The square's side, which is its size in screen pixels at zoom 0. Y runs down."""

Box: TypeAlias = tuple[float, float, float, float]
"""Left, top, right and bottom."""
Rows: TypeAlias = NDArray[np.intp]
Floats: TypeAlias = NDArray[np.float64]

WEB_MERCATOR = "EPSG:3857"
_EQUATOR = 2 * math.pi * 6_378_137  # in Web Mercator's metres
_POLAR_LATITUDE = 85
_NORTH_POLAR, _SOUTH_POLAR = "EPSG:3995", "EPSG:3031"
_DEEPEST_ZOOM = 24  # Browsers lose precision beyond this.
_STREET_ZOOM = 18
_SAMPLED_TILES = 20_000
_GUTTER = 0.04


class Plane:
    """For a layer on Earth, the square is the world in Web Mercator, as on any web map.

    A layer across the antimeridian runs on past its right edge. Where Web Mercator does not reach,
    near a pole or with no place on Earth, the square fits the layer. Images in pixel coordinates
    all start at (0, 0), so they are set side by side.
    """

    def __init__(self, layer: Layer, sources: Sources) -> None:
        self._layer, self._scene_of = layer, sources.of_tile
        if not np.isfinite(layer.bounds).any():
            raise InputError(layer.path, "has no tile to show")
        self._layer_crs = layer.crs.to_wkt() if layer.crs else None
        firsts = np.unique(self._scene_of, return_index=True)[1]
        some = np.r_[firsts, 0 : len(layer) : len(layer) // _SAMPLED_TILES + 1]
        self._crs, self._west = _projection(layer.crs, layer.bounds[some])
        self.is_web_mercator = self._crs == WEB_MERCATOR
        in_pixels = layer.crs is None and not _has_world_files(sources)
        self._scale = np.array([1.0, 1.0 if in_pixels else -1.0])
        self._shifts = np.zeros((len(sources.names), 2))

        blocks = np.array_split(np.arange(len(layer)), len(layer) // 65_536 + 1)
        boxes = np.concatenate([shapely.bounds(self.outlines(rows)) for rows in blocks])
        boxes[~np.isfinite(boxes).all(axis=1)] = np.nan
        scene_boxes = enclose(boxes, self._scene_of, len(sources.names))
        if in_pixels:
            self._shifts = _side_by_side(scene_boxes)
        if self.is_web_mercator:
            corner, side = np.full(2, -_EQUATOR / 2), _EQUATOR
        else:
            extent = np.array(around(scene_boxes + np.tile(self._shifts, 2)))
            corner, side = extent[:2], max(extent[2:] - extent[:2]) or 1
        fit = SIDE / side
        self._scale, self._shifts = self._scale * fit, (self._shifts - corner) * fit

        self.boxes: Floats = boxes * fit + np.tile(self._shifts, 2)[self._scene_of]
        """A `Box` for each tile; NaN where an editor has removed the polygon."""
        self.scene_boxes: Floats = scene_boxes * fit + np.tile(self._shifts, 2)
        self.bounds = around(self.scene_boxes)
        sides = sides_of(self.boxes)
        small_tile = np.percentile(sides[sides > 0], 1) if (sides > 0).any() else 0
        closest = math.ceil(math.log2(4 * SIDE / small_tile)) if small_tile else _STREET_ZOOM
        self.max_zoom = min(closest, _DEEPEST_ZOOM)

    def outlines(self, rows: Rows) -> Shapes:
        """The tiles' polygons, in the plane."""
        return self.place(self._layer.polygons(rows), self._scene_of[rows])

    def place(self, shapes: Shapes, scenes: NDArray[np.integer]) -> Shapes:
        """Shapes in the layer's coordinates, each of which lies on one of `scenes`."""
        points, owner = shapely.get_coordinates(shapes, return_index=True)
        points = moved(points, self._layer_crs, self._crs)
        if self._crs == WEB_MERCATOR:
            points[points[:, 0] < self._west, 0] += _EQUATOR
            points[:, 1] = points[:, 1].clip(-_EQUATOR / 2, _EQUATOR / 2)
        placed: Shapes = shapely.set_coordinates(
            shapes.copy(), points * self._scale + self._shifts[scenes[owner]]
        )
        return placed

    def to_layer(self, points: Floats, scene: int) -> Floats:
        """Points of the plane that lie on a scene, in the layer's coordinates."""
        return moved((points - self._shifts[scene]) / self._scale, self._crs, self._layer_crs)

    def tiles_at(self, x: float, y: float) -> Rows:
        """The rows of the tiles at a point, the one best centred on it first."""
        rows = overlapping(self.boxes, (x, y, x, y))
        rows = rows[shapely.intersects_xy(self.outlines(rows), x, y)]
        rows = rows[np.argsort(np.hypot(*(centres_of(self.boxes[rows]) - (x, y)).T))]
        return np.asarray(rows, np.intp)


def overlapping(boxes: Floats, box: Box) -> Rows:
    left, top, right, bottom = boxes.T
    return np.flatnonzero(
        (left <= box[2]) & (right >= box[0]) & (top <= box[3]) & (bottom >= box[1])
    )


def sides_of(boxes: Floats) -> Floats:
    """The longer side of each box."""
    sides: Floats = np.maximum(boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1])
    return sides


def centres_of(boxes: Floats) -> Floats:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def around(boxes: Floats) -> Box:
    """The box round them all."""
    left, top, right, bottom = enclose(boxes, np.zeros(len(boxes), np.intp), 1)[0].tolist()
    return left, top, right, bottom


def enclose(boxes: Floats, groups: NDArray[np.integer], count: int) -> Floats:
    """The box round each group of boxes."""
    enclosing = np.full((4, count), np.nan)
    for edge, outermost in enumerate((np.fmin, np.fmin, np.fmax, np.fmax)):
        outermost.at(enclosing[edge], groups, boxes[:, edge])
    return enclosing.T


def rings_of(shapes: Shapes) -> list[Floats]:
    """The outer ring of every part."""
    rings = shapely.get_exterior_ring(shapely.get_parts(shapes))
    points, owner = shapely.get_coordinates(rings, return_index=True)
    pieces = np.split(points, np.flatnonzero(np.diff(owner)) + 1)
    return [ring for ring in pieces if len(ring) and np.isfinite(ring).all()]


def _has_world_files(sources: Sources) -> bool:
    """A layer with no CRS may yet have coordinates, in which y runs up. Only a scene can say."""
    opened = (sources.open(number) for number in range(min(len(sources.names), 8)))
    return next((placed.scene.is_georeferenced for placed in opened if placed), False)


def _projection(crs: CRS | None, bounds: Floats) -> tuple[str | None, float]:
    """The CRS to draw a layer in, and the x below which a point is moved one turn to the east."""
    if crs is None or not is_on_earth(crs):
        return None, -math.inf
    corners = moved(bounds.reshape(-1, 2), crs.to_wkt(), LON_LAT)
    longitudes, latitudes = corners[np.isfinite(corners).all(axis=1)].T
    if not len(latitudes):
        return None, -math.inf
    if np.abs(latitudes).max() > _POLAR_LATITUDE and np.ptp(latitudes) < 90:
        return _NORTH_POLAR if latitudes.mean() > 0 else _SOUTH_POLAR, -math.inf
    # The map is cut in the widest stretch with no tile, so that no tile is cut.
    degrees = np.unique(np.floor((longitudes + 180) % 360 - 180))
    gaps = np.diff(degrees, prepend=degrees[-1] - 360)
    if gaps[0] > 1 and gaps.max() < 180:  # Scenes all over the world keep the usual map.
        return WEB_MERCATOR, -math.inf
    widest = int(gaps.argmax())
    return WEB_MERCATOR, (degrees[widest] - (gaps[widest] - 1) / 2) / 360 * _EQUATOR


def _side_by_side(boxes: Floats) -> Floats:
    """Shifts that set boxes in rows, like a contact sheet."""
    boxes = np.nan_to_num(boxes)
    sizes = boxes[:, 2:] - boxes[:, :2]
    sizes += _GUTTER * np.median(sizes)
    sheet_width = 1.2 * math.sqrt(sizes.prod(axis=1).sum())
    corners, x, y, row_height = [], 0.0, 0.0, 0.0
    for width, height in sizes.tolist():
        if x and x + width / 2 > sheet_width:
            x, y, row_height = 0, y + row_height, 0
        corners.append((x, y))
        x, row_height = x + width, max(row_height, height)
    shifts: Floats = np.array(corners) - boxes[:, :2]
    return shifts
