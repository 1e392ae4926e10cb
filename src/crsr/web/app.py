"""The page and the API as one ASGI application."""

import logging
import mimetypes
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from crsr.errors import CrsrError, InputError, UsageError, needs_extra

with needs_extra("serve", "crsr serve"):
    import python_multipart  # noqa: F401 (FastAPI would notice its absence only later)
    import xyzservices  # noqa: F401
    from fastapi import FastAPI, Request, Response
    from fastapi.responses import FileResponse, JSONResponse
    from fastapi.staticfiles import StaticFiles
    from fastapi_swagger import resources as swagger
    from xstatic.pkg import leaflet

from crsr.imagery.finding import IMAGE_SUFFIXES
from crsr.maps.layer import Layer
from crsr.maps.search import captioner_for, check_model
from crsr.reports.explanation import card_styles
from crsr.version import __version__
from crsr.web import limits, schemas
from crsr.web.basemap import Basemap
from crsr.web.caption_routes import caption_routes
from crsr.web.find_routes import find_routes
from crsr.web.guards import SameLayerOnly, SameSiteOnly
from crsr.web.layer_routes import layer_routes
from crsr.web.layer_view import LayerView
from crsr.web.map_routes import map_routes
from crsr.web.note_routes import note_routes

if TYPE_CHECKING:
    from crsr.inference.captioner import Captioner

log = logging.getLogger(__name__)

_STATIC = Path(__file__).with_name("static")
_SUMMARY = (
    "Describe aerial and satellite images, and search a layer of them. "
    f"An upload may be {limits.MAX_UPLOAD_BYTES >> 20} MiB at most, "
    f"and {limits.MAX_QUEUE} requests may wait at once."
)


def create_app(
    layer: Layer | str | os.PathLike[str] | None = None,
    *,
    captioner: "Captioner | None" = None,
    allow_hosts: Iterable[str] = (),
    trust_sources: bool = False,
    basemap: str | None = None,
) -> FastAPI:
    """The application that `serve` runs, for any ASGI server.

    Args:
        layer: The layer to show, or its path. Marks and corrections go in a file beside it.
        captioner: The model. By default, the bundled one that has the layer's encoder.
        allow_hosts: Names to answer to, besides `localhost` and IP addresses.
        trust_sources: Show imagery from any file or URL that the layer names.
        basemap: A web map to lie under the layer: an address with `{z}`, `{x}` and `{y}`, or a
            provider's name in xyzservices. Without one, the page fetches from no other server.

    Raises:
        InputError: The layer cannot be read, or the model has another encoder.
        UsageError: The basemap is unknown, or the layer has no place on a web map.
    """
    under = None if basemap is None else Basemap.named(basemap)
    if layer is not None and not isinstance(layer, Layer):
        layer = Layer.open(layer)
    if captioner is None:
        from crsr.inference.captioner import Captioner

        captioner = Captioner.load() if layer is None else captioner_for(layer)
    view = None if layer is None else _view_of(layer, captioner, trust_sources)
    if under and not (view and view.plane.is_web_mercator):
        raise UsageError("a basemap needs a georeferenced layer, within 85 degrees of the equator")

    app = FastAPI(
        title="crsr", description=_SUMMARY, version=__version__, docs_url=None, redoc_url=None
    )
    app.add_middleware(limits.Limits)
    app.add_middleware(SameLayerOnly, key=view.key if view else None)
    origins = [under.origin] if under else []
    app.add_middleware(SameSiteOnly, hosts=list(allow_hosts), pictures_from=origins)
    app.add_exception_handler(CrsrError, _explain_error)
    app.include_router(caption_routes(captioner))
    if view:
        app.include_router(map_routes(view, under))
        for routes in (layer_routes, find_routes, note_routes):
            app.include_router(routes(view))
    _add_health(app, captioner, has_layer=layer is not None)
    _add_pages(app)
    return app


def _view_of(layer: Layer, captioner: "Captioner", trust_sources: bool) -> LayerView:
    check_model(layer, captioner)
    view = LayerView(layer, captioner, trust_sources=trust_sources)
    view.notes.by_row()  # A file of notes that is damaged is better met now than at the first mark.
    if problems := list(view.sources.problems.values()):
        log.warning("no imagery for %d of the scenes, such as %r", len(problems), problems[0])
    return view


async def _explain_error(request: Request, error: Exception) -> Response:
    status = 400 if isinstance(error, InputError | UsageError) else 500
    return JSONResponse({"detail": str(error)}, status)


def _add_health(app: FastAPI, captioner: "Captioner", *, has_layer: bool) -> None:
    @app.get("/health", tags=["server"])
    async def health() -> schemas.Health:
        """Answers once the model is loaded, also while the queue is full."""
        return schemas.Health(
            version=__version__,
            model=captioner.name,
            fingerprint=captioner.fingerprint,
            layer=has_layer,
            limits=schemas.StatedLimits(
                upload_bytes=limits.MAX_UPLOAD_BYTES,
                queue=limits.MAX_QUEUE,
                query_characters=limits.MAX_QUERY_CHARACTERS,
                hits=limits.MAX_HITS,
                image_endings=sorted(IMAGE_SUFFIXES),
            ),
        )


def _add_pages(app: FastAPI) -> None:
    # Windows may have .js down as plain text, which browsers refuse to run as a module.
    mimetypes.add_type("text/javascript", ".js")
    app.add_route("/", lambda _: FileResponse(_STATIC / "index.html"), include_in_schema=False)
    app.add_route("/docs", lambda _: FileResponse(_STATIC / "docs.html"), include_in_schema=False)
    app.add_route(
        "/card.css",
        lambda _: Response(card_styles(), media_type="text/css"),
        include_in_schema=False,
    )
    folders = {"static": _STATIC, "leaflet": leaflet.BASE_DIR, "swagger": swagger.__path__[0]}
    for name, folder in folders.items():
        # Some installers make a package's files links into their cache.
        app.mount(f"/{name}", StaticFiles(directory=folder, follow_symlink=True))
