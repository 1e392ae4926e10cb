"""A text file as a table: JSON, JSON Lines, CSV, or one caption a line."""

import io
import logging
import re
from pathlib import Path

import chardet

from crsr.datasets.csv_records import find_header, read_csv
from crsr.datasets.fields import Wanted
from crsr.datasets.json_records import read_json
from crsr.datasets.table import Table
from crsr.errors import InputError
from crsr.files import checksum

log = logging.getLogger(__name__)

MAX_FILE_BYTES = 1 << 30
# Unicode, and the code pages in which Windows saves text. DOS's and IBM's only add wrong guesses.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
    *("cp874", "cp932", "cp949", "gb18030", "big5"),
)
_IS_JSON = {".json": True, ".jsonl": True, ".csv": False, ".tsv": False}
_NOT_TEXT = "not a text file in a known encoding; save it as CSV UTF-8 or JSON"
_FOREIGN_TEXT = re.compile(r"[^\x00-\x7f]")


def read_text_table(path: Path, wanted: Wanted) -> Table:
    """Raises `InputError`."""
    text = read_text(path)
    try:
        if _IS_JSON.get(path.suffix.lower(), text.lstrip()[0] in "{["):
            return Table(path, checksum(path), *read_json(text, wanted))
        if header := find_header(text, wanted):
            return Table(path, checksum(path), list(read_csv(text, header)))
    except RecursionError as error:
        raise InputError(path, "the JSON is nested too deeply to be a caption file") from error
    except ValueError as error:
        raise InputError(path, str(error)) from error
    lines = [line.rstrip("\n") for line in io.StringIO(text, newline=None)]
    return Table(path, checksum(path), [], lines)


def read_text(path: Path) -> str:
    """The text of a file, which is never blank. Raises `InputError`."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(path, f"larger than the limit of {MAX_FILE_BYTES >> 20} MB")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(path, error.strerror or "cannot be read") from error
    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    encoding = found["encoding"] or "utf-8"
    try:
        text = data.decode(encoding)
    except UnicodeError as error:
        raise InputError(path, _NOT_TEXT) from error
    if "\0" in text:
        raise InputError(path, _NOT_TEXT)
    if not text.strip():
        raise InputError(path, "the file is empty")
    if not encoding.lower().startswith("utf") and (sample := _FOREIGN_TEXT.search(text)):
        # No file says which code page it is in, so only its owner can tell a wrong guess.
        message = "%s: not Unicode, so read as %s: %r. If that is garbled, save it as UTF-8"
        line = text[text.rfind("\n", 0, sample.start()) + 1 : sample.start() + 30].splitlines()[0]
        log.warning(message, path, encoding, line[-60:])
    return text
