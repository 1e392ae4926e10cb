"""A finished layer, in memory."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
import pyarrow as pa
import shapely
from numpy.typing import NDArray
from pyproj import CRS

from crsr.columns import Column
from crsr.errors import InputError, needs_extra
from crsr.maps.conforming import conform, text_of
from crsr.maps.embeddings import ARRAY, Embeddings
from crsr.maps.formats.reading import read_tiles
from crsr.maps.geometry import Shapes
from crsr.maps.schema import ARROW_TYPES, declared_columns, split_list
from crsr.maps.sidecar import Share, find_shares, found_in, gather
from crsr.maps.sources import mosaic_record, mosaics_of, resolve_source

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

log = logging.getLogger(__name__)

Rows: TypeAlias = Sequence[int] | NDArray[np.integer]


@dataclass(frozen=True, eq=False)
class Layer:
    """The tiles that `crsr map` wrote, as the user has since edited them."""

    path: Path
    tiles: pa.Table = field(repr=False)
    """A row for each tile: `columns`, and its polygon as WKB in `geometry`."""
    crs: CRS | None = field(repr=False)
    """None for a layer in pixel coordinates."""
    embeddings: Embeddings = field(repr=False)
    """In the order of `tiles`."""
    metadata: dict[str, Any] = field(repr=False)
    """`format_version`, `model`, `encoder`, `columns`, `arrays` and `settings`."""
    columns: tuple[Column, ...] = field(repr=False)
    """Those that crsr wrote, and then the user's own."""
    _arrays: dict[str, NDArray[np.uint8]] = field(default_factory=dict, repr=False)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        """Read the layer at `path`, in any format that crsr writes, and its embeddings.

        Raises InputError if it is missing, damaged, of a later release, or has no `.crsr` file.
        """
        path = Path(path)
        tiles, crs = read_tiles(path)
        if "tile_id" not in tiles.column_names:
            if len(tiles):
                raise InputError(path, "lacks columns that `crsr map` writes: tile_id")
            tiles = tiles.append_column("tile_id", [pa.nulls(0)])  # No rows, so GeoJSON has none.
        shares = find_shares(path, text_of(tiles["tile_id"], path))
        if not (found := found_in(shares)).all():
            log.warning("%s: %d rows have no embedding and are left out", path, (~found).sum())
            tiles = tiles.filter(found)
            shares = [Share(sidecar, rows[found]) for sidecar, rows in shares]
        metadata = _common_metadata(shares)
        tiles, columns = conform(tiles, declared_columns(metadata), path)
        pa.default_memory_pool().release_unused()  # Reading a large layer leaves hundreds of MB.
        embeddings = Embeddings(gather(shares, "embedding"), gather(shares, "scale"))
        return cls(path, tiles, crs, embeddings, metadata, columns)

    def __len__(self) -> int:
        return len(self.tiles)

    @property
    def array_notes(self) -> dict[str, dict[str, Any]]:
        """The arrays that every tile has, such as `tags` and `cover`, and how to read each."""
        notes: dict[str, dict[str, Any]] = self.metadata["arrays"]
        return notes

    def array(self, name: str) -> NDArray[np.uint8]:
        """[tiles, length]: the array `name` of each tile. It is read when first asked for.

        Raises InputError if the layer has none of that name, or was replaced since it was opened.
        """
        if name not in self.array_notes:
            raise InputError(self.path, f"has no {name!r} array; map the scenes again to get one")
        if name not in self._arrays:
            shares = list[Share]()
            with suppress(InputError):
                shares = find_shares(self.path, self.tiles["tile_id"], self.metadata["encoder"])
            is_whole = shares and found_in(shares).all()
            if (
                not is_whole
                or _common_metadata(shares)["arrays"].get(name) != self.array_notes[name]
            ):
                raise InputError(self.path, "was replaced or moved after it was opened")
            self._arrays[name] = gather(shares, ARRAY + name)
            self._arrays[name].flags.writeable = False  # Every caller gets this one copy.
        return self._arrays[name]

    def column(self, name: str, kind: str = "text") -> pa.ChunkedArray:
        """The column `name`, or nulls of that `kind` if this layer has none."""
        if name in self.tiles.column_names:
            return self.tiles[name]
        return pa.chunked_array([pa.nulls(len(self), ARROW_TYPES[kind])])

    def records(self, rows: Rows) -> list[dict[str, Any]]:
        """The values of `columns` in each of `rows`, with `concepts` as a tuple."""
        table = self.tiles.drop_columns("geometry").take(np.asarray(rows, np.int64))
        records: list[dict[str, Any]] = table.to_pylist()
        for record in records:
            if isinstance(record.get("concepts", ()), str | None):
                record["concepts"] = tuple(split_list(record["concepts"]))
        return records

    def polygons(self, rows: Rows | None = None) -> Shapes:
        """Shapely polygons of the given rows, or of all. Those on the antimeridian have parts."""
        column = self.tiles["geometry"]
        if rows is not None:
            column = column.take(np.asarray(rows, np.int64))
        shapes: Shapes = shapely.from_wkb(column.to_numpy())
        return shapes

    def place_of(self, shape: shapely.Geometry) -> str:
        """A point on a shape in the layer's CRS, as `x, y` to about a metre."""
        # A bounding box's middle is on the far side of the world if the antimeridian cuts it.
        point = shape.point_on_surface()
        digits = 5 if self.crs and self.crs.is_geographic else 0
        return f"{point.x:.{digits}f}, {point.y:.{digits}f}"

    @cached_property
    def bounds(self) -> NDArray[np.float64]:
        """[tiles, 4]: west, south, east and north, in the layer's CRS."""
        blocks = np.array_split(np.arange(len(self)), len(self) // 65_536 + 1)
        return np.concatenate([shapely.bounds(self.polygons(rows)) for rows in blocks])

    def to_geodataframe(self) -> "GeoDataFrame":
        """The tiles in their order here. Raises UsageError if GeoPandas is not installed."""
        with needs_extra("geopandas", "Layer.to_geodataframe"):
            from geopandas import GeoDataFrame

        values = self.tiles.drop_columns("geometry").to_pandas(date_as_object=False)
        return GeoDataFrame(values, geometry=self.polygons(), crs=self.crs)

    def resolve(self, source: str) -> str:
        """The absolute path, or the URL, of the scene that a tile's `source` names."""
        return resolve_source(source, self.path.parent, self.metadata.get("folder"))


def _common_metadata(shares: Sequence[Share]) -> dict[str, Any]:
    """A merged layer has all its parts' columns and mosaics, and the arrays that they share."""
    first, *others = (share.sidecar.metadata for share in shares)
    columns = {c["name"]: c for part in (first, *others) for c in part["columns"]}
    arrays = {
        name: notes
        for name, notes in first["arrays"].items()
        if all(other["arrays"].get(name) == notes for other in others)
    }
    mosaics = sorted({files for part in (first, *others) for files in mosaics_of(part).values()})
    return first | {"columns": list(columns.values()), "arrays": arrays} | mosaic_record(mosaics)
