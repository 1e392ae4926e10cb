"""Which bands of a raster are red, green and blue."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from crsr.errors import InputError

log = logging.getLogger(__name__)

CHOOSE_BANDS = "Look them up for its sensor, and give their numbers as --bands R,G,B"

_COLOURS = ("red", "green", "blue")
_INFRARED = re.compile(r"infra|\b(?:n|sw)?ir\b")
_NEIGHBOURING_COLOUR = re.compile(r"edge|coastal|deep|ultra|green i\b")
_NAMELESS = ("", "band", "layer", "channel")
_MOST_LISTED = 16


@dataclass(frozen=True)
class Band:
    """What a file says of one band."""

    number: int
    tag: str
    """GDAL's colour interpretation: `red`, `alpha`, `gray`, `undefined` and so on."""
    description: str
    dtype: str

    @property
    def words(self) -> str:
        return " ".join(re.findall(r"[a-z]+", self.description.lower()))

    @property
    def is_infrared(self) -> bool:
        return _INFRARED.search(f"{self.words} {self.tag}") is not None

    @property
    def described_colour(self) -> str | None:
        if self.is_infrared or _NEIGHBOURING_COLOUR.search(self.words):
            return None
        initial = self.description.strip().lower()
        found = [c for c in _COLOURS if c in self.words.split() or initial == c[0]]
        return found[0] if len(found) == 1 else None

    def __str__(self) -> str:
        tag = "unnamed" if self.tag in ("undefined", "gray") else self.tag
        return f"{self.number} {self.description or tag}"


def choose_bands(
    name: str,
    bands: Sequence[Band],
    wanted: Sequence[int] | None,
    varies: Callable[[int], bool] = lambda number: True,
) -> tuple[int, ...]:
    """Three band numbers, or one for grey. Raises InputError rather than make a poor guess.

    `varies` says whether a band has any picture in it. It is asked only as a last resort.
    """
    if wanted is not None:
        if len(wanted) not in (1, 3) or not all(1 <= number <= len(bands) for number in wanted):
            asked = ",".join(map(str, wanted))
            raise InputError(name, f"--bands {asked} does not fit its {_listing(bands)}")
        return tuple(wanted)
    data = [band for band in bands if band.tag != "alpha"] or bands
    if len(data) == 1:
        return (data[0].number,)
    # Descriptions come first: somebody wrote them, while GDAL tags any three bytes as RGB.
    if chosen := _named([band.described_colour for band in bands]) or satellite_rgb(bands):
        return chosen
    if not any(band.is_infrared or band.described_colour for band in bands[:3]):
        if chosen := _named([band.tag for band in bands]):
            return chosen
        if not (chosen := _in_order(data)) and len(data) <= _MOST_LISTED:
            chosen = _in_order([band for band in data if varies(band.number)])
        if chosen:
            colours = "red, green and blue" if len(chosen) == 3 else "grey"
            listed = ",".join(map(str, chosen))
            log.info("%s: no colour tags; reading bands %s as %s", name, listed, colours)
            return chosen
    raise InputError(
        name,
        f"it does not say which are red, green and blue of its {_listing(bands)}. {CHOOSE_BANDS}",
    )


def _in_order(bands: Sequence[Band]) -> tuple[int, ...] | None:
    """The first bands, where nothing else is likely. Four deep ones often begin with blue."""
    if all(band.dtype == "uint8" for band in bands):
        fits = len(bands) in (1, 3, 4)
    else:
        fits = len(bands) in (1, 3) and all(band.words in _NAMELESS for band in bands)
    return tuple(band.number for band in bands[:3]) if fits else None


def find_alpha(bands: Sequence[Band], chosen: Sequence[int]) -> int | None:
    """The band that claims to be transparency. Only its values can confirm the claim."""
    claims = (band for band in bands if band.tag == "alpha" and not band.is_infrared)
    return next((band.number for band in claims if band.number not in chosen), None)


def _named(names: Sequence[str | None], wanted: Sequence[str] = _COLOURS) -> tuple[int, ...] | None:
    if any(names.count(name) != 1 for name in wanted):
        return None
    return tuple(names.index(name) + 1 for name in wanted)


def satellite_rgb(bands: Sequence[Band]) -> tuple[int, ...] | None:
    """B4, B3 and B2, if the names are those of Sentinel-2, or of Landsat 8 or 9.

    A plain run from B1 settles nothing: on Landsat 7 and many others, B4 is infrared.
    """
    matches = [re.match(r"(?:SR_)?B0?(\d+A?)(?![A-Z0-9])", b.description.upper()) for b in bands]
    codes = [match[1] if match else None for match in matches]
    is_oli = any(band.description.upper() == "SR_B6" for band in bands)
    skips_coastal = "1" not in codes
    has_high_numbers = bool({"8A", "11", "12"} & set(codes)) and "13" not in codes
    return _named(codes, ("4", "3", "2")) if is_oli or skips_coastal or has_high_numbers else None


def _listing(bands: Sequence[Band]) -> str:
    listed = ", ".join(map(str, bands[:_MOST_LISTED])) + ", ..." * (len(bands) > _MOST_LISTED)
    return f"{len(bands)} {bands[0].dtype} band{'s' * (len(bands) > 1)} ({listed})"
