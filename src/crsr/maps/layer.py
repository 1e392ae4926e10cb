"""A finished layer, in memory."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import shapely
from numpy.typing import NDArray
from pyproj import CRS

from crsr.errors import InputError
from crsr.maps.embeddings import Embeddings, find_embeddings
from crsr.maps.formats import read_features
from crsr.maps.geometry import Shapes
from crsr.maps.schema import FEATURES, FIELDS
from crsr.maps.sources import resolve_source

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Layer:
    """The tiles that `crsr map` wrote, as the user has since edited them."""

    path: Path
    tiles: pa.Table = field(repr=False)
    """A row for each tile: the map fields, and its polygon as WKB in `geometry`."""
    crs: CRS | None = field(repr=False)
    """None for a layer in pixel coordinates."""
    embeddings: Embeddings = field(repr=False)
    """In the order of `tiles`."""
    metadata: dict[str, Any] = field(repr=False)
    """`format_version`, `model` and `settings`."""

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        """Read a GeoPackage, a GeoJSON file, or GeoParquet in one file or a folder of them."""
        path = Path(path)
        tiles, crs = read_features(path, FIELDS.names)
        try:
            # Editors change column types: strings grow large, booleans become integers.
            tiles = tiles.cast(FEATURES).combine_chunks()
        except pa.ArrowException as error:
            raise InputError(path, f"a column has changed its type ({error})") from error
        embeddings, found, metadata = find_embeddings(path, tiles["tile_id"])
        if not found.all():
            log.warning("%s: %d rows have no embedding and are left out", path, (~found).sum())
            tiles, embeddings = tiles.filter(found), embeddings[found]
        return cls(path, tiles, crs, embeddings, metadata)

    def __len__(self) -> int:
        return len(self.tiles)

    def polygons(self, rows: Sequence[int] | NDArray[np.integer] | None = None) -> Shapes:
        """Shapely polygons of the given rows, or of all. Those on the antimeridian have parts."""
        column = self.tiles["geometry"]
        if rows is not None:
            column = column.take(np.asarray(rows, np.int64))
        shapes: Shapes = shapely.from_wkb(column.to_numpy())
        return shapes

    @cached_property
    def bounds(self) -> NDArray[np.float64]:
        """[tiles, 4]: west, south, east and north, in the layer's CRS."""
        blocks = np.array_split(np.arange(len(self)), len(self) // 65_536 + 1)
        return np.concatenate([shapely.bounds(self.polygons(rows)) for rows in blocks])

    def resolve(self, source: str) -> str:
        """The absolute path, or the URL, of the scene that a tile's `source` names."""
        return resolve_source(source, self.path.parent, self.metadata.get("folder"))
