"""What the page's map is drawn from. These routes speak in the coordinates of the plane.

`scene` is the number of a scene to show above the others. `before` asks a layer of changes for
its earlier imagery.
"""

from functools import cache, lru_cache
from typing import Annotated, Any

import numpy as np
import pyarrow.compute as pc
from fastapi import APIRouter, Depends, HTTPException, Query, Response
from pydantic import FiniteFloat

from crsr.change.layers import CHANGED, largest_first
from crsr.change.summary import ChangeSummary
from crsr.finding.summary import summarise
from crsr.maps.colours import colour_of
from crsr.maps.formats.features import json_value
from crsr.web.answers import Answer, name_of
from crsr.web.basemap import Basemap
from crsr.web.drawing import MAX_SCENES_IN_A_SQUARE, Painter
from crsr.web.earlier import Earlier
from crsr.web.layer_view import LayerView
from crsr.web.overlays import spotlight
from crsr.web.parameters import AnyWords, Index, Threshold, Words, checked_row
from crsr.web.plane import SIDE
from crsr.web.squares import Square, encode

_REMEMBERED_SQUARES = 256
_THUMBNAIL_PIXELS = 256
_LISTED_CHANGES = 200


def map_routes(view: LayerView, basemap: Basemap | None) -> APIRouter:
    router = APIRouter(prefix="/map", include_in_schema=False)
    plane, stack = view.plane, view.stack

    @router.get("")
    def extent() -> dict[str, Any]:
        return {
            "key": view.key,
            "bounds": plane.bounds,
            "max_zoom": plane.max_zoom,
            "is_web_mercator": plane.is_web_mercator,
            "basemap": basemap and basemap._asdict(),
            "legend": view.colouring.legend(),
            "scenes": len(stack.names),
            "has_two_dates": view.earlier is not None,
            "crowded": len(stack.names) > MAX_SCENES_IN_A_SQUARE,
        }

    @router.get("/summary")
    @cache
    def summary() -> dict[str, Any]:
        if view.earlier:
            return {"paragraph": ChangeSummary.of(view.layer).paragraph, "covers": [], "things": []}
        found = summarise(view.layer, captioner=view.captioner)
        return {
            "paragraph": str(found),
            "covers": [
                {"title": cover.title, "share": cover.share, "colour": colour_of(cover.name)}
                for cover in found.covers
            ],
            "things": [thing.title for thing in found.things],
        }

    @router.get("/scenes")
    def scenes(
        left: FiniteFloat,
        top: FiniteFloat,
        right: FiniteFloat,
        bottom: FiniteFloat,
        zoom: Annotated[float, Query(ge=-8, le=32)],
        scene: int | None = None,
    ) -> dict[str, Any]:
        return stack.in_view((left, top, right, bottom), zoom, scene)

    def answer_to(q: AnyWords = "", threshold: Threshold = None) -> Answer | None:
        answer = view.answer(q, threshold) if q.strip() else None
        return answer if isinstance(answer, Answer) else None

    @router.get("/at")
    def tile_at(
        x: FiniteFloat,
        y: FiniteFloat,
        answer: Annotated[Answer | None, Depends(answer_to)],
        scene: int | None = None,
        centred: bool = False,
    ) -> dict[str, Any] | None:
        lit = answer.lit if answer and answer.rows else None
        row = stack.tile_at(x, y, scene, lit, centred=centred)
        return None if row is None else view.place(row)

    @router.get("/tile")
    def tile(
        id: AnyWords, answer: Annotated[Answer | None, Depends(answer_to)], q: AnyWords = ""
    ) -> dict[str, Any] | None:
        if (row := pc.index(view.layer.tiles["tile_id"], id).as_py()) < 0:
            return None
        name = name_of(q)
        chance = round(float(answer.findings.probabilities[row]), 3) if answer else None
        thing = {"name": name, "probability": chance, "mark": view.notes.marks(name).get(row)}
        return view.details(row) | {
            "correction": view.notes.corrections().get(row),
            "thing": thing if name else None,
        }

    @router.get("/changes")
    def changes() -> list[dict[str, Any]]:
        rows = largest_first(view.layer)[:_LISTED_CHANGES].tolist() if view.earlier else []
        return [
            view.place(row) | {name: json_value(values[name]) for name in ("change", "changed_ha")}
            for row, values in zip(rows, view.layer.records(rows), strict=True)
            if (values["change"] or 0) >= CHANGED
        ]

    def date_of(before: bool = False) -> LayerView | Earlier:
        if before and view.earlier is None:
            raise HTTPException(404, "this layer has one date")
        return view.earlier if before and view.earlier else view

    Date = Annotated[LayerView | Earlier, Depends(date_of)]

    @router.get("/thumbnail/{row}")
    def thumbnail(row: Index, date: Date) -> Response:
        picture = date.painter.tile(checked_row(view, row), _THUMBNAIL_PIXELS)
        return _picture(encode(picture or np.zeros((1, 1, 4), np.uint8)))

    def square_at(zoom: Index, x: Index, y: Index) -> Square:
        if zoom > plane.max_zoom or y >= 2**zoom or x >= 2 * 2**zoom:
            raise HTTPException(404, "no such part of the map")
        square = Square.of_map(zoom, x, y)
        # A layer across the antimeridian runs on to the right, where most maps wrap to the left.
        is_wrapped = square.box[2] < plane.bounds[0] and square.left + SIDE < plane.bounds[2]
        return square._replace(left=square.left + SIDE) if is_wrapped else square

    Asked = Annotated[Square, Depends(square_at)]

    @router.get("/imagery/{zoom}/{x}/{y}")
    def imagery(square: Asked, date: Date, scene: int | None = None) -> Response:
        return _picture(drawn(date.painter, square, tuple(date.stack.scenes_in(square.box, scene))))

    @lru_cache(_REMEMBERED_SQUARES)
    def drawn(painter: Painter, square: Square, scenes: tuple[int, ...]) -> tuple[bytes, str]:
        return encode(painter.imagery(square, scenes))

    @router.get("/colours/{zoom}/{x}/{y}")
    def colours(square: Asked, scene: int | None = None) -> Response:
        return _picture(encode(view.colouring.draw(square, scene)))

    @router.get("/found/{zoom}/{x}/{y}")
    def found(
        square: Asked, q: Words, threshold: Threshold = None, scene: int | None = None
    ) -> Response:
        if (answer := answer_to(q, threshold)) is None:
            return _picture(encode(square.blank()))
        return _picture(encode(spotlight(answer, square, scene, plane, stack)))

    return router


def _picture(encoded: tuple[bytes, str]) -> Response:
    return Response(encoded[0], media_type=encoded[1])
