"""The scenes in what a user names: files, folders, archives, catalogues and services."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby, islice
from pathlib import Path

from crsr.errors import InputError
from crsr.imagery.archives import archive_of, is_archive, members
from crsr.imagery.products import PRODUCT_NAME, RASTER_SUFFIXES, RESOLUTION_FOLDER, scenes_among
from crsr.imagery.sources import NeedsTrust, Source, Wanted
from crsr.imagery.urls import is_http, is_local_file, is_service, query_of, without_credentials

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".gif", ".bmp"}
    | {".tif", ".tiff", ".gtif", ".gtiff", ".geotiff", ".cog", ".jp2", ".j2k", ".vrt"}
    | {".img", ".ntf", ".nitf", ".bil", ".bip", ".bsq", ".pix", ".mbtiles"}
    # Seldom readable, but an error is better than passing over somebody's imagery in silence.
    | {".ecw", ".sid", ".heic"}
)
_SYSTEM_FOLDERS = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN"})
_JSON_NAME = re.compile(r"\.(?:geo)?json(?:#item=.*)?$", re.IGNORECASE)
_LARGEST_ITEM_BYTES = 1 << 20
_EVERYTHING = Wanted()


def find_images(paths: Iterable[str | os.PathLike[str]]) -> Iterator[str]:
    """A name for each scene in some files, folders, archives, STAC catalogues and URLs.

    Files and URLs come as given, and what is under a folder in sorted order. Band files give one
    name for their scene. What holds no image, or cannot be listed, is itself yielded, so that
    reading it reports the fault in its turn and the other inputs go on.
    """
    for given, found in _Finder(_EVERYTHING, trusted=True).find(paths):
        yield found.address if isinstance(found, Source) else given


def find_scenes(
    paths: Iterable[str | os.PathLike[str]], wanted: Wanted = _EVERYTHING
) -> Iterator[Source | InputError]:
    """The scenes of `find_images`, and the faults met in looking. `wanted` selects STAC items."""
    return (found for _, found in _Finder(wanted, trusted=True).find(paths))


def one_source(address: str, *, trusted: bool = True) -> Source:
    """The scene that a name stands for. Raises InputError if that is none, or several."""
    if not trusted and not is_local_file(address):
        raise NeedsTrust.for_address(without_credentials(address))
    found = [scene for _, scene in islice(_Finder(_EVERYTHING, trusted).find([address]), 2)]
    if isinstance(first := found[0], InputError):
        raise first
    if _is_folder(address) and first.address != address:
        raise InputError(address, "this is a folder, and no image was taken from it")
    if len(found) > 1:
        cause = f"it holds several scenes; name one, such as {first.name}"
        raise InputError(without_credentials(address), cause)
    return first


def image_files(paths: Iterable[Path]) -> Iterator[Path]:
    """The image files among some paths and under them, whatever scenes they make."""
    for path in paths:
        yield from filter(_is_image, _files_under(path, set()) if path.is_dir() else [path])


def file_behind(address: str) -> str:
    """The file or folder whose presence shows that a local scene is there."""
    path = Path(re.sub(r"#item=.*", "", address) if _JSON_NAME.search(address) else address)
    return str(archive_of(str(path)) or (path.parent if _is_pattern(str(path)) else path))


@dataclass(frozen=True)
class _Finder:
    wanted: Wanted
    trusted: bool

    def find(
        self, paths: Iterable[str | os.PathLike[str]]
    ) -> Iterator[tuple[str, Source | InputError]]:
        """Each scene or fault, and what it was found under."""
        for are_rasters, group in groupby((os.fspath(path) for path in paths), _is_raster_file):
            if are_rasters:  # as a shell's `*.tif` gives them
                named = list(group)
                scenes = scenes_among(list(map(Path, named)), is_delivery=False, check=self.trusted)
                for name in named:
                    if (scene := scenes.get(Path(name))) is not None:
                        yield name, Source.of_file(name) if scene.is_plain_file else scene
                continue
            for given in group:
                try:
                    yield from ((given, found) for found in self._expand(given))
                except InputError as error:
                    yield given, error

    def _expand(self, given: str) -> Iterator[Source | InputError]:
        scenes: Iterator[Source | InputError]
        if _is_folder(given):
            scenes = self._in_folder(given, visited=set())
        elif is_local_file(given) and is_archive(Path(given)):
            scenes = self._in_product(given, members(Path(given)))
        elif _is_pattern(given):
            folder, archive = Path(given).parent, archive_of(given)
            files = members(archive) if archive else list(_files_under(folder, set(), depth=1))
            sets = scenes_among(list(filter(_is_image, files)), is_delivery=True, check=False)
            scenes = (scene for scene in sets.values() if Path(scene.address) == Path(given))
        elif self._may_be_stac(given):
            from crsr.imagery import stac

            scenes = stac.find_items(given, self.wanted, trusted=self.trusted)
        else:
            scenes = iter(())
        yield next(scenes, Source.of_file(given))
        yield from scenes

    def _may_be_stac(self, given: str) -> bool:
        if is_local_file(given):
            return _JSON_NAME.search(given) is not None
        names = [given.partition("#")[0].partition("?")[0], *query_of(given).values()]
        return (
            is_http(given) and not is_service(given) and not any(map(_is_image, map(Path, names)))
        )

    def _in_product(self, given: str, files: Sequence[Path]) -> Iterator[Source]:
        """A scene of band files that is alone in its folder or archive goes by that name."""
        images = [
            file
            for file in files
            if _is_image(file) and not any(map(_is_hidden, file.relative_to(given).parts))
        ]
        # The rest of a Sentinel-2 product is masks, previews and the pictures of a web page.
        images = [file for file in images if "IMG_DATA" in file.parts] or images
        if not images and is_archive(Path(given)):
            raise InputError(given, "there is no image in this archive")
        scenes = scenes_among(images, is_delivery=True, check=self.trusted)
        for _, scene in sorted(scenes.items()):
            is_alone = len(scenes) == 1 and scene.kind == "bands"
            yield replace(scene, address=given) if is_alone else scene

    def _in_folder(self, given: str, visited: set[Path]) -> Iterator[Source]:
        folder = Path(given)
        try:
            children = _children(folder, visited)
        except OSError:
            yield Source.of_file(given)
            return
        names = {path.name for path, _ in children}
        if folder.suffix == ".SAFE" or any(map(RESOLUTION_FOLDER.fullmatch, names)):
            yield from self._in_product(given, list(_files_under(folder, set())))
            return
        files = [path for path, is_folder in children if not is_folder]
        items, described = self._items_among(files)
        images = [file for file in files if _is_image(file) and file not in described]
        scenes = items | scenes_among(images, is_delivery=True, check=self.trusted)
        for path, is_folder in children:
            if is_folder:
                yield from self._in_folder(str(path), visited)
            elif (scene := scenes.get(path)) is not None:
                is_alone = len(scenes) == 1 and not any(is_folder for _, is_folder in children)
                yield replace(scene, address=given) if is_alone and scene.kind == "bands" else scene
            elif (
                PRODUCT_NAME.match(path.name) and is_archive(path) and not _is_unpacked(path, names)
            ):
                try:
                    yield from self._in_product(str(path), members(path))
                except InputError:  # Opening it by its own name reports the fault.
                    yield Source.of_file(str(path))

    def _items_among(self, files: Sequence[Path]) -> tuple[dict[Path, Source], set[Path]]:
        """The STAC items whose imagery lies here, and all the files that they account for."""
        items, described = dict[Path, Source](), set[Path]()
        if any(file.suffix.lower() in RASTER_SUFFIXES for file in files):
            for file in filter(_mentions_stac, files):
                from crsr.imagery import stac

                with suppress(InputError):
                    scene, assets = stac.local_item(file, self.wanted)
                    described |= assets
                    items |= {file: scene} if scene else {}
        return items, described


def _children(folder: Path, visited: set[Path]) -> list[tuple[Path, bool]]:
    """Each entry that is not hidden, in sorted order, and whether it is a folder."""
    if folder.resolve() in visited:  # a link back to a folder already walked
        return []
    visited.add(folder.resolve())
    with os.scandir(folder) as entries:
        listed = sorted((entry.name, entry.is_dir()) for entry in entries)
    return [(folder / name, is_folder) for name, is_folder in listed if not _is_hidden(name)]


def _files_under(folder: Path, visited: set[Path], depth: float = float("inf")) -> Iterator[Path]:
    with suppress(OSError):
        for path, is_folder in _children(folder, visited):
            if not is_folder:
                yield path
            elif depth > 0:
                yield from _files_under(path, visited, depth - 1)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def _is_folder(name: str) -> bool:
    return is_local_file(name) and os.path.isdir(name)  # noqa: PTH112 (Path("") is a folder)


def _is_raster_file(name: str) -> bool:
    is_raster = is_local_file(name) and Path(name).suffix.lower() in RASTER_SUFFIXES
    return is_raster and os.path.isfile(name)  # noqa: PTH113 (it never raises)


def _is_pattern(name: str) -> bool:
    return is_local_file(name) and "*" in Path(name).name and not os.path.lexists(name)


def _is_unpacked(archive: Path, neighbours: set[str]) -> bool:
    return any(
        name.startswith(archive.stem)
        for name in neighbours - {archive.name}
        if Path(name).suffix.lower() in ("", ".safe", ".tif")
    )


def _mentions_stac(path: Path) -> bool:
    with suppress(OSError):
        if _JSON_NAME.search(path.name) and path.stat().st_size < _LARGEST_ITEM_BYTES:
            return b'"stac_version"' in path.read_bytes()
    return False
