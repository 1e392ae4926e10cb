"""Finding the images that a caption file names."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath

from crsr.errors import InputError
from crsr.imagery.finding import image_files

_IMAGE_FOLDER = re.compile(r"image|img|photo|picture|tile|chip", re.IGNORECASE)
_SPLIT_FOLDER = re.compile(
    r"(images?[_-])?(train(ing)?|val(id|idation)?|test(ing)?)\d*([_-]images?)?", re.IGNORECASE
)
_CAPTION_FOLDER = re.compile(r"annotations?|captions?|labels?", re.IGNORECASE)


def locate_images(
    filenames: Sequence[str], caption_file: Path, images: str | os.PathLike[str] | None
) -> list[Path]:
    """Each image's path, in the one place that holds most of them. It need not exist."""
    if images and not Path(images).is_dir():
        raise InputError(images, "not a folder of images")
    beside = caption_file if caption_file.is_dir() else caption_file.parent
    places = [(Path(images), [Path(images)])] if images else list(_usual_places(beside))
    # One place serves the whole file, so that a namesake elsewhere never stands in for an image.
    finds = [(folder, _find(filenames, folder, searched)) for folder, searched in places]
    home, best = max(finds, key=lambda find: len(find[1]))
    if best and home != places[0][0]:
        for folder, found in finds:
            if found.keys() == best.keys() and _are_other_files(found, best):
                cause = f"its images could be in {home} or {folder}; choose with --images"
                raise InputError(caption_file, cause)
    return [best.get(name) or home / name for name in filenames]


def _are_other_files(ones: dict[str, Path], others: dict[str, Path]) -> bool:
    return any(not ones[name].samefile(others[name]) for name in ones)


def _find(filenames: Sequence[str], folder: Path, searched: Sequence[Path]) -> dict[str, Path]:
    # Unlike `Path.is_file`, this does not raise on a name that is too long.
    found = {name: folder / name for name in filenames if os.path.isfile(folder / name)}  # noqa: PTH113
    rest = [name for name in filenames if name not in found]
    return found | _search(rest, searched) if rest else found


def _usual_places(beside: Path) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder that names may be relative to, with the paths to search if they are not."""
    roots = [beside]
    if _CAPTION_FOLDER.fullmatch(beside.absolute().name):
        roots.append(beside.absolute().parent)
    for root in roots:
        # The root itself is never walked: it may be a home folder, or hold other datasets.
        children = sorted(root.glob("*"))
        yield root, [c for c in children if c.is_file() or _SPLIT_FOLDER.fullmatch(c.name)]
        yield from ((c, [c]) for c in children if c.is_dir() and _IMAGE_FOLDER.search(c.name))


def _search(filenames: Sequence[str], searched: Sequence[Path]) -> dict[str, Path]:
    """Match names to the ends of paths, whatever their letter case, with or without a suffix."""
    by_name: dict[str, list[Path]] = {}
    for path in image_files(searched):
        for name in (path.name, path.stem):
            by_name.setdefault(_folded(name), []).append(path)

    # Absolute paths come from another machine: only what tells them apart is of use here.
    absolute = {name for name in filenames if PureWindowsPath(name).root}
    shared = os.path.commonprefix(list(absolute)).rfind("/") + 1  # noqa: RUF071
    found = {}
    for name in filenames:
        folder, base = posixpath.split(_folded(name[shared:] if name in absolute else name))
        matches = [
            path
            for path in by_name.get(base, ())
            if not folder or _folded(path.absolute().parent.as_posix()).endswith(f"/{folder}")
        ]
        if len(matches) > 1:
            raise InputError(name, f"could be {matches[0]} or {matches[1]}; give more of its path")
        if matches:
            found[name] = matches[0]
    return found


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
