"""Marking tiles and correcting captions: the only routes that write."""

from collections import Counter
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Header, HTTPException, Response

from crsr.web.answers import name_of
from crsr.web.exports import attachment, write_corrections
from crsr.web.layer_view import LayerView
from crsr.web.limits import MAX_QUERY_CHARACTERS
from crsr.web.parameters import Index, checked_row

Text = Annotated[str, Body(embed=True, max_length=MAX_QUERY_CHARACTERS)]


def note_routes(view: LayerView) -> APIRouter:
    router, notes = APIRouter(prefix="/map", include_in_schema=False), view.notes

    def own_page_only(origin: Annotated[str, Header()] = "", layer: str = "") -> None:
        # A browser always says which page writes, and the guards have refused any but ours.
        if not origin or layer != view.key:
            raise HTTPException(403, "only this server's own page may change its notes")

    @router.get("/notes")
    def totals() -> dict[str, Any]:
        marks = Counter(name for note in notes.by_row().values() for name in note.marks)
        return {"marks": marks.most_common(), "corrections": len(notes.corrections())}

    @router.put("/marks/{row}", dependencies=[Depends(own_page_only)])
    def mark(row: Index, q: Text, match: Annotated[bool | None, Body()] = None) -> None:
        if not (name := name_of(q)):
            raise HTTPException(422, "name the thing that the mark is about")
        notes.mark(checked_row(view, row), name, match)

    @router.put("/corrections/{row}", dependencies=[Depends(own_page_only)])
    def correct(row: Index, caption: Text) -> None:
        notes.correct(checked_row(view, row), " ".join(caption.split()) or None)

    @router.get("/corrections")
    def corrections() -> Response:
        captions = notes.corrections()
        return attachment(
            "corrections.zip", lambda to: write_corrections(view.layer, view.painter, captions, to)
        )

    return router
