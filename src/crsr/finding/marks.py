"""A user's yes and no marks, and the tiles that they fall on."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from numpy.typing import NDArray
from pyproj import CRS

from crsr.errors import InputError, UsageError
from crsr.finding.arrays import Ints
from crsr.finding.ground import Ground
from crsr.maps.formats.features import shapes_of
from crsr.maps.formats.reading import read_every_layer
from crsr.maps.geometry import LON_LAT, Shapes, is_on_earth, reproject, same_crs
from crsr.maps.layer import Layer

log = logging.getLogger(__name__)

Examples: TypeAlias = str | os.PathLike[str] | Mapping[int, bool] | Mapping[str, bool]

MATCH = "match"
_ANSWERS = {
    **dict.fromkeys(("yes", "y", "true", "t", "1", "1.0"), True),
    **dict.fromkeys(("no", "n", "false", "f", "0", "0.0"), False),
}
_LEAST_OVERLAP = 0.5  # of the most that the mark has in any one tile


@dataclass(frozen=True, eq=False)
class Marks:
    rows: Ints
    """Marked tiles of the layer, each once."""
    matches: NDArray[np.bool_]
    """For each, whether it holds the thing."""

    def __len__(self) -> int:
        return len(self.rows)


def marks_of(examples: Examples, layer: Layer) -> Marks:
    """The marks in a vector file, or in a mapping from tiles' rows or ids to yes or no.

    Raises InputError for a file, and UsageError for a mapping, that cannot be used.
    """
    if not isinstance(examples, Mapping):
        return _read_marks(Path(examples), layer)
    keys, answers = list(examples), list(examples.values())
    ids = pa.array([key for key in keys if isinstance(key, str)], pa.string())
    rows_of_ids = {}
    if len(ids):  # The few are hashed, and not the layer's million.
        rows = np.flatnonzero(pc.is_in(layer.tiles["tile_id"], ids).to_numpy())
        rows_of_ids = dict(zip(layer.tiles["tile_id"].take(rows).to_pylist(), rows, strict=True))
    marks = dict[int, bool]()
    for key, answer in zip(keys, answers, strict=True):
        row = rows_of_ids.get(key, key)
        if not (isinstance(row, int | np.integer) and 0 <= row < len(layer)):
            raise UsageError(f"{layer.path} has no tile {key!r}")
        if answer not in (True, False):
            raise UsageError(f"the mark of tile {key!r} is {answer!r}, not True or False")
        if marks.setdefault(int(row), bool(answer)) != answer:
            raise UsageError(f"tile {key!r} is marked both yes and no")
    return Marks(np.array([*marks], np.intp), np.array([*marks.values()], bool))


def _read_marks(path: Path, layer: Layer) -> Marks:
    layers = [(table, crs) for table, crs in read_every_layer(path) if len(table)]
    # Marks are often saved in the GeoPackage of the tiles, which must not all count as yes.
    drawn = [(table, crs) for table, crs in layers if "tile_id" not in table.column_names]
    layers = [(table, crs) for table, crs in layers if _match_column(table)] or drawn or layers
    shapes, matches, owners, rows = list[Shapes](), list[bool](), list[int](), list[int]()
    for table, crs in layers:
        answers = _answers(table, path)
        given = np.flatnonzero([answer is not None for answer in answers])
        table = table.take(given)
        shapes.append(_in_layer_crs(shapes_of(table), crs, layer, path))
        own, tiles = _by_id(table, layer) or _by_place(shapes[-1], layer)
        owners.extend(own + len(matches))
        rows.extend(tiles)
        matches.extend(bool(answers[index]) for index in given)
    if not matches:
        raise InputError(path, f"holds no marks{_blank(layers)}")
    if not rows:
        raise InputError(
            path,
            f"none of its {len(matches)} marks lies on a tile of {layer.path}; check that they are "
            "of this place, and that the file names their coordinate system",
        )
    if outside := len(matches) - len(set(owners)):
        log.warning(
            "%s: %d of %d marks lie on no tile, and are left out", path, outside, len(matches)
        )
    return _settled(np.array(rows), np.array(matches)[owners], path, layer)


def _blank(layers: list[tuple[pa.Table, CRS | None]]) -> str:
    return f": its {MATCH!r} column is empty" if layers else ""


def _match_column(table: pa.Table) -> str | None:
    return next((name for name in table.column_names if name.strip().lower() == MATCH), None)


def _answers(table: pa.Table, path: Path) -> list[bool | None]:
    """None for a feature that has not been judged."""
    if (column := _match_column(table)) is None:
        log.info("%s has no %r column, so every mark is a yes", path, MATCH)
        return [True] * len(table)
    texts = ["" if x is None else str(x).strip().lower() for x in table[column].to_pylist()]
    if odd := [text for text in texts if text not in (*_ANSWERS, "", "nan")]:
        raise InputError(path, f"its {column!r} column holds {odd[0]!r}; write yes or no")
    answers = [_ANSWERS.get(text) for text in texts]
    # In a copy of the tiles, most rows are unjudged. Among marks drawn by hand, one is a slip.
    is_drawn = table["geometry"].is_valid().to_pylist()
    blank = sum(drawn and answer is None for drawn, answer in zip(is_drawn, answers, strict=True))
    if blank and "tile_id" not in table.column_names:
        log.warning("%s: %d marks have an empty %r, and are left out", path, blank, column)
    return answers


def _in_layer_crs(shapes: Shapes, crs: CRS | None, layer: Layer, path: Path) -> Shapes:
    shapes = shapely.force_2d(shapes)
    if crs is None and is_on_earth(layer.crs):
        # With no CRS they are in the layer's own, unless only degrees put them on it.
        in_degrees = (np.abs(shapely.get_coordinates(shapes)) <= (360, 90)).all()
        crs = LON_LAT if in_degrees and not len(_by_place(shapes, layer)[0]) else None
    if crs is None or layer.crs is None or same_crs(crs, layer.crs):
        return shapes
    if not (is_on_earth(crs) and is_on_earth(layer.crs)):
        raise InputError(path, f"its coordinate system cannot be turned into that of {layer.path}")
    return reproject(shapes, crs, layer.crs)


def _by_id(table: pa.Table, layer: Layer) -> tuple[Ints, Ints] | None:
    """Marks that are copies of this layer's tiles mean just those, whatever they overlap."""
    if "tile_id" not in table.column_names:
        return None
    rows = pc.index_in(table["tile_id"].cast(pa.string()), layer.tiles["tile_id"].combine_chunks())
    return None if rows.null_count else (np.arange(len(rows)), rows.to_numpy().astype(np.intp))


def _by_place(shapes: Shapes, layer: Layer) -> tuple[Ints, Ints]:
    """Pairs of a mark and a tile that it marks."""
    parts, owners = shapely.get_parts(shapes, return_index=True)
    is_placed = np.isfinite(shapely.bounds(parts)).all(axis=1)
    parts, owners = shapely.make_valid(parts[is_placed]), owners[is_placed]
    ground = Ground.of(layer)
    pairs = [np.zeros((2, 0), np.intp)]
    for part, owner in zip(parts, owners, strict=True):
        rows = _marked_by(part, ground.tiles_near(part), layer, ground)
        pairs.append(np.array([np.full(len(rows), owner), rows]))
    owners, rows = np.hstack(pairs)
    return owners, rows


def _marked_by(mark: shapely.Geometry, rows: Ints, layer: Layer, ground: Ground) -> Ints:
    tiles = shapely.make_valid(layer.polygons(rows))
    meets = shapely.dwithin(tiles, mark, ground.gap)
    rows, tiles = np.extract(meets, rows), tiles[meets]
    if not len(rows):
        return rows
    if shapely.get_dimensions(mark) == 0:  # Of overlapping tiles, the one that shows it best.
        amounts = 1 / (1 + shapely.distance(shapely.centroid(tiles), mark) / (ground.side or 1))
        least = amounts.max()
    else:
        parts = shapely.intersection(tiles, mark)
        amounts = shapely.area(parts) if mark.area else shapely.length(parts)
        least = _LEAST_OVERLAP * amounts.max()
        if not least and shapely.area(tiles).any():  # It only borders them.
            return rows[:0]
    return np.extract(amounts >= least, rows)


def _settled(rows: Ints, matches: NDArray[np.bool_], path: Path, layer: Layer) -> Marks:
    yes, no = np.unique(rows[matches]), np.unique(rows[~matches])
    if len(both := np.intersect1d(yes, no)):
        where = f"as at {layer.place_of(layer.polygons(both[:1])[0])}"
        if len(both) == len(yes):
            raise InputError(
                path,
                f"its marks contradict each other: every tile marked yes is also marked no, "
                f"{where}. A mark stands for its whole tile, so keep each no clear of the thing",
            )
        message = "%s: %d tiles are marked both yes and no, %s; they are left out"
        log.warning(message, path, len(both), where)
        yes, no = np.setdiff1d(yes, both), np.setdiff1d(no, both)
    return Marks(np.r_[yes, no], np.arange(len(yes) + len(no)) < len(yes))
