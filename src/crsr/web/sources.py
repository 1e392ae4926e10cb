"""Opening the scenes that a layer names. A layer may be a stranger's, so the names are claims."""

import os
import re
import threading
from contextlib import ExitStack
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import shapely
from numpy.typing import NDArray
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError
from rasterio.io import DatasetReader

from crsr.errors import InputError
from crsr.imagery.gdal import Dataset, gdal_errors
from crsr.imagery.photos import read_photo_file
from crsr.imagery.scene import Scene
from crsr.imagery.urls import is_local_file
from crsr.maps.geometry import same_crs
from crsr.maps.layer import Layer

_OPEN_SCENES = 8
# Formats that hold their own pixels. A VRT, for one, would fetch them from wherever it says.
_DRIVERS = ["GTiff", "JP2OpenJPEG", "JPEG", "PNG", "WEBP", "BMP", "GIF"]
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_RASTER_SIDECARS = (".ovr", ".msk", ".aux")
_NETWORK_SHARE = re.compile(r"[/\\]{2}")
_REMEDY = "if you trust the layer, serve it with --trust-sources"


class PlacedScene:
    """A scene, and the way from a layer's coordinates to its pixels."""

    def __init__(self, scene: Scene, layer_crs: CRS | None) -> None:
        self.scene = scene
        crs = CRS.from_wkt(scene.crs.to_wkt()) if scene.crs else None
        to_world = np.reshape(tuple(scene.transform), (3, 3))
        self._from_world = np.linalg.inv(to_world)[:2]
        middle = to_world[0] @ (scene.width / 2, scene.height / 2, 1)
        self._meridian = middle if crs and crs.is_geographic else None
        self._transformer = None
        if layer_crs and crs and not same_crs(layer_crs, crs):
            self._transformer = Transformer.from_crs(layer_crs, crs, always_xy=True)

    def to_pixels(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        x, y = self._transformer.transform(*points.T) if self._transformer else points.T
        if self._meridian is not None:  # Some scenes count longitude from 0 to 360.
            x = (x - self._meridian + 180) % 360 - 180 + self._meridian
        return np.asarray(np.column_stack([x, y, np.ones_like(x)]) @ self._from_world.T)


class Sources:
    """A layer's scenes, numbered in the order in which they first appear.

    Unless it is `trusted`, a layer gets only local files that hold their own pixels, and from
    outside its own folder only georeferenced imagery of the place where its tiles are.
    """

    def __init__(self, layer: Layer, *, trusted: bool) -> None:
        self._layer, self._trusted = layer, trusted
        encoded = pc.dictionary_encode(layer.column("source").fill_null("").combine_chunks())
        self.names: list[str] = encoded.dictionary.to_pylist()
        self.of_tile: NDArray[np.int32] = encoded.indices.to_numpy()
        self.problems: dict[int, str] = {}
        """Why a scene is not shown. Some causes come to light only when it is read."""
        placed = np.flatnonzero(np.isfinite(layer.bounds).all(axis=1))
        scenes, first = np.unique(self.of_tile[placed], return_index=True)
        self._witness = dict(zip(scenes.tolist(), placed[first].tolist(), strict=True))
        self._sidecars_in = cache(_raster_sidecars)
        # A scene that drops out is closed by its last reader letting go of it.
        self._recent, self._opening = lru_cache(_OPEN_SCENES)(self._open), threading.Lock()
        for number in range(len(self.names)):
            try:
                self._locate(number)
            except InputError as error:
                self.report(number, error)

    def open(self, number: int) -> PlacedScene | None:
        """A scene, or None and an entry in `problems`."""
        with self._opening:  # Or each of a view's requests would survey its own copy.
            return self._recent(number)

    def report(self, number: int, error: InputError) -> None:
        self.problems[number] = f"{self.names[number]}: {error.cause}"

    def _locate(self, number: int) -> str:
        name = self.names[number]
        # On Windows, even asking whether a share's file exists is a connection.
        on_share = any(map(_NETWORK_SHARE.match, (name, str(self._layer.metadata.get("folder")))))
        if not self._trusted and (on_share or not is_local_file(name)):
            raise InputError(name, f"it is not a file on this machine; {_REMEDY}")
        try:
            location = self._layer.resolve(name)
            if Path(location).is_file() or (self._trusted and not is_local_file(name)):
                return location
        except OSError as error:
            raise InputError(name, str(error.strerror).lower()) from error
        raise InputError(name, "the file is missing")

    def _open(self, number: int) -> PlacedScene | None:
        if number in self.problems or number not in self._witness:
            return None
        try:
            location = self._locate(number)
            bands = self._layer.metadata["settings"].get("bands")
            opener = Scene.open if self._trusted else self._open_self_contained
            placed = PlacedScene(opener(location, bands=bands), self._layer.crs)
            self._check_claim(placed, location, self._witness[number])
        except InputError as error:
            self.report(number, error)
        except (OSError, ProjError):
            self.report(number, InputError("", "it cannot be read, or placed under its tiles"))
        else:
            return placed
        return None

    def _check_claim(self, placed: PlacedScene, location: str, row: int) -> None:
        scene, folder = placed.scene, self._layer.path.parent.resolve()
        is_beside = self._trusted or Path(location).resolve().is_relative_to(folder)
        if not is_beside and not (scene.crs and self._layer.crs):
            cause = "it is outside the layer's folder and has no place on a map"
            raise InputError(location, f"{cause}; {_REMEDY}")
        inside_tile = shapely.get_coordinates(shapely.point_on_surface(self._layer.polygons([row])))
        ((x, y),) = placed.to_pixels(inside_tile)
        if not (0 <= x <= scene.width and 0 <= y <= scene.height):
            raise InputError(location, "it does not lie under its tiles")

    def _open_self_contained(self, location: str, *, bands: list[int] | None) -> Scene:
        if (photo := read_photo_file(location)) is not None:
            return Scene.from_array(photo, location, bands=bands)
        path = Path(location)
        # GDAL opens overviews and masks in whatever format they turn out to be.
        for sidecar in self._sidecars_in(path.parent):
            if sidecar.name.lower().startswith(f"{path.stem.lower()}."):
                if sidecar.is_symlink() or not _is_tiff(sidecar):
                    raise _may_refer_elsewhere(sidecar)
                _open_plain(sidecar).close()
        with ExitStack() as cleanup:
            dataset = _open_plain(path)
            cleanup.callback(dataset.close)
            return Scene(dataset, path.name, bands, cleanup)


def _raster_sidecars(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if path.suffix.lower() in _RASTER_SIDECARS]


def _is_tiff(path: Path) -> bool:
    # GDAL takes a path with XML in it for that XML.
    if "<" in os.fspath(path) or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) in _TIFF_SIGNATURES


def _open_plain(path: Path) -> Dataset:
    try:
        with gdal_errors(path.name, "it cannot be opened"):
            dataset = DatasetReader(os.fspath(path), driver=_DRIVERS)
            names_overview_file = bool(dataset.tags(ns="OVERVIEWS"))
    except InputError as error:
        raise _may_refer_elsewhere(path) from error
    if names_overview_file:
        dataset.close()
        raise _may_refer_elsewhere(path)
    return dataset


def _may_refer_elsewhere(path: Path) -> InputError:
    return InputError(
        path, f"{path.name} is not a plain image, and could refer to other files; {_REMEDY}"
    )
