"""The folder in which a running job saves each chunk, and from which it resumes."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import pyarrow as pa
from filelock import FileLock, Timeout

from crsr.errors import CrsrError
from crsr.maps.captioning import Part

_FAILED = {b"failed": b"true"}


class Journal:
    """Parts are named by their chunks' keys, so a job can only ever find its own."""

    def __init__(self, output: Path) -> None:
        self.output = output
        self.folder = output.with_name(f"{output.name}.crsr-partial")
        self.is_needed = True

    @classmethod
    @contextmanager
    def open(cls, output: Path) -> Iterator[Self]:
        """Hold the journal of an output. The system frees the lock if the process is killed."""
        journal = cls(output)
        journal.folder.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(journal.folder / "lock", blocking=False).acquire()
        except Timeout:
            raise CrsrError(f"another crsr job is writing {output}") from None
        try:
            with held:
                for staging in journal.folder.glob(".crsr-*"):  # A killed run's half-written layer.
                    shutil.rmtree(staging)
                yield journal
        finally:
            if not (journal.is_needed and any(journal.folder.glob("*.part"))):
                shutil.rmtree(journal.folder, ignore_errors=True)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Tell whoever meets a full disk that the work so far is safe."""
        try:
            yield
        except OSError as error:
            raise CrsrError(
                f"{self.output} could not be written ({error.strerror or error}); "
                "the same command resumes the job"
            ) from error

    def save(self, part: Part) -> None:
        if part.rows is None:
            return
        schema = part.rows.schema.with_metadata(_FAILED if part.failures else {})
        staged = self.folder / "next"
        with self.writing(), staged.open("wb") as file:
            with pa.ipc.new_file(file, schema) as writer:
                writer.write_table(part.rows)
            file.flush()
            os.fsync(file.fileno())
        staged.replace(self._path(part.key))

    def read(self, key: str) -> pa.Table:
        return pa.ipc.open_file(self._path(key).read_bytes()).read_all()

    def saved_ids(self, key: str) -> list[str] | None:
        """The tile ids of a chunk that is done; None if it is absent, damaged or met a failure."""
        with suppress(OSError, pa.ArrowException):
            rows = self.read(key)
            if rows.schema.metadata != _FAILED:
                return list(rows["tile_id"].to_pylist())
        return None

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.part"
