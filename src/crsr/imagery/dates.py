"""The day on which imagery was taken."""

import calendar
import datetime
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import PurePath

from crsr.errors import UsageError

_DAY = re.compile(
    r"(?<![\d.])(19[3-9]\d|20\d\d)([-_:.]?)([01]\d)\2([0-3]\d)(?:(?!\d)|(?=[0-2]\d[0-5]\d[0-5]\d))"
)
_TAKEN = re.compile(
    r"acquisition_?(?:start_?)?(?:date|time|datetime)|(?:date_?)?acquired|(?:capture|imaging)_?date"
    r"|(?:product|sensing)_(?:start_)?time|exif_datetimeoriginal|nitf_idatim|date",
    re.IGNORECASE,
)
_EDITORS = re.compile(r"photoshop|gimp|lightroom|affinity|magick", re.IGNORECASE)


def date_of(name: str, tags: Mapping[str, str]) -> datetime.date | None:
    """From a tag that says when it was taken, the file's name, or TIFF's own date."""
    taken = [value for key, value in tags.items() if _TAKEN.fullmatch(key)]
    # An editor stamps the day on which it saved the file.
    is_edited = _EDITORS.search(tags.get("TIFFTAG_SOFTWARE", ""))
    saved = "" if is_edited else tags.get("TIFFTAG_DATETIME", "")
    candidates = [*map(first_date, taken), date_in_name(name), first_date(saved)]
    return next(filter(None, candidates), None)


def date_in_name(path: str) -> datetime.date | None:
    name = PurePath(path.partition("?")[0]).name
    # Until December 2016, Sentinel-2's names began with the day of processing.
    return first_date(name.partition("_V")[2] if re.match(r"S2._(OPER|USER)_", name) else name)


def first_date(text: str) -> datetime.date | None:
    """The first day written as 20200831, 2020-08-31 or 2020:08:31 that is not in the future."""
    for year, _, month, day in _DAY.findall(text):
        with suppress(ValueError):
            date = datetime.date(int(year), int(month), int(day))
            if date <= datetime.date.today() + datetime.timedelta(days=1):
                return date
    return None


def parse_dates(text: str) -> tuple[datetime.date, datetime.date]:
    """The first and last day of `2020`, `2020-06/2020-08` or `2020-06-15/..`. Raises UsageError."""
    start, slash, end = text.strip().partition("/")
    with suppress(ValueError):
        first, last = _period(start)[0], _period(end if slash else start)[1]
        if first <= last:
            return first, last
    raise UsageError(f"--dates takes 2020, 2020-06/2020-08 or 2020-06-15/..; got {text!r}")


def _period(text: str) -> tuple[datetime.date, datetime.date]:
    if text in ("", ".."):
        return datetime.date.min, datetime.date.max
    if re.fullmatch(r"\d{4}", text):
        return datetime.date(int(text), 1, 1), datetime.date(int(text), 12, 31)
    if re.fullmatch(r"\d{4}-\d\d", text):
        first = datetime.date.fromisoformat(f"{text}-01")
        return first, first.replace(day=calendar.monthrange(first.year, first.month)[1])
    return datetime.date.fromisoformat(text), datetime.date.fromisoformat(text)
