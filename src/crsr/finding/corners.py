"""Where the corners of each tile's picture lie, whatever has since been done to its polygon."""

import numpy as np
import shapely

from crsr.finding.measures import Floats
from crsr.maps.geometry import Shapes
from crsr.maps.layer import Layer

_BLOCK = 65_536  # polygons in memory at once
_UPRIGHT = np.tan(np.radians(3))  # UTM's north is this near to true north over most of a zone


def picture_corners(layer: Layer) -> Floats:
    """[tiles, 4, 2]: top left, bottom left, bottom right and top right, in the layer's CRS.

    They are NaN for a tile that is no longer four-cornered: a point, or a polygon that was
    clipped or cut at the antimeridian.
    """
    blocks = np.array_split(np.arange(len(layer)), len(layer) // _BLOCK + 1)
    restore = _as_in_pixels if layer.crs is None else _as_on_a_map
    return np.concatenate([restore(_rings(layer.polygons(rows))) for rows in blocks])


def _rings(shapes: Shapes) -> Floats:
    rings = np.full((len(shapes), 4, 2), np.nan)
    whole = (shapely.get_num_coordinates(shapes) == 5) & (shapely.area(shapes) > 0)
    rings[whole] = shapely.get_coordinates(shapes[whole]).reshape(-1, 5, 2)[:, :4]
    return rings


def _as_on_a_map(rings: Floats) -> Floats:
    """`map` writes rings anticlockwise from the top left. A clockwise one has been rewritten."""
    falling, rising = rings[:, 2] - rings[:, 0], rings[:, 3] - rings[:, 1]
    rewound = np.flatnonzero(falling[:, 0] * rising[:, 1] < falling[:, 1] * rising[:, 0])
    turned = rings[rewound][:, [0, 3, 2, 1]]
    # A Shapefile keeps the first corner, but an overlay does not. An upright tile was north-up.
    edge = np.abs(turned[:, 1] - turned[:, 0])
    is_upright = edge.min(axis=1) < _UPRIGHT * edge.max(axis=1)
    first = np.where(is_upright, (turned[..., 0] - turned[..., 1]).argmin(axis=1), 0)
    order = (first[:, None] + np.arange(4)) % 4
    rings[rewound] = np.take_along_axis(turned, order[..., None], axis=1)
    return rings


def _as_in_pixels(rings: Floats) -> Floats:
    """With no CRS, y may run up or down, so winding says nothing. The first edge runs down."""
    rewound = rings[:, 0, 1] == rings[:, 1, 1]
    rings[rewound] = rings[rewound][:, [0, 3, 2, 1]]
    return rings
