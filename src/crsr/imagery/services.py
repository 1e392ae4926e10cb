"""Map tiles, WMS and WMTS, described to GDAL's own drivers."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import quote, unquote
from xml.etree.ElementTree import Element, SubElement, tostring

import pyproj
import rasterio

from crsr.errors import InputError
from crsr.files import cache_folder
from crsr.imagery import gdal, remote
from crsr.imagery.placement import LON_LAT
from crsr.imagery.urls import query_of, service_kind
from crsr.version import __version__

FINEST_ZOOM = 22
DEFAULT_TILE_SIDE = 256

_MERCATOR, _HALF_WORLD = "EPSG:3857", 20_037_508.342789244
_WMS_BLOCK = 512
_ZOOM = re.compile(r"#(max)?zoom=(\d\d?)(?:@(\d{2,4}))?$")
_WMS_PARAMETERS = {"service", "request", "version", "layers", "styles", "format", "transparent"}
_WMS_PARAMETERS |= {"srs", "crs", "bbox", "width", "height"}
_MOST_LISTED = 12


def with_zoom(
    address: str, zoom: int, *, coarser_too: bool = True, side: int = DEFAULT_TILE_SIDE
) -> str:
    """The address of a service at one zoom, with tiles of `side` pixels."""
    size = f"@{side}" * (side != DEFAULT_TILE_SIDE)
    return f"{address.partition('#')[0]}#{'max' * coarser_too}zoom={zoom}{size}"


def zoom_of(address: str) -> tuple[int | None, bool, int]:
    """What `with_zoom` wrote, or the user did."""
    if match := _ZOOM.search(address):
        return min(int(match[2]), FINEST_ZOOM), bool(match[1]), int(match[3] or DEFAULT_TILE_SIDE)
    return None, True, DEFAULT_TILE_SIDE


def open_service(address: str, name: str) -> gdal.Dataset:
    """Raises InputError, which lists the layers if the address must choose one."""
    kind, url = service_kind(address), re.sub(r"(?i)^WMT?S:", "", address.partition("#")[0])
    if kind == "WMTS":
        return _open_wmts(url, name)
    zoom, coarser_too, side = zoom_of(address)
    zoom = FINEST_ZOOM - (side > DEFAULT_TILE_SIDE) if zoom is None else zoom
    settings = _xyz(url, zoom, side) if kind == "XYZ" else _wms(url, name, zoom)
    settings |= {"BandsCount": 4, "OverviewCount": zoom if coarser_too else 0}
    return _open("GDAL_WMS", settings, url, name)


def _xyz(url: str, zoom: int, side: int) -> dict[str, Any]:
    url = re.sub(r"(?i)\$?(?:\{|%7B)(-?[a-z])(?:\}|%7D)", lambda m: f"{{{m[1].lower()}}}", url)
    counts_up = "{-y}" in url
    # Leaflet's templates may also name a subdomain, and a suffix for dense screens.
    for written, meant in {"-y": "${y}", "s": "a", "r": ""}.items():
        url = url.replace(f"{{{written}}}", meant)
    url = re.sub(r"(?<!\$)\{[xyz]\}", lambda match: f"${match[0]}", url)
    pyramid = {"TileLevel": zoom, "TileCountX": 1, "TileCountY": 1}
    pyramid_origin = {"YOrigin": "bottom" if counts_up else "top"}
    return {
        "Service TMS": {"ServerUrl": url},
        "DataWindow": _window(-_HALF_WORLD, _HALF_WORLD, 2 * _HALF_WORLD)
        | pyramid
        | pyramid_origin,
        "Projection": _MERCATOR,
        "BlockSizeX": side,
        "BlockSizeY": side,
    }


def _wms(url: str, name: str, zoom: int) -> dict[str, Any]:
    query, (base, _, pairs) = query_of(url), url.partition("?")
    own = "".join(
        f"{pair}&"
        for pair in pairs.split("&")
        if pair and pair.partition("=")[0].lower() not in _WMS_PARAMETERS
    )
    server, version = f"{base}?{own}", query.get("version", "1.1.1")
    crs = query.get("crs") or query.get("srs") or _MERCATOR
    try:
        system = pyproj.CRS(crs.replace("CRS:84", "OGC:CRS84"))
    except pyproj.exceptions.CRSError:
        raise InputError(name, f"its CRS, {crs}, is not known") from None
    is_new = version.startswith("1.3")
    is_north_first = is_new and system.axis_info[0].direction == "north"
    picture = query.get("format", "image/png")
    service = {
        "Version": version,
        "ServerUrl": server,
        "Layers": quote(query.get("layers") or _only_wms_layer(server, name), safe=",:"),
        "Styles": quote(query.get("styles", ""), safe=",:"),
        "CRS" if is_new else "SRS": crs,
        "ImageFormat": quote(picture),
        "Transparent": "TRUE" if "png" in picture else "FALSE",
        "BBoxOrder": "yxYX" if is_north_first else "xyXY",
    }
    pixels = DEFAULT_TILE_SIDE << zoom
    return {
        "Service WMS": service,
        "DataWindow": _window(*_square_round(system)) | {"SizeX": pixels, "SizeY": pixels},
        "Projection": system.to_wkt(),
        "BlockSizeX": _WMS_BLOCK,
        "BlockSizeY": _WMS_BLOCK,
    }


def _square_round(system: pyproj.CRS) -> tuple[float, float, float]:
    """The west, north and side of a square that holds all the ground that a CRS is used for."""
    if system.is_geographic:
        return -180, 180, 360
    if system.area_of_use is None or system.equals(_MERCATOR):
        return -_HALF_WORLD, _HALF_WORLD, 2 * _HALF_WORLD
    transformer = pyproj.Transformer.from_crs(LON_LAT, system, always_xy=True)
    west, south, east, north = transformer.transform_bounds(*system.area_of_use.bounds)
    side = max(east - west, north - south)
    return west - side, north + side, 3 * side  # A country often keeps one zone beyond its edge.


def _window(west: float, north: float, side: float) -> dict[str, Any]:
    corners = west, north, west + side, north - side
    return dict(
        zip(("UpperLeftX", "UpperLeftY", "LowerRightX", "LowerRightY"), corners, strict=True)
    )


@lru_cache(maxsize=16)
def _only_wms_layer(server: str, name: str) -> str:
    with gdal.open_dataset(f"WMS:{server}SERVICE=WMS&REQUEST=GetCapabilities", name) as listing:
        return _only([query_of(part)["layers"] for part in _parts_of(listing)], "LAYERS", name)


def _open_wmts(address: str, name: str) -> gdal.Dataset:
    url, *options = re.split(r",(?=(?:layer|tilematrixset|style)=)", address)
    chosen = query_of(url) | query_of("?" + "&".join(options))
    if "wmtscapabilities.xml" not in url.lower():
        pairs = [
            pair
            for pair in url.partition("?")[2].split("&")
            if pair and not re.match("(?i)(service|request)=", pair)
        ]
        query = "&".join([*pairs, "SERVICE=WMTS", "REQUEST=GetCapabilities"])
        url = f"{url.partition('?')[0]}?{query}"

    def open_layer(chosen: Mapping[str, str]) -> gdal.Dataset:
        names = (key for key in ("Layer", "TileMatrixSet", "Style") if key.lower() in chosen)
        settings = {"GetCapabilitiesUrl": url} | {key: chosen[key.lower()] for key in names}
        return _open("GDAL_WMTS", settings | {"BandsCount": 4}, url, name)

    dataset = open_layer(chosen)
    if dataset.count:
        return dataset
    with dataset:
        offers = [dict(re.findall(r",(\w+)=\"?([^,\"]*)", part)) for part in _parts_of(dataset)]
    layer = chosen.get("layer") or _only([offer["layer"] for offer in offers], "LAYER", name)
    return open_layer(
        next((o for o in offers if o["layer"] == layer), {}) | chosen | {"layer": layer}
    )


def _parts_of(dataset: gdal.Dataset) -> list[str]:
    return [value for key, value in dataset.tags(ns="SUBDATASETS").items() if key.endswith("NAME")]


def _only(layers: list[str], parameter: str, name: str) -> str:
    layers = sorted(set(map(unquote, layers)))
    if len(layers) != 1:
        listed = ", ".join(layers[:_MOST_LISTED]) + ", ..." * (len(layers) > _MOST_LISTED)
        raise InputError(name, f"add {parameter}=NAME to its query, for one of: {listed or 'none'}")
    return layers[0]


def _open(root: str, settings: Mapping[str, Any], url: str, name: str) -> gdal.Dataset:
    manners = {
        "MaxConnections": remote.CONNECTIONS,
        "Timeout": gdal.setting("GDAL_HTTP_TIMEOUT"),
        "UserAgent": gdal.setting("GDAL_HTTP_USERAGENT") or f"crsr/{__version__}",
        "Cache": {"Path": cache_folder() / "tiles"},  # Its files are named by hashes of their URLs.
        "ZeroBlockHttpCodes": "204,404",
    }
    description = Element(root)
    _fill(description, {**settings, **manners})
    with gdal.gdal_errors(name, "it cannot be opened", url):
        return rasterio.open(tostring(description, "unicode"))


def _fill(parent: Element, settings: Mapping[str, Any]) -> None:
    """A key of two words is an element and its `name`."""
    for key, value in settings.items():
        tag, _, name = key.partition(" ")
        element = SubElement(parent, tag, {"name": name} if name else {})
        if isinstance(value, Mapping):
            _fill(element, value)
        else:
            element.text = str(value)
