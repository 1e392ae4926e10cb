"""The parameters that several routes take."""

from typing import Annotated

from fastapi import HTTPException, Path, Query

from crsr.web.layer_view import LayerView
from crsr.web.limits import MAX_HITS, MAX_QUERY_CHARACTERS

Words = Annotated[
    str, Query(max_length=MAX_QUERY_CHARACTERS, pattern=r"\S", description="What to look for.")
]
AnyWords = Annotated[str, Query(max_length=MAX_QUERY_CHARACTERS)]
Top = Annotated[int, Query(ge=1, le=MAX_HITS, description="How many tiles to return.")]
Threshold = Annotated[float | None, Query(gt=0, lt=1)]
Index = Annotated[int, Path(ge=0)]


def checked_row(view: LayerView, row: int) -> int:
    if row >= len(view.layer):
        raise HTTPException(404, "no such tile")
    return row
