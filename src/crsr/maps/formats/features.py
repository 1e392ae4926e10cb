"""What the readers and writers of every format have in common."""

from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

import pyarrow as pa
import shapely
from pyproj import CRS

from crsr.errors import InputError
from crsr.maps.geometry import Shapes

Features: TypeAlias = tuple[pa.Table, CRS | None]
Batches: TypeAlias = Callable[[], Iterator[pa.Table]]
"""Starts a pass over a layer's rows, so that no writer needs them all in memory."""


def require(columns: Sequence[str], present: Collection[str], path: Path) -> None:
    if missing := [name for name in columns if name not in present]:
        raise InputError(path, f"lacks columns that `crsr map` writes: {', '.join(missing)}")


def shapes_of(table: pa.Table) -> Shapes:
    shapes: Shapes = shapely.from_wkb(table["geometry"].to_numpy(), on_invalid="fix")
    return shapes
