"""Putting features, or a layer and its embeddings, in place, and harming no other file."""

import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyproj import CRS

from crsr.errors import InputError, UsageError
from crsr.files import protect_inputs, refuse_to_replace
from crsr.maps.embeddings import without_stored
from crsr.maps.formats import geopackage, ogr
from crsr.maps.formats.features import Batches
from crsr.maps.formats.reading import read_tile_ids
from crsr.maps.formats.writers import FORMATS, Contents, write_draft
from crsr.maps.geometry import is_on_earth
from crsr.maps.schema import FORMAT_VERSION
from crsr.maps.seals import SEALS
from crsr.maps.sidecar import SUFFIX, Sidecar, sidecar_of, write_sidecar
from crsr.maps.styles import Style
from crsr.version import __version__

log = logging.getLogger(__name__)


def check_destination(
    path: Path, *, overwrite: bool, georeferenced: bool = True, inputs: Iterable[object] = ()
) -> None:
    """Refuse, before any work is done, a file that could not be written. See `write_features`."""
    format = FORMATS.get(path.suffix.lower())
    if format is None:
        raise UsageError(f"{path}: a layer's name ends in one of {', '.join(FORMATS)}")
    if format.only_degrees and not georeferenced:
        raise UsageError(
            f"{path}: {format.name} holds only longitudes and latitudes, and the imagery has no "
            "georeference that gives them; write a .gpkg or .parquet layer"
        )
    protect_inputs(path, inputs)
    refuse_to_replace(path, overwrite)
    if path.is_dir() and not all(
        part.name.startswith(".") or part.match("part-*.parquet") for part in path.iterdir()
    ):
        raise UsageError(f"{path} is a folder that holds more than a layer; choose another name")
    for companion in _companions(path):
        if companion.exists() and not path.exists():  # Such as the .prj of a raster of that name.
            raise UsageError(f"{path} would replace {companion.name}; choose another name")


def write_features(
    path: str | os.PathLike[str],
    features: pa.Table | Batches,
    crs: CRS | None,
    *,
    style: Style | None = None,
    metadata: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    inputs: Iterable[object] = (),
) -> None:
    """Write any table of features, whole or not at all.

    Args:
        path: The file. Its ending names the format: one of `FORMATS`.
        features: Any columns, and WKB in `geometry`. It may have no rows.
        crs: That of the shapes, or None for pixels.
        style: How a GeoPackage or KML file is drawn.
        metadata: JSON values to keep in the file, where its format has a place for them.
        overwrite: Replace the file if it exists. In a GeoPackage, only our own layer is replaced.
        inputs: The files that the features were made from, none of which is ever replaced.

    Raises:
        UsageError: `path` is taken or is an input, or its format cannot hold the features.
        OSError: It could not be written. What was there is unchanged.
    """
    path = Path(path)
    check_destination(path, overwrite=overwrite, georeferenced=is_on_earth(crs), inputs=inputs)
    contents = Contents(_as_batches(features), crs, _stamped(metadata or {}), style)
    with _staging(path, None) as folder:
        _write(path, contents, folder, overwrite, lambda _: None)


def write_layer(
    path: Path,
    tiles: pa.Table | Batches,
    crs: CRS | None,
    metadata: dict[str, Any],
    *,
    style: Style | None = None,
    overwrite: bool = False,
    inputs: Iterable[object] = (),
    partitioned: bool = False,
    staging: Path | None = None,
) -> None:
    """Write tiles as `write_features` does, and beside them the file that makes them searchable.

    `tiles` have a `tile_id`, the columns of `Embeddings.appended_to`, and those of `with_arrays`
    if `metadata` names arrays. `metadata` comes from `layer_metadata`. `style` is by default
    `Style.for_tiles`. `partitioned` makes GeoParquet a folder. Drafts go in `staging`.
    """
    check_destination(path, overwrite=overwrite, georeferenced=is_on_earth(crs), inputs=inputs)
    batches, metadata = _as_batches(tiles), _stamped(metadata)
    contents = Contents(
        lambda: map(without_stored, batches()),
        crs,
        # The path on this machine stays out of the file that people pass around.
        {key: value for key, value in metadata.items() if key not in ("folder", SEALS)},
        style or Style.for_tiles(batches()),
        partitioned,
    )
    with _staging(path, staging) as folder:
        write_sidecar(sidecar := folder / f"new{SUFFIX}", batches(), metadata)
        _write(path, contents, folder, overwrite, lambda draft: _hand_down(path, draft, sidecar))
        sidecar.replace(sidecar_of(path))


def _as_batches(features: pa.Table | Batches) -> Batches:
    return features if callable(features) else lambda: iter([features])


def _stamped(metadata: Mapping[str, Any]) -> dict[str, Any]:
    return {**metadata, "format_version": FORMAT_VERSION, "crsr_version": __version__}


def _companions(path: Path) -> list[Path]:
    return [path.with_suffix(ending) for ending in FORMATS[path.suffix.lower()].companions]


@contextmanager
def _staging(path: Path, parent: Path | None) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".crsr-", dir=parent or path.parent) as folder:
        yield Path(folder).absolute()


def _write(
    path: Path, contents: Contents, staging: Path, overwrite: bool, before: Callable[[Path], None]
) -> None:
    """Write a draft, call `before` with it, and only then let it replace what is at `path`."""
    with ExitStack() as stack:
        folder = staging
        if not ogr.is_plain(staging):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="crsr-")))
        draft = folder / f"draft{path.suffix.lower()}"
        if is_shared := draft.suffix == ".gpkg" and geopackage.is_geopackage(path):
            stack.enter_context(geopackage.editing_copy(path, draft))
        write_draft(draft, path, contents)
        check_destination(path, overwrite=overwrite)  # Writing takes time.
        before(draft)
        if is_shared:
            return
        if folder != staging:  # Onto the destination's disk, where a rename cannot half succeed.
            for file in list(folder.iterdir()):
                shutil.move(file, staging)
        _move_into_place(staging / draft.name, path)


def _move_into_place(draft: Path, path: Path) -> None:
    # SQLite would replay a damaged GeoPackage's journal into the new one.
    journals = [path.with_name(path.name + ending) for ending in ("-wal", "-shm", "-journal")]
    old = [
        (file, draft.with_name(f"old-{n}"))
        for n, file in enumerate([*_companions(path), *journals])
    ]
    if path.is_dir() or draft.is_dir():  # Only a file can be renamed over another.
        old.append((path, draft.with_name("old")))
    new = [*zip(_companions(draft), _companions(path), strict=True), (draft, path)]
    done: list[tuple[Path, Path]] = []
    try:
        for source, target in old + new:
            if source.exists():
                done.append((source, source.replace(target)))
    except BaseException:  # As when Windows will not move a file that is open.
        for source, target in reversed(done):
            target.replace(source)
        raise


def _hand_down(path: Path, draft: Path, new: Path) -> None:
    """Before a `.crsr` file is replaced, copy it for each other layer that still needs it."""
    try:
        old = Sidecar(sidecar_of(path))
    except InputError:
        return
    for other in sorted(path.parent.iterdir()):
        if other.suffix.lower() not in FORMATS:
            continue
        # Of the file being replaced, only a GeoPackage's other layers live on.
        if other == path and (draft.suffix != ".gpkg" or len(ogr.layers_of(str(draft))) < 2):
            continue
        with suppress(InputError):  # It is no layer of ours.
            ids = read_tile_ids(draft if other == path else other)
            _keep_for(other, ids.filter(old.locate(ids) >= 0), old, new if other == path else None)


def _keep_for(layer: Path, ids: pa.ChunkedArray, old: Sidecar, new_own: Path | None) -> None:
    """Copy `old` to the layer's first free name, unless its files have all of `ids` already."""
    for number in count(1):
        name = layer.with_name(f"{layer.name}.{number}{SUFFIX}")
        if number == 1:
            name = new_own or sidecar_of(layer)
        if not len(ids):
            return
        if not name.exists():
            shutil.copyfile(old.path, name)
            log.info("%s has tiles of the replaced layer, so %s is kept for it", layer, name.name)
            return
        with suppress(InputError):
            ids = ids.filter(Sidecar(name).locate(ids) < 0)
