"""Clients and servers for the tests, all in this process and on loopback."""

import asyncio
import io
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import uvicorn
from fastapi.responses import JSONResponse
from fastapi.testclient import TestClient
from PIL import Image

from crsr.web.app import create_app
from crsr.web.server import address_of, listen
from tests.fakes import COLOURS, FakeCaptioner
from tests.maps.scenes import paint


def client_of(layer=None, **options):
    app = create_app(layer, **{"captioner": FakeCaptioner()} | options)
    return TestClient(app, base_url="http://localhost:8000")


def photo(colour):
    encoded = io.BytesIO()
    Image.fromarray(paint([colour])).save(encoded, "PNG")
    return encoded.getvalue()


def upload(client, data, name="a.png", **parameters):
    return client.post("/api/caption", files={"image": (name, data)}, params=parameters)


def find(client, words, top=1):
    return client.get("/api/search", params={"q": words, "top": top}).json()


def centre_of(tile):
    return np.mean(tile["outline"][0][:-1], axis=0)


def pixel_at(client, point, what="imagery", zoom=None, **parameters):
    """The RGBA value that the map shows at a point of the plane, by default with tiles legible."""
    zoom = max(0, client.get("/map").json()["max_zoom"] - 3) if zoom is None else zoom
    (x, y), (column, row) = np.divmod((np.asarray(point) * 2**zoom * 2).astype(int), 512)
    response = client.get(f"/map/{what}/{zoom}/{x}/{y}", params=parameters).raise_for_status()
    return Image.open(io.BytesIO(response.content)).convert("RGBA").getpixel((column, row))


def colour_at(client, point, zoom=None, **parameters):
    *rgb, alpha = pixel_at(client, point, zoom=zoom, **parameters)
    colours = COLOURS | {"grey": (71, 85, 105)}
    return alpha and min(colours, key=lambda name: np.abs(np.subtract(colours[name], rgb)).sum())


@contextmanager
def running(app):
    """Yields the address of a real server."""
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none", lifespan="off"))
    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        address = address_of(listener)
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def file_server(folder):
    """Yields the address of a folder's files, and the list of paths that have been asked for."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *args):
            super().__init__(*args, directory=folder)

        def log_message(self, *args):
            requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


def vrt_of(source, width=192, height=128):
    bands = "".join(
        f'<VRTRasterBand dataType="Byte" band="{band}"><SimpleSource>'
        f"<SourceFilename>{source}</SourceFilename><SourceBand>{band}</SourceBand>"
        "</SimpleSource></VRTRasterBand>"
        for band in (1, 2, 3)
    )
    place = "<SRS>EPSG:32633</SRS><GeoTransform>500000,1,0,5000000,0,-1</GeoTransform>"
    return f'<VRTDataset rasterXSize="{width}" rasterYSize="{height}">{place}{bands}</VRTDataset>'


class Site:
    """A server whose application can be changed, as by a restart, and whose routes can be held."""

    def __init__(self, app):
        self.app, self.address = app, None
        self.failing, self.held, self.passes = None, None, 0

    async def __call__(self, scope, receive, send):
        path = scope.get("path", "")
        while self.held and self.held in path and not self.passes:
            await asyncio.sleep(0.01)
        self.passes -= bool(self.held and self.held in path)
        is_failing = self.failing and self.failing in path
        app = JSONResponse({"detail": "the disk is full"}, 500) if is_failing else self.app
        await app(scope, receive, send)
