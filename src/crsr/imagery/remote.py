"""Reading over a network: trying again, finding the real cause, and keeping URLs out of logs."""

import logging
import re
import threading
import time
from collections.abc import Callable
from functools import cache
from http.client import responses
from typing import TypeVar

from crsr.errors import InputError
from crsr.imagery.urls import without_addresses

Result = TypeVar("Result")

RETRIES = 3
RETRY_DELAY = 0.5
"""Seconds before the first retry. Each wait is twice the last."""
TIMEOUT = 120
CONNECTIONS = 6
"""To one server at a time, which is what a browser allows itself."""
PASSING_STATUSES = (408, 429, 500, 502, 503, 504)

_GDAL_LOGS = ("rasterio._env", "rasterio._err")
_OTHER_LOGS = (
    *("rasterio._base", "rasterio._io", "rasterio._warp", "rasterio.env"),
    *("urllib3.connectionpool", "urllib3.util.retry", "pystac_client.stac_api_io"),
)
_STATUS = re.compile(r"(?:response|status|error)[_ ]code ?[:=] ?([1-5]\d\d)")
_BROKEN_LINK = re.compile(
    r"(?:response_code=\d+,? (?:msg=)?|CURL error: |status code: (?:0|20\d), error: (?!\(null))"
    r"(?!HTTP)([A-Za-z].+)"
)
_thread = threading.local()


def describe_status(status: int) -> str:
    hint = "; check that its token or signature is still good" if status in (401, 403) else ""
    return f"the server answered {status} {responses.get(status, '')}".strip() + hint


def with_retries(attempt: Callable[[int], Result], retries: int, delay: float) -> Result:
    """Call `attempt(0)`, then `attempt(1)` and so on for as long as the network is to blame.

    GDAL calls a failed request a damaged image, and tells the truth only in its debug messages.
    So a failure always gets a second attempt, which is to have them switched on.
    """
    guard_logs()
    number = 0
    while True:
        _thread.messages = messages = list[str]()
        try:
            return attempt(number)
        except InputError as error:
            cause, may_pass = _network_fault(messages)
            if number > 0 and (not may_pass or number >= retries):
                raise (InputError(error.source, cause) if cause else error) from None
        finally:
            _thread.messages = None
        time.sleep(delay * 2**number if may_pass else 0)
        number += 1


def _network_fault(messages: list[str]) -> tuple[str | None, bool]:
    """What went wrong last, if anything, and whether waiting could mend it."""
    for message in reversed(messages):
        if (status := _STATUS.search(message)) and int(status[1]) >= 400:
            return describe_status(int(status[1])), int(status[1]) in PASSING_STATUSES
        # GDAL itself hangs up on a GET that was sent only to learn the file's size.
        if (broken := _BROKEN_LINK.search(message)) and "writing" not in message:
            detail = without_addresses(broken[1]).rpartition("msg=")[2].rstrip(".'")
            return f"the connection failed ({detail})", True
    return None, False


@cache
def guard_logs() -> None:
    """The libraries log whole URLs, signatures and all, to whatever handlers a program has."""
    for name in (*_GDAL_LOGS, *_OTHER_LOGS):
        logger = logging.getLogger(name)
        logger.addFilter(_LogGuard(logger))
        if name in _GDAL_LOGS:
            logger.setLevel(logging.DEBUG)


class _LogGuard(logging.Filter):
    def __init__(self, logger: logging.Logger) -> None:
        super().__init__()
        self._own_level, self._parent = logger.level, logger.parent or logger
        self._is_gdal = logger.name in _GDAL_LOGS

    def filter(self, record: logging.LogRecord) -> bool:
        message = record.getMessage()
        record.msg, record.args = without_addresses(message), ()
        if not self._is_gdal:
            return True
        if (messages := getattr(_thread, "messages", None)) is not None:
            messages.append(message)
        # These loggers were opened wide for our sake; the program still sees what it asked for.
        return record.levelno >= (self._own_level or self._parent.getEffectiveLevel())
