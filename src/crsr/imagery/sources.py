"""What a scene is made from, known before any pixel is read."""

import datetime
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

from crsr.errors import InputError
from crsr.imagery.urls import is_local_file, without_credentials


class NeedsTrust(InputError):
    """A stranger's source that could make us open something else."""

    @classmethod
    def for_address(cls, name: str) -> Self:
        return cls(name, "it is not a file on this machine")


@dataclass(frozen=True)
class Part:
    """One raster of a scene, with what a catalogue or a product's name adds to its header."""

    location: str = field(repr=False)
    """A path, a URL or a service, perhaps with credentials: it is never stored or shown."""
    band: int | None = None
    """Where a scene has one file a band, the number by which `--bands` asks for this one."""
    scales: tuple[float, ...] = ()
    offsets: tuple[float, ...] = ()
    nodata: float | None = None
    bounds: tuple[float, float, float, float] | None = None
    """In a mosaic, its west, south, east and north, which spare opening it."""


@dataclass(frozen=True)
class Source:
    """A scene that has been found. `Scene.open` takes it, or its `address`."""

    address: str = field(repr=False)
    parts: tuple[Part, ...]
    kind: Literal["file", "bands", "mosaic"] = "file"
    """One raster, a file for each band, or files that lie side by side."""
    bands: tuple[int, ...] | None = None
    """Red, green and blue, where the files themselves do not say."""
    date: datetime.date | None = None

    @classmethod
    def of_file(cls, location: str) -> Self:
        return cls(location, (Part(location),))

    @property
    def name(self) -> str:
        """The address, fit for messages and layers."""
        return without_credentials(self.address)

    def made_absolute(self) -> Self:
        """For a process that has another working folder."""

        def absolute(location: str) -> str:
            return str(Path(location).absolute()) if is_local_file(location) else location

        parts = tuple(replace(part, location=absolute(part.location)) for part in self.parts)
        return replace(self, address=absolute(self.address), parts=parts)

    def blame(self, error: InputError) -> InputError:
        """The error under the scene's name, and then its file's if that has another."""
        if error.source == self.name:
            return error
        return type(error)(self.name, f"{Path(error.source).name}: {error.cause}")

    @property
    def is_plain_file(self) -> bool:
        return self.kind == "file" and self.address == self.parts[0].location

    @property
    def is_local(self) -> bool:
        return all(is_local_file(part.location) for part in self.parts)


@dataclass(frozen=True)
class Wanted:
    """Which of a catalogue's items are asked for."""

    area: Any = None
    """A function that gives the area as one shapely geometry, in degrees."""
    dates: tuple[datetime.date, datetime.date] | None = None
    """The first and the last day."""
    max_cloud: float | None = None
    """Per cent."""

    def takes_date(self, date: datetime.date | None) -> bool:
        """What has no date cannot be ruled out."""
        return not (self.dates and date) or self.dates[0] <= date <= self.dates[1]
