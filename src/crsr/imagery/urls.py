"""Sources that are not on this machine, and names for them that give no secret away."""

import os
import re
from urllib.parse import parse_qsl, unquote

# The second form is a password with a raw slash in it: no valid URL, but still a secret.
_USER_AND_PASSWORD = re.compile(r"(?<=://)(?:[^/]*@|[^/:]*:(?!\d*/)[^@]*@)")
# Servers call their secrets anything, so a query keeps only what is known to say which image.
_NAMING_PARAMETER = re.compile(
    r"(?:service|version|request|layers?|styles?|format|[sc]rs|bbox|map|tilematrixset|time|date"
    r"|year|id|item|scene|file|filename|name|path|collections?|assets?)=(?!.*(?://|%2F%2F|[?;]|%3F))"
    r"|[^=]*=\$?(?:\{|%7B)-?[xyz](?:\}|%7D)$",
    re.IGNORECASE,
)
# Some services put the key in the path. It is long, and unlike a name mixes digits and letters.
_KEY_IN_PATH = re.compile(r"(?<=[^/]/)(?=(?:[\w-]*?(?:\d[A-Za-z]|[A-Za-z]\d)){3})[\w-]{20,}(?=/|$)")
_OWN_FRAGMENT = re.compile(r"#(?:zoom|maxzoom|item)=[^#]*$")
_ADDRESS = re.compile(r"\S*(?:://|vsicurl|\?\S*=)\S*")
_SHORTEST_SECRET = 6


def is_url(source: str) -> bool:
    return "://" in source or source.startswith("/vsicurl")


def is_http(source: str) -> bool:
    return re.match(r"https?://", source, re.IGNORECASE) is not None


def is_service(source: str) -> bool:
    """Whether it is the URL of map tiles, or of a WMS or a WMTS."""
    return service_kind(source) is not None


def service_kind(source: str) -> str | None:
    """`XYZ`, `WMS` or `WMTS`."""
    if prefixed := re.match(r"(WMT?S):https?://", source, re.IGNORECASE):
        return prefixed[1].upper()
    if not is_http(source):
        return None
    if "{z}" in unquote(source).lower():
        return "XYZ"
    if "wmtscapabilities.xml" in source.lower():
        return "WMTS"
    asked = query_of(source).get("service", "").upper()
    return asked if asked in ("WMS", "WMTS") else None


def is_local_file(source: str) -> bool:
    """False for URLs and for GDAL's own names, such as `/vsizip/a.zip/b.tif` or `NETCDF:a.nc:b`."""
    is_gdal_name = re.match(r"/vsi\w+[/?]|[A-Z][A-Z0-9_]+:", source) is not None
    return not is_url(source) and (not is_gdal_name or os.access(source, os.F_OK))


def without_credentials(source: str) -> str:
    """A name fit for messages and output: a URL loses its user, password, tokens and signatures."""
    if not is_url(source):
        return source
    if source.startswith("/vsicurl?"):  # GDAL's options, which may hold headers and cookies
        source = query_of(source).get("url", "/vsicurl")
    elif source.startswith("<"):  # a service's description, typed in place of a file's name
        source = next(iter(re.findall(r"\w+://[^<]*", source)), "<a service>")
    base, _, query = _USER_AND_PASSWORD.sub("", source).partition("#")[0].partition("?")
    if is_service(source):
        base = _KEY_IN_PATH.sub("***", base)
    kept = "&".join(filter(_NAMING_PARAMETER.match, query.split("&")))
    return base + f"?{kept}" * bool(kept) + "".join(_OWN_FRAGMENT.findall(source))


def query_of(url: str) -> dict[str, str]:
    """A URL's parameters, by their names in lower case."""
    query = url.partition("#")[0].partition("?")[2]
    return {name.lower(): value for name, value in parse_qsl(query)}


def without_addresses(text: str, source: str = "") -> str:
    """A library's or a server's words, with no URL in them and none of `source`'s secrets."""
    text, shown = _ADDRESS.sub("the URL", text), unquote(without_credentials(source))
    for value in query_of(source).values():
        if len(value) >= _SHORTEST_SECRET and value not in shown:
            text = text.replace(value, "***")
    return text
