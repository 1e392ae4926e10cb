"""The API for uploaded images."""

import asyncio
import ctypes
import io
import platform
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, Query, Request, UploadFile
from fastapi.responses import JSONResponse

from crsr.errors import InputError, UsageError
from crsr.imagery.picture import Picture, fit_square
from crsr.imagery.reading import read_upload
from crsr.reports.explanation import caption_card
from crsr.reports.listing import Listing
from crsr.web import schemas
from crsr.web.batching import Batcher

if TYPE_CHECKING:
    from crsr.inference.captioner import Captioner

_BANDS = Query(
    description="The bands to read as red, green and blue, as in `5,3,2`; or one, for grey."
)
_BAND_NUMBERS = re.compile(r"[0-9]{1,4}(?:[ ,]+[0-9]{1,4}[ ,]+[0-9]{1,4})?")
_SMALL_SIDE = 999  # pixels, as read; a large image is shrunk to no less
_REFUSALS: dict[int | str, dict[str, Any]] = {
    400: {"model": schemas.Problem, "description": "The file is no image that can be captioned."},
    413: {"model": schemas.Problem, "description": "The upload is too large."},
    503: {"model": schemas.Problem, "description": "The queue is full."},
}


def caption_routes(captioner: "Captioner") -> APIRouter:
    router, batcher = APIRouter(tags=["images"]), Batcher(captioner)
    # A small file may decode to hundreds of megabytes, so only this one thread holds whole images.
    # It is far quicker than the model on ordinary ones. What waits for the model is already small.
    decoder = ThreadPoolExecutor(1, thread_name_prefix="crsr-upload")

    def decode(upload: UploadFile, bands: list[int] | None) -> Picture:
        picture = read_upload(upload.file.read(), upload.filename or "<upload>", bands=bands)
        if max(picture.pixels.shape) > _SMALL_SIDE:
            _release_memory()
        return replace(picture, pixels=fit_square(picture.pixels, captioner.image_size))

    @router.post(
        "/api/caption",
        response_model=schemas.Caption,
        response_model_exclude_unset=True,
        responses=_REFUSALS,
    )
    async def caption(
        request: Request,
        image: UploadFile,
        explain: Annotated[bool, Query(description="Add the steps behind the caption.")] = False,
        card: Annotated[bool, Query(description="Add the result as HTML.")] = False,
        csv: Annotated[bool, Query(description="Add the result as CSV, with a header.")] = False,
        bands: Annotated[str | None, _BANDS] = None,
    ) -> Any:
        """Describe one image. Requests that arrive together go through the model together."""
        if len((await request.form()).multi_items()) > 1:
            raise UsageError("send one image a request, and its options in the URL")
        if bands and not _BAND_NUMBERS.fullmatch(bands.strip()):
            wanted = "three band numbers, for red, green and blue, or one for grey"
            return _ask_for_bands(f"give {wanted}, with commas between them", 422)
        numbers = [int(band) for band in bands.replace(",", " ").split()] if bands else None
        try:
            picture = await asyncio.wrap_future(decoder.submit(decode, image, numbers))
        except InputError as error:
            if "--bands " not in error.cause:
                raise
            cause = error.cause.replace("--bands ", "bands ")
            return _ask_for_bands(f"{error.source}: {cause}", 400)
        result = await batcher.caption(picture, explain=explain)
        record = result.to_dict()
        if result.explanation:
            record["explanation"] = result.explanation.to_dict()
        if card:
            record["card"] = caption_card(result, styled=False)
        if csv:
            Listing(lines := io.StringIO(), "csv").write(result)
            record["csv"] = lines.getvalue()
        return record

    return router


def _ask_for_bands(detail: str, status: int) -> JSONResponse:
    return JSONResponse({"detail": detail, "needs_bands": True}, status)


def _release_memory() -> None:
    """Linux's usual allocator keeps what a large image has freed, and the next then adds to it."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
