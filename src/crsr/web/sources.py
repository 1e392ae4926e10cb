"""Opening the scenes that a layer names. A layer may be a stranger's, so the names are claims."""

import re
import threading
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from numpy.typing import NDArray
from pyproj import CRS
from pyproj.exceptions import ProjError

from crsr.errors import InputError
from crsr.imagery.finding import file_behind
from crsr.imagery.scene import Scene
from crsr.imagery.sources import NeedsTrust, Source
from crsr.imagery.urls import is_local_file
from crsr.maps.layer import Layer
from crsr.maps.seals import SEALS, Seals
from crsr.maps.sources import mosaics_of, scene_source

_OPEN_SCENES = 8
_WIDEST_TILE = 8192  # pixels
_NETWORK_SHARE = re.compile(r"[/\\]{2}")
_REMEDY = "if you trust the layer, pass --trust-sources"


class PlacedScene:
    """A scene, and the way from a layer's coordinates to its pixels."""

    def __init__(self, scene: Scene, layer_crs: CRS | None) -> None:
        self.scene, self._crs = scene, layer_crs.to_wkt() if layer_crs else None

    def to_pixels(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.scene.to_pixels(points, self._crs)


class Sources:
    """A layer's scenes, numbered in the order in which they first appear. A mosaic is one.

    Unless it is `trusted`, a layer gets only local files that hold their own pixels, and from
    outside its own folder only what this user mapped into it, or georeferenced imagery of the
    place where its tiles are.
    """

    def __init__(self, layer: Layer, *, trusted: bool) -> None:
        self._layer, self._trusted = layer, trusted
        self._mosaics, self._seals = mosaics_of(layer.metadata), Seals(layer.metadata.get(SEALS))
        files = pc.dictionary_encode(layer.column("source").fill_null("").combine_chunks())
        firsts = [self._files(name)[0] for name in files.dictionary.to_pylist()]
        encoded = pc.dictionary_encode(pa.array(firsts, pa.string()))
        self.names: list[str] = encoded.dictionary.to_pylist()
        self.of_tile: NDArray[np.int32] = encoded.indices.take(files.indices).to_numpy()
        self.problems: dict[int, str] = {}
        """Why a scene is not shown. Some causes come to light only when it is read."""
        placed = np.flatnonzero(np.isfinite(layer.bounds).all(axis=1))
        scenes, first = np.unique(self.of_tile[placed], return_index=True)
        self._witness = dict(zip(scenes.tolist(), placed[first].tolist(), strict=True))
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
        remedy = f"; {_REMEDY}" * isinstance(error, NeedsTrust)
        self.problems[number] = f"{self.names[number]}: {error.cause}{remedy}"

    def _files(self, name: str) -> tuple[str, ...]:
        return self._mosaics.get(name, (name,))

    def _locate(self, number: int) -> list[str]:
        """Where the scene's files are. A mosaic does without those that have gone."""
        names, folder = self._files(self.names[number]), str(self._layer.metadata.get("folder"))
        # On Windows, even asking whether a share's file exists is a connection.
        on_share = any(map(_NETWORK_SHARE.match, (*names, folder)))
        if not self._trusted and (on_share or not all(map(is_local_file, names))):
            raise NeedsTrust.for_address(names[0])
        try:
            resolved = (self._layer.resolve(name) for name in names if name)
            found = [
                at for at in resolved if not is_local_file(at) or Path(file_behind(at)).exists()
            ]
        except OSError as error:
            raise InputError(names[0], str(error.strerror).lower()) from error
        if not found:
            raise InputError(names[0], "the file is missing")
        return found

    def _open(self, number: int) -> PlacedScene | None:
        if number in self.problems or number not in self._witness:
            return None
        try:
            source = scene_source(self._locate(number), trusted=self._trusted)
            bands = self._layer.metadata["settings"].get("bands")
            # A layer in pixels may be older than the reading of its photographs' GPS tags.
            scene = Scene.open(
                source, bands=bands, trusted=self._trusted, placed=bool(self._layer.crs)
            )
            placed = PlacedScene(scene, self._layer.crs)
            self._check_claim(placed, source, self._witness[number])
        except InputError as error:
            self.report(number, error)
        except (OSError, ProjError):
            self.report(number, InputError("", "it cannot be read, or placed under its tiles"))
        else:
            return placed
        return None

    def _check_claim(self, placed: PlacedScene, source: Source, row: int) -> None:
        scene, folder = placed.scene, self._layer.path.parent.resolve()
        files = (Path(part.location).resolve() for part in source.parts)
        is_own = (file.is_relative_to(folder) or file in self._seals for file in files)
        is_beside = self._trusted or all(is_own)
        # A private photograph may have GPS tags too, so only a map's georeference vouches for it.
        if not is_beside and not (scene.crs and self._layer.crs and not scene.raster.is_photograph):
            cause = "it is outside the layer's folder and has no place on a map"
            raise NeedsTrust(source.name, cause)
        corners = placed.to_pixels(shapely.get_coordinates(self._layer.polygons([row])))
        # A ground square may reach outside its scene, but one that spans a country proves nothing.
        is_tight = np.ptp(corners, axis=0).max() <= 2 * max(scene.width, scene.height, _WIDEST_TILE)
        meets = (corners.max(axis=0) >= 0) & (corners.min(axis=0) <= (scene.width, scene.height))
        if not ((is_beside or is_tight) and meets.all()):
            raise InputError(source.name, "it does not lie under its tiles")
