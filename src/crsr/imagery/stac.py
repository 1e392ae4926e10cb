"""STAC items, catalogues and APIs, with each item as a scene."""

import datetime
import json
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import quote, unquote, urljoin, urlsplit
from urllib.request import url2pathname

import pystac
import requests
import shapely
from pystac_client import ItemSearch
from pystac_client.exceptions import APIError
from pystac_client.stac_api_io import StacApiIO
from urllib3 import Retry

from crsr.errors import InputError, UsageError
from crsr.imagery import remote
from crsr.imagery.assets import source_of
from crsr.imagery.dates import first_date
from crsr.imagery.sources import NeedsTrust, Source, Wanted
from crsr.imagery.urls import is_http, is_url, query_of, without_addresses, without_credentials

MAX_FOUND_ITEMS = 1000
"""A search that finds more is refused."""

_PAGE_ITEMS = 100
_SEARCH_PARAMETERS = ("collections", "ids")
_MOST_SEARCH_POINTS = 200
_MALFORMED = (
    *(KeyError, TypeError, ValueError, AttributeError, IndexError, RecursionError),
    *(pystac.STACError, pystac.STACTypeError, shapely.errors.ShapelyError),
)
_Found: TypeAlias = tuple[str, pystac.Item, str]
"""An item's address, the item, and what its links are relative to."""


def find_items(address: str, wanted: Wanted, *, trusted: bool) -> Iterator[Source | InputError]:
    """The items at an address; nothing if it is a URL that does not answer in JSON.

    An item with no picture in it gives an InputError in its place. Raises InputError if the
    address cannot be read or has no wanted item, and UsageError if a search needs narrowing.
    """
    location, _, item_id = address.partition("#item=")
    reader, name = _Reader(location, trusted), without_credentials(address)
    count = 0
    with _stac_errors(name, address):
        if is_http(location) and not reader.answers_in_json():
            return
        for found in reader.walk(location, wanted, unquote(item_id), set()):
            if isinstance(found, InputError):
                count += 1
                yield found
                continue
            item_address, item, base = found
            if (not item_id or item.id == unquote(item_id)) and _is_wanted(item, wanted):
                count += 1
                try:
                    yield reader.source(item_address, item, base)
                except InputError as error:
                    yield error
    if not count:
        asked = wanted.area or wanted.dates or wanted.max_cloud is not None
        raise InputError(
            name, "it has no item" + " of that area, date and cloud cover" * bool(asked)
        )


def local_item(path: Path, wanted: Wanted) -> tuple[Source | None, set[Path]]:
    """An item whose picture is on this machine, or None if it is not wanted; and its assets.

    Raises InputError for any other file.
    """
    reader = _Reader(str(path), trusted=False)
    with _stac_errors(str(path), ""):
        item = _item_of(reader.read(str(path)))
        source = reader.source(str(path), item, str(path))
        if not all(os.access(part.location, os.F_OK) for part in source.parts):
            raise InputError(path, "its picture is elsewhere")
        assets = {Path(reader.resolve(asset.href, str(path))) for asset in item.assets.values()}
        return source if _is_wanted(item, wanted) else None, assets


class _Reader:
    """Follows links. The credentials in the user's URL go to its own host, and to no other."""

    def __init__(self, start: str, trusted: bool) -> None:
        remote.guard_logs()
        self._start, self._trusted = start, trusted
        retries = Retry(
            remote.RETRIES,
            backoff_factor=remote.RETRY_DELAY,
            status_forcelist=remote.PASSING_STATUSES,
            allowed_methods=None,  # A search is sent by POST, and changes nothing.
            raise_on_status=False,
        )
        self._io = StacApiIO(
            request_modifier=self._sign, timeout=remote.TIMEOUT, max_retries=retries
        )

    def answers_in_json(self) -> bool:
        if re.search(r"\.(geo)?json$", urlsplit(self._start).path, re.IGNORECASE):
            return True
        try:
            with self._io.session.get(self._start, stream=True, timeout=remote.TIMEOUT) as reply:
                return reply.ok and next(reply.iter_content(64), b"").lstrip().startswith(b"{")
        except requests.RequestException:  # GDAL may have other settings, or will name the fault.
            return False

    def read(self, location: str) -> dict[str, Any]:
        if not is_url(location):
            return dict(json.loads(Path(location).read_bytes()))
        if not self._trusted:
            raise NeedsTrust(without_credentials(self._start), "it links to other machines")
        return dict(json.loads(self._io.request(location).removeprefix("\ufeff")))

    def resolve(self, href: str, base: str) -> str:
        if is_url(base):
            url = urljoin(base, href)
            if not re.match(r"(?:https?|s3|gs|az)://", url):
                raise ValueError("a link leads from the network to this machine")
            return self._signed(url)
        if href.startswith("file://"):
            return url2pathname(urlsplit(href).path)
        return href if is_url(href) else os.path.normpath(Path(base).parent / href)

    def source(self, address: str, item: pystac.Item, base: str) -> Source:
        return source_of(item, address, _date_of(item), lambda href: self.resolve(href, base))

    def walk(
        self, location: str, wanted: Wanted, item_id: str, visited: set[str]
    ) -> Iterator[_Found | InputError]:
        """The items, and the links that are broken."""
        if location in visited:
            return
        visited.add(location)
        document = self.read(location)
        links = [(link["rel"], link["href"]) for link in document.get("links", ())]
        if document.get("type") == "Feature":
            yield location, _item_of(document), location
        elif search := self._search_url(location, document):
            yield from self._search(search, location, document, wanted, item_id)
        else:
            if document.get("type") != "FeatureCollection":
                pystac.serialization.identify_stac_object(document)
            for feature in document.get("features", ()):
                yield self._listed(feature, location)
            for relation, href in links:
                if relation in ("item", "child", "items") or (
                    relation == "next" and "features" in document
                ):
                    linked = self.resolve(href, location)
                    try:
                        with _stac_errors(without_credentials(linked), linked):
                            yield from self.walk(linked, wanted, item_id, visited)
                    except InputError as error:
                        yield error

    def _search_url(self, location: str, document: dict[str, Any]) -> str | None:
        """Where to search, if this is an API's front page, its collection or its search."""
        if not is_http(location) or location != self._start:
            return None
        if urlsplit(location).path.rstrip("/").endswith("/search"):
            return location.partition("?")[0]
        relations = {link["rel"]: link["href"] for link in document.get("links", ())}
        if "search" not in relations and {"items", "root"} <= relations.keys():
            root = self.read(self.resolve(relations["root"], location))
            relations = {link["rel"]: link["href"] for link in root.get("links", ())}
        return urljoin(location, relations["search"]) if "search" in relations else None

    def _search(
        self, url: str, location: str, document: dict[str, Any], wanted: Wanted, item_id: str
    ) -> Iterator[_Found]:
        name, query = without_credentials(location), query_of(location)
        asked: dict[str, Any] = {key: query.get(key) for key in (*_SEARCH_PARAMETERS, "datetime")}
        asked["ids"] = [item_id] if item_id else asked["ids"]
        if document.get("type") == "Collection":
            asked["collections"] = [document["id"]]
        if wanted.area:
            area = wanted.area()
            is_simple = (
                shapely.count_coordinates(area) <= _MOST_SEARCH_POINTS
                and area.geom_type != "GeometryCollection"
            )
            asked["intersects"] = shapely.geometry.mapping(area if is_simple else area.envelope)
        elif "bbox" in query:
            asked["bbox"] = query["bbox"]
        elif not asked["ids"]:
            raise InputError(name, "this is a STAC API; `crsr map --aoi` searches it")
        if wanted.dates:
            ends = (datetime.date.min, datetime.date.max)
            days = [".." if day in ends else str(day) for day in wanted.dates]
            asked["datetime"] = None if days == ["..", ".."] else "/".join(days)
        # Cloud is judged here: a server's own filter would drop the items that do not state it.
        with warnings.catch_warnings(action="ignore"):
            found = []
            for method in ("POST", "GET"):
                search = ItemSearch(
                    url, method=method, stac_io=self._io, limit=_PAGE_ITEMS, **asked
                )
                try:
                    listed = (self._listed(item, location) for item in search.items_as_dicts())
                    kept = (entry for entry in listed if _is_wanted(entry[1], wanted))
                    found = list(islice(kept, MAX_FOUND_ITEMS + 1))
                    break
                except APIError as error:  # An API need offer only GET.
                    if method == "GET" or getattr(error, "status_code", 0) not in (404, 405, 501):
                        raise
        if len(found) > MAX_FOUND_ITEMS:
            raise UsageError(
                f"{name}: more than {MAX_FOUND_ITEMS:,} items match; give --dates or --max-cloud, "
                "a smaller --aoi, or the URL of one collection"
            )
        yield from sorted(found, key=lambda entry: (str(_date_of(entry[1])), entry[1].id))

    def _listed(self, feature: dict[str, Any], location: str) -> _Found:
        """An item in a list goes by its own URL, where the list is online and gives one."""
        item = _item_of(feature)
        own = next((link["href"] for link in feature.get("links", ()) if link["rel"] == "self"), "")
        if is_url(location) and own:
            return (own := self.resolve(own, location)), item, own
        return f"{location}#item={quote(item.id, safe='')}", item, own if is_http(own) else location

    def _sign(self, request: requests.Request) -> requests.Request:
        request.url = self._signed(str(request.url))
        return request

    def _signed(self, url: str) -> str:
        start, target = urlsplit(self._start), urlsplit(url)
        if (start.scheme, start.hostname, start.port) != (
            target.scheme,
            target.hostname,
            target.port,
        ):
            return url
        has = {
            *query_of(url),
            *query_of(without_credentials(self._start)),
            *_SEARCH_PARAMETERS,
            "datetime",
            "limit",
        }
        secrets = [
            pair for pair in start.query.split("&") if pair.partition("=")[0].lower() not in has
        ]
        query = "&".join(filter(None, [target.query, *secrets]))
        return target._replace(netloc=start.netloc, query=query).geturl()


@contextmanager
def _stac_errors(name: str, address: str) -> Iterator[None]:
    try:
        yield
    except APIError as error:
        status = getattr(error, "status_code", None)
        failure = re.search(
            r"refused|timed out|not known|resolve|aborted|reset|certificate", str(error)
        )
        cause = f"the connection failed ({failure[0] if failure else 'no answer'})"
        raise InputError(name, remote.describe_status(status) if status else cause) from None
    except OSError as error:
        link = f"{error.filename}: " * (error.filename not in (None, name))
        raise InputError(name, f"{link}{str(error.strerror).lower()}") from None
    except _MALFORMED as error:
        detail = without_addresses(f"{type(error).__name__}: {error}", address)[:120]
        raise InputError(name, f"this is not a STAC item or catalogue ({detail})") from None


def _item_of(feature: dict[str, Any]) -> pystac.Item:
    with warnings.catch_warnings(action="ignore"):  # of older versions, which it reads all the same
        return pystac.Item.from_dict(feature | {"links": []}, migrate=False)


def _date_of(item: pystac.Item) -> datetime.date | None:
    return first_date(str(item.datetime or item.properties.get("start_datetime")))


def _is_wanted(item: pystac.Item, wanted: Wanted) -> bool:
    cloud = item.properties.get("eo:cloud_cover")
    if wanted.max_cloud is not None and cloud is not None and cloud > wanted.max_cloud:
        return False
    if not wanted.takes_date(_date_of(item)):
        return False
    if wanted.area and item.geometry:
        return bool(
            wanted.area().intersects(shapely.make_valid(shapely.geometry.shape(item.geometry)))
        )
    return True
