"""A user's marks and corrected captions, in the one file that the server writes."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ConfigDict, ValidationError

from crsr.errors import CrsrError, InputError
from crsr.files import atomic_path
from crsr.maps.layer import Layer

SUFFIX = ".crsr-notes.json"


class Note(BaseModel):
    """All that has been said of one tile."""

    model_config = ConfigDict(extra="allow")

    tile_id: str
    source: str | None
    bounds: tuple[float, float, float, float] | None
    """With `source`, it finds the tile after another model has mapped it under another id."""
    marks: dict[str, bool] = {}
    caption: str | None = None


class _File(BaseModel):
    crsr_notes: Literal[1]
    """The format's version."""
    tiles: list[Note]


class Notes:
    """Notes on tiles that the layer no longer has stay in the file. Threads may share this."""

    def __init__(self, layer: Layer) -> None:
        path = layer.path.absolute()
        self.path = path.with_name(path.name + SUFFIX)
        self._layer, self._lock = layer, threading.RLock()
        self._text: bytes | None = None
        self._notes: list[tuple[int | None, Note]] = []

    def by_row(self) -> dict[int, Note]:
        """Raises InputError if the file cannot be read, or is not one of notes."""
        with self._lock:
            self._refresh()
            return {row: note for row, note in self._notes if row is not None}

    def marks(self, name: str) -> dict[int, bool]:
        return {row: note.marks[name] for row, note in self.by_row().items() if name in note.marks}

    def corrections(self) -> dict[int, str]:
        return {row: note.caption for row, note in self.by_row().items() if note.caption}

    def mark(self, row: int, name: str, match: bool | None) -> None:
        """Say whether a tile holds a thing. None takes the mark away."""

        def marked(note: Note) -> Note:
            marks = {n: x for n, x in (note.marks | {name: match}).items() if x is not None}
            return note.model_copy(update={"marks": marks})

        self._change(row, marked)

    def correct(self, row: int, caption: str | None) -> None:
        self._change(row, lambda note: note.model_copy(update={"caption": caption}))

    def _change(self, row: int, change: Callable[[Note], Note]) -> None:
        with self._lock:
            old = self.by_row().get(row)
            notes = [pair for pair in self._notes if pair[1] is not old]
            if (new := change(old or self._blank(row))).marks or new.caption:
                notes.append((row, new))
            file = _File(crsr_notes=1, tiles=[note for _, note in notes])
            text = file.model_dump_json(indent=1).encode()
            try:
                with atomic_path(self.path) as draft:
                    draft.write_bytes(text)
            except OSError as error:
                cause = (error.strerror or str(error)).lower()
                raise CrsrError(
                    f"not saved: {self.path.name} cannot be written ({cause})"
                ) from None
            self._text, self._notes = text, notes

    def _blank(self, row: int) -> Note:
        bounds = self._layer.bounds[row]
        return Note(
            tile_id=self._layer.tiles["tile_id"][row].as_py(),
            source=self._layer.column("source")[row].as_py(),
            bounds=bounds.tolist() if np.isfinite(bounds).all() else None,
        )

    def _refresh(self) -> None:
        """Read the file each time, since another server may be writing it too."""
        if (text := _content(self.path)) == self._text:
            return
        try:
            notes = _File.model_validate_json(text).tiles if text else []
        except ValidationError:
            cause = "this is not a file of notes that crsr can read; mend it, or move it away"
            raise InputError(self.path.name, cause) from None
        ids = pa.array([note.tile_id for note in notes], pa.string())
        rows = pc.index_in(ids, self._layer.tiles["tile_id"].combine_chunks()).to_pylist()
        self._text = text
        self._notes = [
            (self._row_at(note) if row is None else row, note)
            for row, note in zip(rows, notes, strict=True)
        ]

    def _row_at(self, note: Note) -> int | None:
        if note.bounds is None:
            return None
        slack = (note.bounds[2] - note.bounds[0]) / 1000
        rows = np.flatnonzero(np.abs(self._layer.bounds[:, 0] - note.bounds[0]) <= slack)
        rows = rows[(np.abs(self._layer.bounds[rows] - note.bounds) <= slack).all(axis=1)]
        sources = self._layer.column("source").take(rows).to_pylist()
        return int(rows[sources.index(note.source)]) if note.source in sources else None


def _content(path: Path) -> bytes | None:
    try:
        if path.exists() and not path.is_file():
            raise InputError(path.name, "this is not a regular file; move it away")
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(path.name, (error.strerror or str(error)).lower()) from None
