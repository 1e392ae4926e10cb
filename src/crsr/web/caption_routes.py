"""The API for uploaded images."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, Query, Request, UploadFile

from crsr.errors import InputError, UsageError
from crsr.imagery.picture import Picture, fit_square
from crsr.imagery.reading import read_upload
from crsr.parallel import allowed_cores
from crsr.reports.explanation import caption_card
from crsr.web import schemas
from crsr.web.batching import Batcher

if TYPE_CHECKING:
    from crsr.inference.captioner import Captioner

_BANDS = Query(
    pattern=r"^ *[0-9]{1,4} *(, *[0-9]{1,4} *, *[0-9]{1,4} *)?$",
    description="The bands to read as red, green and blue, as in `5,3,2`; or one, for grey.",
)
_REFUSALS: dict[int | str, dict[str, Any]] = {
    400: {"model": schemas.Problem, "description": "The file is no image that can be captioned."},
    413: {"model": schemas.Problem, "description": "The upload is too large."},
    503: {"model": schemas.Problem, "description": "The queue is full."},
}


def caption_routes(captioner: "Captioner") -> APIRouter:
    router, batcher = APIRouter(tags=["images"]), Batcher(captioner)
    # Only these threads hold whole images. What waits for the model is already small.
    decoders = ThreadPoolExecutor(min(4, allowed_cores()), thread_name_prefix="crsr-upload")

    def decode(upload: UploadFile, bands: str | None) -> Picture:
        numbers = [int(band) for band in bands.split(",")] if bands else None
        try:
            picture = read_upload(upload.file.read(), upload.filename or "<upload>", bands=numbers)
        except InputError as error:
            raise InputError(error.source, error.cause.replace("--bands ", "bands=")) from error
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
        bands: Annotated[str | None, _BANDS] = None,
    ) -> dict[str, Any]:
        """Describe one image. Requests that arrive together go through the model together."""
        if len((await request.form()).multi_items()) > 1:
            raise UsageError("send one image a request, and its options in the URL")
        picture = await asyncio.wrap_future(decoders.submit(decode, image, bands))
        result = await batcher.caption(picture, explain=explain)
        record = result.to_dict()
        if result.explanation:
            record["explanation"] = result.explanation.to_dict()
        if card:
            record["card"] = caption_card(result, styled=False)
        return record

    return router
