"""The page's queries: what was found, and which tiles are best judged next."""

import math
import re
from typing import Any

import numpy as np
import shapely
from fastapi import APIRouter, Response

from crsr.errors import UsageError
from crsr.files import digest_of
from crsr.finding.measures import format_hectares
from crsr.maps.search import search
from crsr.web.answers import Answer, name_of
from crsr.web.exports import attachment, write_marks
from crsr.web.layer_view import LayerView
from crsr.web.parameters import Threshold, Top, Words
from crsr.web.plane import centres_of

_LISTED_REGIONS = 100
_PINNED = 10
_MOST_TRACED_TILES = 2000  # Tracing a larger region would keep the answer waiting.
_TO_JUDGE = 3


def find_routes(view: LayerView) -> APIRouter:
    router = APIRouter(prefix="/map", include_in_schema=False)

    def nearest_rows(words: str, top: int) -> list[int]:
        return [hit.row for hit in search(view.layer, words, top=top, captioner=view.captioner)]

    @router.get("/find")
    def find(q: Words, threshold: Threshold = None, scene: int | None = None) -> dict[str, Any]:
        answer, marks = view.answer(q, threshold), view.notes.marks(name := name_of(q))
        if isinstance(answer, Answer):
            facts, to_judge = _describe(answer, view, scene), answer.findings.mark_next.tolist()
        else:
            facts, to_judge = {"nearest": answer.nearest}, nearest_rows(q, len(marks) + _TO_JUDGE)
        return facts | {
            "name": name,
            "is_known": isinstance(answer, Answer),
            "marks": [
                view.place(row) | {"match": match, "is_hidden": view.stack.is_hidden(row, scene)}
                for row, match in marks.items()
            ],
            "marks_key": digest_of(marks)[:8],
            "to_judge": [view.place(row) for row in to_judge if row not in marks][:_TO_JUDGE],
        }

    @router.get("/nearest")
    def nearest(q: Words, top: Top, scene: int | None = None) -> list[dict[str, Any]]:
        return [
            {
                "tile": view.place(row) | {"outline": view.outline(row)},
                "is_hidden": view.stack.is_hidden(row, scene),
            }
            for row in nearest_rows(q, top)
        ]

    @router.get("/regions")
    def regions(q: Words, format: str, threshold: Threshold = None) -> Response:
        if not isinstance(answer := view.answer(q, threshold), Answer):
            raise UsageError(f"the model does not know {q!r}")
        return attachment(f"{_stem(q)}.{view.checked_format(format)}", answer.write)

    @router.get("/marks")
    def marks(q: Words) -> Response:
        made = view.notes.marks(name_of(q))
        return attachment(f"{_stem(q)}-marks.gpkg", lambda to: write_marks(view.layer, made, to))

    return router


def _describe(answer: Answer, view: LayerView, top: int | None) -> dict[str, Any]:
    findings = answer.findings
    listed = range(min(len(answer.rows), _LISTED_REGIONS))
    return {
        "threshold": findings.threshold,
        "count": len(answer.rows),
        "area": _hectares(findings.area_ha),
        "is_outlined": findings.outlined,
        "highest": float(findings.probabilities.max()),
        "notes": findings.notes,
        "quality": findings.quality,
        "regions": [_region(answer, number, view, top) for number in listed],
    }


def _region(answer: Answer, number: int, view: LayerView, top: int | None) -> dict[str, Any]:
    """A region is shown by its surest tile, from the highest scene that has one."""
    regions, rows = answer.findings.regions, answer.rows[number]
    heights = view.stack.heights(view.stack.of_tile[rows], top)
    rows = rows[heights == heights.max()]
    row, pin = int(rows[answer.findings.probabilities[rows].argmax()]), None
    if answer.findings.outlined and number < _PINNED and len(rows) <= _MOST_TRACED_TILES:
        # The surest tile may hold only a sliver of an outline, so one well inside is shown.
        inside = shapely.get_coordinates(shapely.point_on_surface(answer.outlines([number])))
        if len(inside):
            pin = inside[0].tolist()
            row = int(rows[np.hypot(*(centres_of(view.plane.boxes[rows]) - pin).T).argmin()])
    return {
        "tile": view.place(row),
        "pin": pin,
        "box": np.nan_to_num(answer.boxes[number]).tolist(),
        "probability": float(regions.probabilities[number]),
        "area": _hectares(float(regions.areas_ha[number])),
        "is_hidden": view.stack.is_hidden(row, top),
    }


def _hectares(area: float | None) -> str | None:
    return format_hectares(area) if area and math.isfinite(area) else None


def _stem(words: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", words.lower()))[:60] or "found"
