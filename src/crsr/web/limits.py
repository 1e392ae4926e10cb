"""Bounds on what clients can make the server hold."""

import asyncio

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UPLOAD_BYTES = 32 * 2**20
MAX_QUEUE = 64
MAX_QUERY_CHARACTERS = 500
MAX_HITS = 1000
STALL_SECONDS = 30

_TOO_LARGE = f"an upload may be {MAX_UPLOAD_BYTES >> 20} MiB at most; use `crsr map` for a scene"


class Limits:
    """Admits `MAX_QUEUE` API requests at a time, and cuts off a body that is too long or stalls.

    A request holds its place from its first byte, so uploads still arriving are bounded too.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.admitted = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or ("/api/" not in scope["path"] and scope["method"] == "GET"):
            await self.app(scope, receive, send)
        elif refusal := self._refusal(scope):
            await refusal(scope, receive, send)
        else:
            self.admitted += 1
            try:
                await self.app(scope, _bounded(receive), send)
            finally:
                self.admitted -= 1

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        length = Headers(scope=scope).get("content-length", "")
        if length.isdecimal() and int(length) > MAX_UPLOAD_BYTES:
            return JSONResponse({"detail": _TOO_LARGE}, 413)
        if self.admitted >= MAX_QUEUE:
            detail = f"{MAX_QUEUE} requests are waiting already; try again shortly"
            return JSONResponse({"detail": detail}, 503, {"Retry-After": "1"})
        return None


def _bounded(receive: Receive) -> Receive:
    received, complete = 0, False

    async def receive_within_limits() -> Message:
        nonlocal received, complete
        try:
            async with asyncio.timeout(None if complete else STALL_SECONDS):
                message = await receive()
        except TimeoutError:
            raise HTTPException(408, f"the upload stalled for {STALL_SECONDS} seconds") from None
        received += len(message.get("body", b""))
        complete = not message.get("more_body")
        if received > MAX_UPLOAD_BYTES:
            raise HTTPException(413, _TOO_LARGE)
        return message

    return receive_within_limits
