"""A tile's `source`: a path from the layer's folder, or a URL without its credentials."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from crsr.imagery.finding import file_behind, one_source
from crsr.imagery.sources import Part, Source
from crsr.imagery.urls import is_local_file


def relative_source(source: str, folder: Path) -> str:
    """What a layer in `folder` records for a scene."""
    if not is_local_file(source):
        return source
    try:
        return Path(os.path.relpath(source, folder)).as_posix()
    except ValueError:  # On Windows, no path leads from one drive to another.
        return Path(source).absolute().as_posix()


def input_files(given: Iterable[str | os.PathLike[str]], sources: Sequence[Source]) -> list[str]:
    """What a job reads, and so must not write over. A layer may lie in a folder of scenes."""
    names = [*(os.fspath(name) for name in given), *(source.address for source in sources)]
    names += [part.location for source in sources for part in source.parts]
    files = (file_behind(name) for name in names if is_local_file(name))
    return [file for file in files if os.path.isfile(file)]  # noqa: PTH113 (it never raises)


def folder_record(sources: Iterable[str], folder: Path) -> dict[str, str]:
    """Metadata that finds scenes outside the layer's folder, should the folder move alone."""
    reaches_out = any(source and source.startswith("../") for source in sources)
    return {"folder": str(folder.absolute())} if reaches_out else {}


def mosaic_record(recorded: Iterable[Sequence[str]]) -> dict[str, list[list[str]]]:
    """Metadata that lists the files of each mosaic, whose tiles each name only one of them."""
    mosaics = [list(files) for files in recorded if len(files) > 1]
    return {"mosaics": mosaics} if mosaics else {}


def mosaics_of(metadata: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
    """For each `source` that is part of a mosaic, all the files of that mosaic."""
    listed = metadata.get("mosaics")
    lists = (
        [tuple(map(str, files)) for files in listed if isinstance(files, list)]
        if isinstance(listed, list)
        else []
    )
    return {file: files for files in lists for file in files}


def resolve_source(source: str, folder: Path, first_folder: str | None) -> str:
    """Where a recorded scene is now: it moved with the layer, or stayed behind when that moved."""
    if not is_local_file(source):
        return source
    folders = [folder.absolute(), folder.resolve(), *([Path(first_folder)] if first_folder else [])]
    places = [os.path.normpath(start / source) for start in folders]
    return next((place for place in places if Path(file_behind(place)).exists()), places[0])


def scene_source(locations: Sequence[str], *, trusted: bool) -> Source:
    """What `Scene.open` takes, for one resolved `source` or for all those of a mosaic."""
    if len(locations) == 1:
        return one_source(locations[0], trusted=trusted)
    return Source(locations[0], tuple(map(Part, locations)), "mosaic")
