"""The web map that a user may name to lie under a layer. Only their browser fetches it."""

import re
from typing import NamedTuple
from urllib.parse import urlsplit

from xyzservices import providers

from crsr.errors import UsageError

_USUAL_MAX_ZOOM = 19
_HOST = re.compile(r"(\{s\}\.)?[A-Za-z0-9.-]+(:[0-9]+)?")
_PLACES = re.compile(r"\{(?:s|r|z|x|-?y)\}")


class Basemap(NamedTuple):
    url: str
    """With `{z}`, `{x}` and `{y}`."""
    attribution: str
    max_zoom: int

    @classmethod
    def named(cls, name: str) -> "Basemap":
        """From a tile address, or a provider's name in xyzservices. Raises UsageError."""
        if "://" in name:
            address = name.partition("://")[2]
            basemap = cls(name, address.partition("/")[0], _USUAL_MAX_ZOOM)
        else:
            basemap = cls._of_provider(name)
        scheme, _, rest = basemap.url.partition("://")
        places = set(_PLACES.findall(rest.replace("{-y}", "{y}")))
        if not (
            scheme in ("http", "https")
            and _HOST.fullmatch(rest.partition("/")[0])
            and places >= {"{z}", "{x}", "{y}"}
            and "{" not in _PLACES.sub("", rest)
        ):
            raise UsageError("a basemap's address looks like https://HOST/PATH/{z}/{x}/{y}.png")
        return basemap

    @classmethod
    def _of_provider(cls, name: str) -> "Basemap":
        try:
            provider = providers.query_name(name)
        except ValueError:
            raise UsageError(
                f"no basemap is called {name!r}; give a name such as OpenStreetMap.Mapnik or "
                "Esri.WorldImagery, or an address with {z}, {x} and {y}"
            ) from None
        if provider.requires_token():
            raise UsageError(f"{name} needs a key; give its address, with the key in it")
        max_zoom = provider.get("max_zoom", _USUAL_MAX_ZOOM)
        return cls(provider.build_url(), provider.attribution, max_zoom)

    @property
    def origin(self) -> str:
        """As a content policy names it."""
        address = urlsplit(self.url)
        return f"{address.scheme}://{address.netloc.replace('{s}', '*')}"
