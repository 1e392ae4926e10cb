"""Satellite deliveries: the band files that make one scene, and the masks and previews beside."""

import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from crsr.errors import InputError
from crsr.imagery.bands import Band, satellite_rgb
from crsr.imagery.dates import date_in_name
from crsr.imagery.sources import Part, Source

log = logging.getLogger(__name__)

RASTER_SUFFIXES = frozenset({".tif", ".tiff", ".jp2", ".img", ".ntf"})
RESOLUTION_FOLDER = re.compile(r"R\d+m")
PRODUCT_NAME = re.compile(r"S2[A-D]_|L[COTEM]0\d_")
"""How the names of Sentinel-2's and Landsat's products begin."""

_COLOURS = {"red": 1, "green": 2, "blue": 3, "nir": 4}
_BAND_FILE = re.compile(
    r"(?P<start>(?:.*[-_. ])?)"
    r"(?:b(?:and_?)?(?P<code>\d\d?a?)|(?P<colour>red|green|blue|nir\d*|rededge\d?|swir\d+|coastal))"
    r"(?:_(?P<metres>\d+)m)?(?P<end>(?:[-_. (].*)?)",
    re.IGNORECASE,
)
_MASK = re.compile(
    r"(?:^|[-_.])(?:udm2?|qa_(?:pixel|radsat|aerosol)|bqa|fmask|cloud_?mask|scl|aot|wvp|pvi)"
    r"(?:$|[-_.])|^msk_",
    re.IGNORECASE,
)
_PREVIEW = re.compile(
    r"(?:^|[-_.])(?:thumb(?:nail)?|browse|preview|quicklook|ql|layout|icon)(?:$|[-_.])",
    re.IGNORECASE,
)


class _BandFile(NamedTuple):
    path: Path
    start: str
    pattern: Path
    """The name that all the bands of a scene share, with `*` for what differs."""
    code: str
    """`04`, `8A` or `red`."""
    metres: int


def scenes_among(files: Sequence[Path], *, is_delivery: bool, check: bool) -> dict[Path, Source]:
    """The scenes that some image files make, each under the first of its files.

    In a delivery, which is a folder or an archive, previews are passed over as well as masks.
    `check` opens band files, to tell them from map sheets with names such as B2 and B3.
    """
    sets: dict[Path, list[_BandFile]] = {}
    for band in filter(None, map(_band_file, files)):
        sets.setdefault(band.pattern, []).append(band)
    fewest = 2 if is_delivery else 3
    found = [
        bands
        for bands in sets.values()
        if len({band.code for band in bands}) >= fewest and (not check or _are_bands(bands))
    ]
    taken = {band.path for bands in found for band in bands}
    others = [file for file in files if file not in taken]
    extras = set(_extras(others, found, is_delivery))
    if extras:
        log.info("passing over %d masks and previews, such as %s", len(extras), min(extras))
    scenes = {bands[0].path: _band_scene(bands) for bands in found}
    return scenes | {file: Source.of_file(str(file)) for file in others if file not in extras}


def _band_file(path: Path) -> _BandFile | None:
    match = _BAND_FILE.fullmatch(path.stem) if path.suffix.lower() in RASTER_SUFFIXES else None
    if match is None or _MASK.search(path.stem):
        return None
    folder = path.parent.parent if RESOLUTION_FOLDER.fullmatch(path.parent.name) else path.parent
    pattern = folder / f"{match['start']}*{match['end']}{path.suffix}"
    code = match["code"].upper() if match["code"] else match["colour"].lower()
    return _BandFile(path, match["start"], pattern, code, int(match["metres"] or 0))


def _are_bands(bands: Sequence[_BandFile]) -> bool:
    from crsr.imagery.gdal import open_dataset

    paths = str(bands[0].path), str(bands[-1].path)
    try:
        with open_dataset(paths[0], "") as first, open_dataset(paths[1], "") as last:
            row, column = last.index(*first.xy(first.height // 2, first.width // 2))
            is_same_place = 0 <= row < last.height and 0 <= column < last.width
            is_unplaced = first.transform.is_identity
            return bool(first.count == last.count == 1 and (is_same_place or is_unplaced))
    except InputError:  # Reading the scene will name the fault.
        return True


def _extras(
    others: Sequence[Path], sets: Sequence[Sequence[_BandFile]], is_delivery: bool
) -> Iterator[Path]:
    """Masks and previews, if there is a scene for them to belong to."""
    starts = tuple(re.sub(r"(?i)(?:sr|toa)_$", "", bands[0].start) for bands in sets)
    named = [
        file
        for file in others
        if _MASK.search(file.stem) or (is_delivery and _PREVIEW.search(file.stem))
    ]
    if sets or any(file.suffix.lower() in RASTER_SUFFIXES for file in {*others} - {*named}):
        yield from named
    # A product's other layers have codes where its bands have numbers: TCI, ST_B10, VAA.
    for file in others:
        for start in starts:
            code = (
                r"(?:[A-Z][A-Z0-9_]*(?:\d+m)?)?" if PRODUCT_NAME.match(start) else r"TCI(?:_\d+m)?"
            )
            if re.fullmatch(re.escape(start.rstrip("_")) + "_?" + code, file.stem):
                yield file


def _band_scene(bands: Sequence[_BandFile]) -> Source:
    finest = {band.code: band for band in sorted(bands, key=lambda band: -band.metres)}
    first = bands[0]
    product = next(
        (p.name for p in (first.path, *first.path.parents[:4]) if PRODUCT_NAME.match(p.name)), ""
    )
    rgb = _rgb(product, list(finest))
    # Both missions leave 0 where there is no ground, and Sentinel-2's files do not declare it.
    nodata = 0 if product or "02" in finest else None
    parts = [
        Part(str(band.path), int(code) if code.isdecimal() else _COLOURS.get(code), nodata=nodata)
        for code, band in sorted(finest.items())
    ]
    date = date_in_name(first.path.name) or date_in_name(product or first.pattern.parent.name)
    return Source(str(first.pattern), tuple(parts), "bands", rgb, date)


def _rgb(product: str, codes: Sequence[str]) -> tuple[int, ...] | None:
    if not codes[0][0].isdecimal():
        return 1, 2, 3
    if product.startswith("LM"):  # Landsat's first scanner had no blue.
        return None
    if re.match(r"L[TE]0[457]", product):
        return 3, 2, 1
    described = [Band(number, "", f"B{code}", "") for number, code in enumerate(codes, start=1)]
    # Sentinel-2, and what is harmonised with it, writes its bands with two digits.
    return (
        (4, 3, 2)
        if product or codes[0] in ("01", "02", "03", "04", "08") or satellite_rgb(described)
        else None
    )
