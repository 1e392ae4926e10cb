"""Which of a table's columns hold the image, the captions and the split.

A column is taken by its usual name only if no other could be the one meant. Otherwise the error
names both, and the user chooses with `columns`.
"""

import logging
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from crsr.datasets.dataset import split_named
from crsr.datasets.table import Table, as_text
from crsr.errors import InputError, UsageError

log = logging.getLogger(__name__)

Columns = Mapping[str, str | Sequence[str]]
"""For some of `ROLES`, the name of its column, or several names."""
ROLES = ("image", "caption", "split", "prediction", "against")

IMAGE_NAME = re.compile(r"[^,;\t|]+\.(jpe?g|jp2|png|tiff?|webp|bmp)", re.IGNORECASE)

# Names as `plain` leaves them. Of those for an image or a split, the first that has a value wins.
_FILE = (
    *("filename", "imagefilename", "imagefile", "imagename", "imgname", "file"),
    *("image", "images", "img", "photo", "picture"),
)
_PATH = ("imagepath", "imgpath", "filepath", "path", "folder")
_ID = ("cocoid", "imageid", "imgid")
_LAST_RESORT = ("name", "id")
_SPLIT = ("split", "subset", "partition", "set")
_REFERENCE = ("reference", "references")
CAPTION = (
    *("caption", "captions", "captiontext", "imagecaption", "prediction", "sentence"),
    *("sentences", "description", "descriptions", "text", *_REFERENCE, "raw"),
)

# These only ever raise doubt. No column is read because its name matches one.
_LIKE_A_CAPTION = re.compile(
    r"caption|sentence|descri|text|pred|generat|output|hyp|candidate|answer|response", re.IGNORECASE
)
_ABOUT_A_CAPTION = re.compile(r"(id|ids|source|author|type|lang|language|model)$")
_LIKE_A_SPLIT = re.compile(r"split|^k?fold$|^is(train|val|test)|holdout|heldout")
_SENTENCE = re.compile(r"[^\W\d]\w* \w+ \w")
_LETTER = re.compile(r"[^\W\d_]")


@dataclass(frozen=True)
class Fields:
    """The columns that are read. Each kind is in order of preference."""

    file: Sequence[str]
    path: Sequence[str]
    id: Sequence[str]
    last_resort: Sequence[str]
    captions: Sequence[str]
    split: Sequence[str]


class Wanted:
    """What a reader looks for: references (`caption`), or a system's captions."""

    def __init__(
        self,
        columns: Columns | None = None,
        role: Literal["caption", "prediction", "against"] = "caption",
    ) -> None:
        self.role = role
        self.named = {
            key: [names] if isinstance(names, str) else list(names)
            for key, names in (columns or {}).items()
        }
        if unknown := sorted(self.named.keys() - {*ROLES}):
            raise UsageError(f"a column is one of {', '.join(ROLES)}; got {unknown[0]!r}")

    def is_image(self, name: str) -> bool:
        usual = plain(name) in (*_FILE, *_PATH, *_ID, *_LAST_RESORT)
        return usual or bool(self._given("image", [name]))

    def is_header(self, names: Iterable[str]) -> bool:
        """Whether these names include one for an image, and one for a caption or for tags."""
        names = list(names)
        says = self._given(self.role, names) or {*map(plain, names)} & {*CAPTION, "main"}
        return bool(says) and any(map(self.is_image, names))

    def choose(self, table: Table, *, captions: bool = True) -> Fields:
        """Raises `InputError` if a column is missing, or if another could be the one meant."""
        if table.lines:
            first = next((line for line in table.lines if line.strip()), "")
            cause = "no header row names an 'image' and a 'caption' column"
            hint = "--columns image=NAME,caption=NAME takes other names"
            raise InputError(table.path, f"{cause}; it begins {first[:80]!r}. {hint}")
        names = table.names
        file, path, image_id, last = (_usual(names, n) for n in (_FILE, _PATH, _ID, _LAST_RESORT))
        # Predictions need not name their images under the heading that the references use.
        if self._given("image", names) or (self.role == "caption" and "image" in self.named):
            file, path, last = self._require("image", table), [], []
        elif table.records and not (file or path or image_id or last):
            raise _missing(table, "image")
        else:
            _check_one_image(table, file)
        taken = [*file, *path, *image_id, *last]
        split = self._split(table, taken) if self.role == "caption" else []
        said = self._captions(table, [*taken, *split]) if captions and table.records else []
        return Fields(file, path, image_id, last, said, split)

    def _given(self, role: str, names: Sequence[str]) -> list[str]:
        """Those of `names` that the user gave for a role. `caption` also gives `caption_1`."""
        found = []
        for given in filter(None, self.named.get(role, ())):
            exact = [name for name in names if name.casefold() == given.strip().casefold()]
            found += exact or [name for name in names if _family(name) == _squeezed(given)]
        return list(dict.fromkeys(found))

    def _require(self, role: str, table: Table) -> list[str]:
        if found := self._given(role, table.names):
            return found
        asked, names = _listed(self.named[role], " or "), _listed(table.names)
        raise InputError(table.path, f"it has no column {asked}; its columns are {names}")

    def _split(self, table: Table, taken: Sequence[str]) -> list[str]:
        if "split" in self.named:
            return self._require("split", table) if any(self.named["split"]) else []
        usual = [name for name in _usual(table.names, _SPLIT) if any(_texts(table, name))]
        if usual and plain(usual[0]) == "split" and len(_families(usual)) == len(usual):
            return usual[:1]
        if not usual and all(record.split for record in table.records):
            return []
        for name in table.names:
            if name not in (*taken, *usual[:1]) and _could_be_split(table, name):
                choices = f"{_option('split', name)}, or --columns split= for none"
                raise InputError(table.path, f"{name!r} could be the split; say {choices}")
        return usual

    def _captions(self, table: Table, taken: Sequence[str]) -> list[str]:
        if self.role in self.named:
            return self._require(self.role, table)
        spoken_for = {name for role in self.named for name in self._given(role, table.names)}
        free = [name for name in table.names if name not in {*taken, *spoken_for}]
        if self.role != "caption":
            free = [name for name in free if plain(name) not in _REFERENCE]
        worded = [name for name in free if any(map(_LETTER.search, _texts(table, name)))]
        usual = _usual(worded, CAPTION) or _usual(free, CAPTION)
        if not usual and self.role != "caption":  # a predictions file shaped like the references
            usual = self._given("caption", table.names)
            if usual and worded:
                raise _doubt(table, self.role, [usual[0], *worded])
        if not usual:
            raise _missing(table, self.role)
        chosen = [name for name in usual if _family(name) == _family(usual[0])]
        others = [name for name in worded if name not in chosen]
        rivals = [name for name in others if name in usual or _is_named_like_a_caption(name)]
        # crsr's own listings and tables of tags have rows of words beside the caption.
        if {"in_domain", "unsure"}.isdisjoint(table.names):
            prose = [name for name in others if name not in rivals and _is_prose(table, name)]
            if self.role != "caption":  # or the truth could be scored against itself
                rivals += prose
            elif prose and not rivals:
                message = "%s: the captions are %r, and %s is not read (see --columns)"
                log.warning(message, table.path, chosen[0], _listed(prose))
        if rivals:
            raise _doubt(table, self.role, [chosen[0], *rivals])
        return chosen


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    """`Caption 2`, `caption (en)` and `CAPTION` are all `caption`."""
    return re.sub(r"\(.*\)|[\W\d_]", "", name.lower())


def _squeezed(name: str) -> str:
    return re.sub(r"[^\w#]|_", "", name.casefold())


def _family(name: str) -> str:
    """Numbered columns are one family. `caption (en)` and `caption #` are each their own."""
    return re.sub(r"#?\d+$", "", _squeezed(name))


def _families(names: Iterable[str]) -> set[str]:
    return set(map(plain, names))


def _usual(names: Sequence[str], usual: Sequence[str]) -> list[str]:
    return sorted((n for n in names if plain(n) in usual), key=lambda n: usual.index(plain(n)))


def _texts(table: Table, name: str) -> Iterator[str]:
    """A column's values as text, with a list or an object standing for what it holds."""
    return (_flattened(record.values.get(name)) for record in table.records)


def _flattened(value: Any) -> str:
    if isinstance(value, dict | list):
        return ",".join(map(_flattened, value.values() if isinstance(value, dict) else value))
    return "" if isinstance(value, bool) else as_text(value)


def _is_named_like_a_caption(name: str) -> bool:
    return bool(_LIKE_A_CAPTION.search(name)) and not _ABOUT_A_CAPTION.search(plain(name))


def _is_prose(table: Table, name: str) -> bool:
    return 2 * sum(bool(_SENTENCE.search(t)) for t in _texts(table, name)) > len(table.records)


def _could_be_split(table: Table, name: str) -> bool:
    if _LIKE_A_SPLIT.search(plain(name)):
        return any(record.values.get(name) not in (None, "") for record in table.records)
    values = (record.values.get(name) for record in table.records)
    splits = {split_named(value) for value in values if isinstance(value, str) and value}
    # A column of classes may hold "train" among others.
    return len(splits - {None}) > 1 or (len(splits) == 1 and None not in splits)


def _check_one_image(table: Table, names: Sequence[str]) -> None:
    for record in table.records if len(names) > 1 else ():
        texts = {name: as_text(record.values.get(name)) for name in names}
        files = {re.split(r"[/\\]", t)[-1]: n for n, t in texts.items() if IMAGE_NAME.fullmatch(t)}
        if len(files) > 1:
            raise _doubt(table, "image", list(files.values()))


def _doubt(table: Table, role: str, names: Sequence[str]) -> InputError:
    cause = f"{_listed(names, ' or ')} could be meant; choose one, as in {_option(role, names[-1])}"
    return InputError(table.path, cause)


def _missing(table: Table, role: str) -> InputError:
    usual = "image" if role == "image" else "caption"
    cause = f"it has no {usual!r} column, only {_listed(table.names)}"
    return InputError(table.path, f"{cause}; name one with --columns {role}=NAME")


def _option(role: str, name: str) -> str:
    return f"--columns {shlex.quote(f'{role}={name}')}"


def _listed(names: Sequence[str], joint: str = ", ") -> str:
    return joint.join(repr(name[:60]) for name in names[:20])
