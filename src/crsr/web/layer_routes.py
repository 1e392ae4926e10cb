"""The API for a layer."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from crsr.maps.search import search, write_hits
from crsr.web import schemas
from crsr.web.exports import attachment
from crsr.web.layer_view import LayerView
from crsr.web.parameters import Top, Words


def layer_routes(view: LayerView) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["layer"])

    @router.get("/layer")
    def layer() -> schemas.LayerFacts:
        """What the layer holds."""
        return view.facts()

    hit_model: Any = schemas.with_columns(schemas.Hit, view.layer.columns)

    @router.get("/search", name="search", response_model=list[hit_model])
    def search_layer(q: Words, top: Top = 10) -> list[dict[str, Any]]:
        """The tiles that best match some words, best first."""
        hits = search(view.layer, q, top=top, captioner=view.captioner)
        return [hit.to_dict() | {"row": hit.row, "outline": view.outline(hit.row)} for hit in hits]

    @router.get("/search/download", response_class=Response)
    def download(
        q: Words,
        top: Top = 10,
        format: Annotated[str, Query(json_schema_extra={"enum": [*view.formats]})] = "gpkg",
    ) -> Response:
        """The same matches as one file, with a `score` column."""
        name = f"matches.{view.checked_format(format)}"
        hits = search(view.layer, q, top=top, captioner=view.captioner)
        return attachment(name, lambda path: write_hits(view.layer, hits, path, keep_sources=True))

    return router
