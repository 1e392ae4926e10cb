"""The shapes in a file that marks an area: a layer, a Shapefile or KML, perhaps zipped."""

import io
import struct
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import shapefile
import shapely
from pyproj import CRS
from pyproj.exceptions import CRSError
from shapely.errors import ShapelyError
from shapely.geometry import shape

from crsr.errors import InputError
from crsr.maps.formats import read_features
from crsr.maps.formats.features import shapes_of
from crsr.maps.geometry import LON_LAT, Shapes

_DAMAGE = (
    *(OSError, ValueError, LookupError, NotImplementedError, struct.error, zlib.error),
    *(zipfile.BadZipFile, ElementTree.ParseError, shapefile.ShapefileException),
    *(ShapelyError, CRSError, Warning),
)

File = Path | zipfile.Path


def read_outlines(path: Path) -> tuple[Shapes, CRS | None]:
    if not path.exists():
        raise InputError(path, "no such file")
    try:
        match path.suffix.lower():
            case ".shp" | ".kml":
                return _read(path, path.parent.iterdir())
            case ".zip" | ".kmz":
                with zipfile.ZipFile(path) as archive:
                    files = [zipfile.Path(archive, name) for name in archive.namelist()]
                    for file in files:
                        # macOS adds a hidden twin of every file that it zips.
                        if file.suffix.lower() in (".shp", ".kml") and file.name[0] != ".":
                            return _read(file, files)
                raise InputError(path, "holds no Shapefile and no KML")
            case _:
                table, crs = read_features(path)
                return shapes_of(table), crs
    except _DAMAGE as error:
        raise InputError(path, f"its shapes cannot be read ({error})") from error


def _read(file: File, others: Iterable[File]) -> tuple[Shapes, CRS | None]:
    if file.suffix.lower() == ".kml":
        return np.array([*_kml_shapes(ElementTree.fromstring(file.read_bytes()))], object), LON_LAT
    stem = str(file).lower().removesuffix(".shp")
    beside = (other for other in others if str(other).lower() == stem + other.suffix.lower())
    parts = {other.suffix.lower()[1:]: other for other in beside}
    streams = {end: io.BytesIO(parts[end].read_bytes()) for end in ("shp", "shx") if end in parts}
    # pyshp only warns of a file that is cut short, and returns what is left.
    with warnings.catch_warnings(action="error"):
        records = shapefile.Reader(**streams).shapes()
    shapes = np.array([shape(record) if record.points else None for record in records], object)
    if "prj" not in parts:
        return shapes, None
    return shapes, CRS.from_wkt(parts["prj"].read_text(encoding="utf-8-sig", errors="replace"))


def _kml_shapes(root: ElementTree.Element) -> Iterator[shapely.Geometry]:
    def points(element: ElementTree.Element) -> list[list[float]]:
        text = element.findtext(".//{*}coordinates", "").replace(", ", ",")
        return [[float(number) for number in point.split(",")[:2]] for point in text.split()]

    for polygon in root.iterfind(".//{*}Polygon"):
        outer, holes = (
            [points(ring) for ring in polygon.iterfind(f"{{*}}{side}BoundaryIs/{{*}}LinearRing")]
            for side in ("outer", "inner")
        )
        yield shapely.Polygon(outer[0], holes)
    yield from (shapely.LineString(points(line)) for line in root.iterfind(".//{*}LineString"))
    yield from (shapely.MultiPoint(points(point)) for point in root.iterfind(".//{*}Point"))
