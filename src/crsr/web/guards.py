"""Keeps other sites' pages from using the server through a visitor's browser, and old tabs too."""

import ipaddress
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders, QueryParams
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_CONTENT_POLICY = (
    "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'; img-src 'self' data: blob:"
)
_RESPONSE_HEADERS = {
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    # The next server on this port may have another layer or another version of the page.
    "Cache-Control": "no-cache",
}
_PAGES = ("/", "/docs")


class SameSiteOnly:
    """Answers only requests that name this server and do not come from another site's page."""

    def __init__(self, app: ASGIApp, hosts: Iterable[str], pictures_from: Iterable[str]) -> None:
        self.app = app
        policy = " ".join([_CONTENT_POLICY, *pictures_from])
        self.headers = _RESPONSE_HEADERS | {"Content-Security-Policy": policy}
        self.hosts = {"localhost", *(host.lower() for host in hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in self.headers.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        objection = self._objection(scope) if scope["type"] == "http" else None
        app = JSONResponse({"detail": objection}, 403) if objection else self.app
        await app(scope, receive, send_with_headers)

    def _objection(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if not self._is_ours(host):
            return f"this server does not answer to {host!r}; see --allow-host"
        own_origin = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
        own_site = headers.get("sec-fetch-site") in (None, "none", "same-origin")
        follows_link = scope["path"] in _PAGES and headers.get("sec-fetch-dest") == "document"
        if own_origin and (own_site or follows_link):
            return None
        return "other sites' pages may not use this server"

    def _is_ours(self, host: str) -> bool:
        # Another site can point its own name at this machine, but an address is no one's name.
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self.hosts or ipaddress.ip_address(name) is not None
        except ValueError:
            return False


class SameLayerOnly:
    """Refuses a page that was opened when this port served another layer."""

    def __init__(self, app: ASGIApp, key: str | None) -> None:
        self.app, self.key = app, key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_current = QueryParams(scope.get("query_string", b"")).get("layer") in (None, self.key)
        refusal = {"detail": "the server no longer shows the layer that is on this page"}
        await (self.app if is_current else JSONResponse(refusal, 409))(scope, receive, send)
