"""Calls into GDAL's vector drivers, by way of pyogrio."""

import logging
import re
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from pyogrio.util import vsi_path
from pyproj import CRS

from crsr.maps.formats.features import (
    Batches,
    Features,
    flattened,
    free_name,
    placed_shapes,
    shapes_of,
    with_geometry,
)
from crsr.maps.geometry import LON_LAT, same_crs

log = logging.getLogger(__name__)

READABLE = (
    *(".gpkg", ".geojson", ".json", ".geojsonl", ".fgb", ".shp"),
    *(".kml", ".csv", ".gpx", ".gdb"),
)
ZIPPED = (".zip", ".kmz")

# GDAL picks a driver by a file's content, whatever its name. These kinds of content, a virtual
# layer, a web service and a linked CRS, would make it open an address of the sender's choosing.
_REDIRECTION = re.compile(rb"<OGR\w+DataSource|WFS_Capabilities|gdal_streamed_alg", re.IGNORECASE)
_LINKED_CRS = re.compile(rb'"crs"\s*:\s*\{[^}]*"(href|url|link)"', re.IGNORECASE)
_CSV_OPTIONS = {
    "X_POSSIBLE_NAMES": "longitude,lon,lng,long,x",
    "Y_POSSIBLE_NAMES": "latitude,lat,y",
    "EMPTY_STRING_AS_NULL": "YES",
}
_CSV_DEGREES = {"longitude", "lon", "lng", "long"}
_CSV_PLACE = {*_CSV_DEGREES, "latitude", "lat", "x", "y", "wkt"}
# GDAL gives every KML placemark these, whether or not the file has them.
_KML_SETTINGS = {"id", "altitudeMode", "tessellate", "extrude", "visibility", "drawOrder", "icon"}
_KML_EXTRAS = {"Name", "description", "timestamp", "begin", "end"}
STYLE_FIELD = "OGR_STYLE"


def is_plain(path: Path) -> bool:
    """Whether pyogrio takes a path as it is. It reads `!` and `;` as parts of a URI."""
    text = str(path)
    return text.isprintable() and vsi_path(text) == text


@contextmanager
def datasets_in(path: Path) -> Iterator[list[str]]:
    """GDAL's name for a vector file, or for each one in a zip."""
    path = path.absolute()
    if path.suffix.lower() in ZIPPED:
        yield _zipped_datasets(path)
        return
    if path.is_file():
        _inspect(path)
    if is_plain(path):
        yield [str(path)]
        return
    with tempfile.TemporaryDirectory(prefix="crsr-") as folder:
        for part in path.parent.iterdir():
            if part.stem == path.stem:  # A Shapefile has several, and SQLite a journal.
                copy = shutil.copytree if part.is_dir() else shutil.copyfile
                if part == path or part.is_file():
                    copy(part, Path(folder, f"copy{part.suffix}"))
        yield [str(Path(folder, f"copy{path.suffix}"))]


def _zipped_datasets(path: Path) -> list[str]:
    with zipfile.ZipFile(path) as archive:
        names = {re.sub(r"(?<=\.gdb)/.*", "", name) for name in archive.namelist()}
        files = [zipfile.Path(archive, name) for name in sorted(names)]
        # macOS adds a hidden twin of every file that it zips.
        files = [f for f in files if f.suffix.lower() in READABLE and not f.name.startswith(".")]
        for file in files:
            if file.suffix != ".gdb":
                _inspect(file)
    # Tables and JSON that travel with a Shapefile are its notes, not its shapes.
    surely_shapes = [file for file in files if file.suffix.lower() not in (".csv", ".json")]
    return [f"/vsizip/{{{path}}}/{file.at}" for file in surely_shapes or files]


def _inspect(file: Path | zipfile.Path) -> None:
    """Refuse what GDAL would read without complaint, and should not."""
    with file.open("rb") as stream:
        head = stream.read(65_536)
        # A Shapefile's header has its length. GDAL gives the features past a cut no shape.
        if file.suffix.lower() == ".shp" and stream.seek(0, 2) < 2 * int.from_bytes(head[24:28]):
            raise ValueError("it is cut short")
        is_json = head.lstrip(b"\xef\xbb\xbf\x1e \t\r\n").startswith(b"{")
        if _REDIRECTION.search(head) or (is_json and _LINKED_CRS.search(head + stream.read())):
            raise ValueError("it points to another file or address, which crsr never follows")


def layers_of(dataset: str) -> list[str]:
    """The names of the layers that have shapes."""
    if dataset.lower().endswith(".csv"):
        return [Path(dataset).stem]  # Its shapes appear only once its columns are named.
    return [name for name, kind in pyogrio.list_layers(dataset) if kind is not None]


def read(
    dataset: str, layer: str, columns: Sequence[str] | None = None, *, fast: bool = False
) -> Features:
    """One layer. Curves become lines, unless `fast`, which is for layers that can have none."""
    suffix = Path(dataset).suffix.lower()
    if suffix == ".csv":
        return _read_csv(dataset, columns)
    # Through Arrow, GDAL garbles a FlatGeobuf's missing shapes and overlooks a cut Shapefile.
    if fast and suffix not in (".fgb", ".shp"):
        facts, table = pyogrio.read_arrow(dataset, layer, columns=columns)
        wkb, table = table.columns[-1], table.remove_column(table.num_columns - 1)
    else:
        facts, _, wkb, _ = pyogrio.raw.read(dataset, layer, columns=[], force_2d=True)
        table = pa.table({})
        if columns is None or columns:
            _, table = pyogrio.read_arrow(dataset, layer, columns=columns, read_geometry=False)
    if suffix == ".kml":
        empty = {name for name in table.column_names if table[name].null_count == len(table)}
        unused = {*_KML_SETTINGS, STYLE_FIELD} | (_KML_EXTRAS & empty)
        table = table.select([name for name in table.column_names if name not in unused])
    table.validate(full=True)  # GDAL passes on text in any encoding as if it were UTF-8.
    return Features(with_geometry(table, wkb), _crs_of(facts["crs"]))


def _read_csv(dataset: str, columns: Sequence[str] | None) -> Features:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        facts, table = pyogrio.read_arrow(dataset, **_CSV_OPTIONS)
    if faults := [str(w.message) for w in caught if "Invalid value" in str(w.message)]:
        raise ValueError(f"a coordinate is not a number. {faults[0].partition('. ')[0]}")
    if facts["geometry_type"] is None:
        raise ValueError("its first line names no columns longitude and latitude")
    wkb, table = table.columns[-1], table.remove_column(table.num_columns - 1)
    crs = _crs_of(facts["crs"])
    if crs is None and _CSV_DEGREES & {name.lower() for name in table.column_names}:
        crs = LON_LAT
    names = [name for name in table.column_names if name.lower() not in _CSV_PLACE]
    table = table.select([name for name in names if columns is None or name in columns])
    table.validate(full=True)
    return Features(with_geometry(table, wkb), crs)


def _crs_of(text: str | None) -> CRS | None:
    crs = CRS(text) if text else None
    if crs is None or crs.name.startswith("Undefined"):  # A GeoPackage's ways to say "none".
        return None
    return LON_LAT if same_crs(crs, LON_LAT) else crs


def geometry_type(batches: Batches) -> str:
    """The one type, in GDAL's words, that holds every shape: a layer can declare only one."""
    found = {int(kind) for table in batches() for kind in {*shapely.get_type_id(shapes_of(table))}}
    found.discard(shapely.GeometryType.MISSING)
    for single, multiple, name in ((3, 6, "Polygon"), (0, 4, "Point"), (1, 5, "LineString")):
        if found <= {single, multiple}:
            return f"Multi{name}" if multiple in found else name
    return "Unknown"


def write(
    path: Path,
    batches: Batches,
    crs: CRS | None,
    *,
    kind: str,
    in_degrees: bool = False,
    **options: Any,
) -> None:
    """Write shapes of the geometry type `kind`. `options` are those of `pyogrio.write_arrow`."""

    def prepared(table: pa.Table) -> pa.Table:
        shapes = placed_shapes(table, crs, in_degrees=in_degrees)
        if kind.startswith("Multi"):
            single = shapely.get_type_id(shapes) == shapely.GeometryType[kind[5:].upper()]
            gather = getattr(shapely, f"{kind.lower()}s")
            shapes[single] = gather(shapes[single, None])
        attributes, names = flattened(table), list[str]()
        for name in attributes.column_names:
            names.append(free_name(name, names))
        wkb = shapely.to_wkb(shapes, output_dimension=2)
        return with_geometry(attributes.rename_columns(names), wkb)

    tables = map(prepared, batches())
    first = next(tables)
    interruption: list[BaseException] = []
    sizes = []

    def stream() -> Iterator[pa.RecordBatch]:
        # An exception would reach GDAL as mere text, and Ctrl-C would look like a bad write.
        try:
            for table in chain([first], tables):
                sizes.append(len(table))
                yield from table.to_batches()
        except (Exception, KeyboardInterrupt) as error:
            interruption.append(error)

    with _gdal_messages():
        pyogrio.write_arrow(
            pa.RecordBatchReader.from_batches(first.schema, stream()),
            str(path),
            geometry_name="geometry",
            geometry_type=kind,
            crs=LON_LAT.srs if in_degrees else crs and _crs_text(crs),
            **options,
        )
        if interruption:
            raise interruption[0]
        _check_whole(path, sum(sizes), options.get("layer") if path.suffix == ".gpkg" else None)


def _check_whole(path: Path, rows: int, layer: str | None) -> None:
    """GDAL's drivers may take no notice of a full disk, and leave a file that is cut short."""
    for part in path.parent.glob(f"{path.stem}.*"):
        size = part.stat().st_size
        with part.open("ab") as file:  # Python does notice.
            file.write(bytes(65_536))
            file.truncate(size)
    # Another program may have freed some room since.
    if rows and pyogrio.read_info(str(path), layer, force_feature_count=True)["features"] != rows:
        raise OSError("it was cut short, so the disk may be full")


def append_rows(path: Path, layer: str, table: pa.Table) -> None:
    """Add to a table without shapes, and make it if need be."""
    with _gdal_messages():
        pyogrio.write_arrow(table, str(path), layer=layer, append=True)
        _check_whole(path, 0, layer)


def _crs_text(crs: CRS) -> str:
    code = crs.to_epsg(min_confidence=100)
    return f"EPSG:{code}" if code else crs.to_wkt()


@contextmanager
def _gdal_messages() -> Iterator[None]:
    """A failed write is an OSError, as in Python, and GDAL's warnings go to the log."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.filterwarnings("ignore", "'crs' was not provided|Normalized/laundered|NaN of")
        try:
            yield
        except (DataSourceError, DataLayerError) as error:
            raise OSError(str(error)) from error
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        log.warning("%s", message)
