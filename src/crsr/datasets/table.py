"""Records of named values, whichever file, folder or object they came from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple


class Record(NamedTuple):
    place: str
    """Where it is, for messages: `line 7`, `record 3`."""
    values: dict[str, Any]
    split: str = ""
    """The split of the group or the folder that it is in, if that names one."""
    folder: str = ""
    """The subfolder that its file name is relative to."""


@dataclass(frozen=True)
class Table:
    path: Path
    """The file or folder, or a name such as `<DataFrame>`."""
    checksum: str
    records: list[Record] = field(repr=False)
    lines: list[str] = field(default_factory=list, repr=False)
    """In place of records, for text with no columns: its lines, or a JSON list of strings."""

    @property
    def names(self) -> list[str]:
        """The names of its columns."""
        return list(dict.fromkeys(name for record in self.records for name in record.values))


def as_text(value: Any) -> str:
    """A name or an id as text, so that 12, 12.0 and "12" are equal. Anything else is empty."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).strip() if isinstance(value, str | int | Path) else ""
