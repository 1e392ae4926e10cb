"""The range server, which also offers the folder's `world.tif` as map services and `items.json`
as a STAC API. `faults.json` may set `zooms` (those that exist) and `side` (of a tile).
"""

import io
import json
import re
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image
from rasterio.transform import from_bounds
from rasterio.warp import Resampling, reproject

from tests.imagery import range_server
from tests.imagery.range_server import serve  # noqa: F401

HALF = 20037508.342789244
PAGE = 2
CAPABILITIES = """<?xml version="1.0"?>
<Capabilities xmlns="http://www.opengis.net/wmts/1.0" xmlns:ows="http://www.opengis.net/ows/1.1"
 version="1.0.0"><Contents>{layers}<TileMatrixSet><ows:Identifier>web</ows:Identifier>
<ows:SupportedCRS>urn:ogc:def:crs:EPSG::3857</ows:SupportedCRS>{matrices}</TileMatrixSet>
</Contents></Capabilities>"""
LAYER = """<Layer><ows:Identifier>{name}</ows:Identifier>
<Style isDefault="true"><ows:Identifier>default</ows:Identifier></Style><Format>image/png</Format>
<TileMatrixSetLink><TileMatrixSet>web</TileMatrixSet></TileMatrixSetLink>
<ResourceURL format="image/png" resourceType="tile"
 template="http://{host}/xyz/{{TileMatrix}}/{{TileCol}}/{{TileRow}}.png?token=secret"/></Layer>"""
MATRIX = """<TileMatrix><ows:Identifier>{zoom}</ows:Identifier>
<ScaleDenominator>{scale}</ScaleDenominator><TopLeftCorner>-{half} {half}</TopLeftCorner>
<TileWidth>256</TileWidth><TileHeight>256</TileHeight>
<MatrixWidth>{count}</MatrixWidth><MatrixHeight>{count}</MatrixHeight></TileMatrix>"""
WMS_CAPABILITIES = """<?xml version="1.0"?>
<WMT_MS_Capabilities version="1.1.1" xmlns:xlink="http://www.w3.org/1999/xlink"><Capability>
<Request><GetMap><DCPType><HTTP><Get><OnlineResource xlink:href="http://{host}/wms?"/></Get></HTTP>
</DCPType></GetMap></Request><Layer><SRS>EPSG:4326</SRS>
<LatLonBoundingBox minx="-180" miny="-90" maxx="180" maxy="90"/>
<Layer><Name>ortho</Name><Title>A</Title></Layer><Layer><Name>roads</Name><Title>B</Title></Layer>
</Layer></Capability></WMT_MS_Capabilities>"""


class Handler(range_server.Handler):
    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.do_GET()

    def answer(self, name, query, asked):
        self.base, faults = f"http://{self.headers['Host']}", Path("faults.json")
        self.faults = json.loads(faults.read_text()) if faults.exists() else {}
        if tile := re.fullmatch(r"(xyz|tms)/(\d+)/(\d+)/(\d+)\.png", name):
            return self.tile(tile[1], *map(int, tile.groups()[1:]))
        if name == "wms":
            return self.wms(query)
        if name == "wmts":
            return self.wmts()
        if name.startswith("api"):
            return self.api(name, query)
        return super().answer(name, query, asked)

    def tile(self, scheme, zoom, x, y):
        if zoom not in self.faults.get("zooms", range(21)):
            return self.send_error(404)
        y, span = 2**zoom - 1 - y if scheme == "tms" else y, 2 * HALF / 2**zoom
        box = (x * span - HALF, HALF - (y + 1) * span, (x + 1) * span - HALF, HALF - y * span)
        return self.draw("EPSG:3857", box, *[self.faults.get("side", 256)] * 2, blank_is_404=True)

    def wms(self, query):
        if query["request"].lower() == "getcapabilities":
            return self.send(WMS_CAPABILITIES.format(host=self.headers["Host"]).encode(), {})
        if query["layers"] != "ortho":
            refusal = f"<ServiceException>No such layer for {query['token']}</ServiceException>"
            report = f'<?xml version="1.0"?><ServiceExceptionReport>{refusal}'
            return self.send(f"{report}</ServiceExceptionReport>".encode(), {})
        box = list(map(float, query["bbox"].split(",")))
        if query.get("crs") == "EPSG:4326":
            box = [box[1], box[0], box[3], box[2]]
        crs = query.get("crs") or query["srs"]
        return self.draw(crs, box, int(query["width"]), int(query["height"]))

    def wmts(self):
        names = self.faults.get("layers", ["ortho"])
        layers = "".join(LAYER.format(name=name, host=self.headers["Host"]) for name in names)
        matrices = "".join(
            MATRIX.format(zoom=z, scale=2 * HALF / 256 / 2**z / 0.00028, half=HALF, count=2**z)
            for z in range(21)
        )
        self.send(CAPABILITIES.format(layers=layers, matrices=matrices).encode(), {})

    def draw(self, crs, box, width, height, blank_is_404=False):
        rgb = np.zeros((3, height, width), np.uint8)
        place = {"dst_transform": from_bounds(*box, width, height), "dst_crs": crs}
        with rasterio.open("world.tif") as world:
            reproject(rasterio.band(world, [1, 2, 3]), rgb, **place, resampling=Resampling.bilinear)
        if blank_is_404 and not rgb.any():
            return self.send_error(404)
        file = io.BytesIO()
        rgba = np.dstack([*rgb, rgb.any(axis=0) * np.uint8(255)])
        Image.fromarray(rgba).save(file, "PNG", compress_level=0)
        return self.send(file.getvalue(), {"Content-Type": "image/png"})

    def api(self, name, query):
        items, root = json.loads(Path("items.json").read_text()), f"{self.base}/api"
        for item in items:
            item["links"] = [{"rel": "self", "href": f"{root}/items/{item['id']}"}]
        if name == "api":
            document = {"type": "Catalog", "links": [{"rel": "search", "href": f"{root}/search"}]}
        elif name.startswith("api/items/"):
            [document] = [item for item in items if item["id"] == name.rpartition("/")[2]]
        elif name.startswith("api/collections/"):
            links = [{"rel": "root", "href": root}, {"rel": "items", "href": f"{root}/unused"}]
            document = {"type": "Collection", "id": name.rpartition("/")[2], "links": links}
        elif self.command == "POST" and self.faults.get("only_get"):
            return self.send_error(405)
        else:
            asked = self.body if self.command == "POST" else query
            with Path("searches.log").open("a") as log:
                print(json.dumps(asked), file=log)
            start = int(query.get("page", 0))
            more = [{"rel": "next", "href": f"{root}/search?page={start + PAGE}"}]
            document = {
                "type": "FeatureCollection",
                "features": items[start : start + PAGE],
                "links": more if start + PAGE < len(items) else [],
            }
        return self.send(json.dumps(document).encode(), {"Content-Type": "application/json"})
