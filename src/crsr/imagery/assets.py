"""Which of a STAC item's assets make its picture."""

import datetime
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

import pystac

from crsr.errors import InputError
from crsr.imagery.products import RASTER_SUFFIXES
from crsr.imagery.sources import Part, Source
from crsr.imagery.urls import without_credentials

_COLOURS = ("red", "green", "blue")
_SENTINEL_KEYS = ("b04", "b03", "b02")
_NOT_PICTURES = {
    "thumbnail",
    "overview",
    "metadata",
    "cloud",
    "cloud-shadow",
    "data-mask",
    "udm",
    "udm2",
}


def source_of(
    item: pystac.Item, address: str, date: datetime.date | None, resolve: Callable[[str], str]
) -> Source:
    """The visual asset; or those of red, green and blue; or the only raster. Else InputError."""
    rasters = {key: asset for key, asset in item.assets.items() if _is_raster(key, asset)}
    # Cloud-optimised copies come first, since the others may cost whole downloads.
    keys = sorted(rasters, key=lambda key: "tiff" not in (rasters[key].media_type or "tiff"))
    colours = {key: _colours(rasters[key]) for key in keys}

    def whole(key: str, bands: tuple[int, ...] | None = None) -> Source:
        return Source(address, (_part(rasters[key], resolve),), "file", bands, date)

    for key in keys:
        if key.lower() == "visual" or "visual" in (rasters[key].roles or ()):
            return whole(key)
    singles = [
        next((k for k in keys if colours[k] == [colour] or k.lower() in (colour, code)), None)
        for colour, code in zip(_COLOURS, _SENTINEL_KEYS, strict=True)
    ]
    if len(found := [key for key in singles if key]) == len(_COLOURS):
        parts = [_part(rasters[key], resolve, number) for number, key in enumerate(found, start=1)]
        return Source(address, tuple(parts), "bands", (1, 2, 3), date)
    for key in keys:
        if set(colours[key]) >= set(_COLOURS):
            return whole(key, tuple(colours[key].index(colour) + 1 for colour in _COLOURS))
    if len(keys) == 1:
        return whole(keys[0])
    listed = ", ".join(list(item.assets)[:12]) or "none"
    cause = f"the item has no visual asset, nor red, green and blue ones (its assets: {listed})"
    raise InputError(without_credentials(address), cause)


def _is_raster(key: str, asset: pystac.Asset) -> bool:
    suffix = PurePosixPath(asset.href.partition("?")[0]).suffix.lower()
    is_raster = suffix in RASTER_SUFFIXES or any(
        kind in (asset.media_type or "") for kind in ("tiff", "jp2")
    )
    return (is_raster or key == "visual") and not _NOT_PICTURES & {key, *(asset.roles or ())}


def _bands(asset: pystac.Asset, extension: str) -> list[dict[str, Any]]:
    """What an extension says of each band, in STAC 1.0's own list or in 1.1's shared one."""
    fields = asset.to_dict()
    shared = {key: value for key, value in fields.items() if not key.endswith("bands")}
    listed = fields.get(f"{extension}:bands") or fields.get("bands") or [{}]
    return [
        {key.removeprefix(f"{extension}:"): value for key, value in (shared | band).items()}
        for band in listed
    ]


def _colours(asset: pystac.Asset) -> list[str]:
    return [
        str(band.get("common_name") or band.get("name")).lower() for band in _bands(asset, "eo")
    ]


def _part(asset: pystac.Asset, resolve: Callable[[str], str], number: int | None = None) -> Part:
    bands = _bands(asset, "raster")
    nodata = bands[0].get("nodata")
    scales, offsets = (
        tuple(float(band.get(key, default)) for band in bands)
        if any(key in band for band in bands)
        else ()
        for key, default in (("scale", 1), ("offset", 0))
    )
    return Part(
        resolve(asset.href), number, scales, offsets, None if nodata is None else float(nodata)
    )
