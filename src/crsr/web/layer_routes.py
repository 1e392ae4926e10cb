"""The API for a layer, and the routes that the page's map is drawn from."""

import tempfile
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import fastapi
import numpy as np
from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import FiniteFloat

from crsr.errors import UsageError
from crsr.maps.formats.writers import FORMATS
from crsr.maps.search import search, write_hits
from crsr.web import schemas
from crsr.web.drawing import MAX_SCENES_IN_A_SQUARE, Square, encode
from crsr.web.layer_view import LayerView
from crsr.web.limits import MAX_HITS, MAX_QUERY_CHARACTERS
from crsr.web.plane import sides_of

if TYPE_CHECKING:
    from crsr.inference.captioner import Captioner

Words = Annotated[
    str, Query(max_length=MAX_QUERY_CHARACTERS, pattern=r"\S", description="What to look for.")
]
Top = Annotated[int, Query(ge=1, le=MAX_HITS, description="How many tiles to return.")]
Index = Annotated[int, fastapi.Path(ge=0)]

_LISTED_SCENES = 500
_REMEMBERED_SQUARES = 512
_THUMBNAIL_PIXELS = 144


def search_routes(view: LayerView, captioner: "Captioner") -> APIRouter:
    router = APIRouter(prefix="/api", tags=["layer"])

    @router.get("/layer")
    def layer() -> schemas.LayerFacts:
        """What the layer holds."""
        return view.facts()

    hit_model: Any = schemas.with_columns(schemas.Hit, view.layer.columns)

    @router.get("/search", name="search", response_model=list[hit_model])
    def search_layer(q: Words, top: Top = 10) -> list[dict[str, Any]]:
        """The tiles that best match some words, best first."""
        hits = search(view.layer, q, top=top, captioner=captioner)
        tiles = view.tiles([hit.row for hit in hits])
        return [tile | hit.to_dict() for hit, tile in zip(hits, tiles, strict=True)]

    @router.get("/search/download", response_class=Response)
    def download(
        q: Words,
        top: Top = 10,
        format: Annotated[str, Query(json_schema_extra={"enum": [*view.formats]})] = "gpkg",
    ) -> Response:
        """The same matches as one file, with a `score` column."""
        if format not in view.formats:
            raise UsageError(f"this layer can be downloaded as {', '.join(view.formats)}")
        hits = search(view.layer, q, top=top, captioner=captioner)
        with tempfile.TemporaryDirectory(prefix="crsr-") as folder:
            write_hits(
                view.layer, hits, path := Path(folder, f"matches.{format}"), keep_sources=True
            )
            headers = {"Content-Disposition": f'attachment; filename="{path.name}"'}
            return Response(path.read_bytes(), 200, headers, FORMATS[path.suffix].media_type)

    return router


def map_routes(view: LayerView) -> APIRouter:
    """These serve the page alone, and speak in the coordinates of its plane."""
    router, plane = APIRouter(prefix="/map", include_in_schema=False), view.plane

    @lru_cache(_REMEMBERED_SQUARES)
    def drawn(what: str, square: Square) -> tuple[bytes, str]:
        return encode(view.painter.grid(square) if what == "grid" else view.painter.imagery(square))

    @router.get("")
    def extent() -> dict[str, Any]:
        names = view.sources.names if len(view.sources.names) <= _LISTED_SCENES else []
        scenes = [
            {"name": name.rpartition("/")[2], "bounds": box.tolist()}
            for name, box in zip(names, plane.scene_boxes, strict=False)
            if np.isfinite(box).all()
        ]
        crowded = len(view.sources.names) > MAX_SCENES_IN_A_SQUARE
        return {
            "bounds": plane.bounds,
            "max_zoom": plane.max_zoom,
            "scenes": scenes,
            "crowded": crowded,
        }

    @router.get("/tile")
    def tile(x: FiniteFloat, y: FiniteFloat) -> schemas.Tile | None:
        row = plane.tile_at(x, y)
        return None if row is None else schemas.Tile(**view.tiles([row])[0])

    @router.get("/thumbnail/{row}")
    def thumbnail(row: Index) -> Response:
        if row >= len(plane.boxes) or not (side := sides_of(plane.boxes[[row]])[0]) > 0:
            raise HTTPException(404, "no such tile")
        left, top = (plane.boxes[row, :2] + plane.boxes[row, 2:] - side) / 2
        square = Square(left, top, side, _THUMBNAIL_PIXELS)
        content, media_type = encode(view.painter.imagery(square, int(view.sources.of_tile[row])))
        return Response(content, media_type=media_type)

    @router.get("/{what}/{zoom}/{x}/{y}")
    def square(what: Literal["imagery", "grid"], zoom: Index, x: Index, y: Index) -> Response:
        if zoom > plane.max_zoom or max(x, y) >= 2**zoom:
            raise HTTPException(404, "no such part of the map")
        content, media_type = drawn(what, Square.of_map(zoom, x, y))
        return Response(content, media_type=media_type)

    return router
