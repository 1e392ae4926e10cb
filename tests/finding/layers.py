"""Small layers whose tags, covers and vectors are given outright."""

import numpy as np
import pyarrow as pa
import shapely
from pyproj import CRS, Geod, Transformer

from crsr.maps.embeddings import Embeddings, with_arrays
from crsr.maps.layer import Layer
from crsr.maps.schema import arrow_schema, layer_metadata, tile_columns
from crsr.maps.writing import write_layer
from crsr.text.naming import TAGS, with_implied
from tests.fakes import FakeCaptioner

UTM = "EPSG:32633"
WEST, NORTH, SIDE = 500_000, 5_000_000, 100
COVERS = ["water", "trees", "grass", "cropland", "bare_ground", "buildings", "other"]
CELLS = 7
LEGEND = {
    ".": {"grass": 0.99},
    "B": {"boats": 0.99},
    "b": {"boats": 0.55},
    "H": {"houses": 0.99},
    "T": {"houses": 0.99, "trees": 0.99},
    "W": {"lake": 0.99},
    "<": {"lake": 0.99, "grass": 0.99},
    "'": {"lake": 0.99, "houses": 0.99},
    "s": {"river": 0.99},  # A stream, of which no cell has any share.
    ",": {"river": 0.99},  # One that takes a quarter of its cells.
    "x": {"trees": 0.99},  # Shadows, which the cover takes for water.
    "N": {"grass": 0.99},  # Grass to the model, but its vectors differ: a thing to teach.
    "?": {},  # Out of domain.
}


def cover_of(letter):
    cover = np.zeros((CELLS, CELLS), int) + COVERS.index("buildings" if letter in "HT" else "grass")
    water = {"W": np.s_[:], "x": np.s_[:], "<": np.s_[:, :3], "'": np.s_[:2, :3]}.get(
        letter, np.s_[:0]
    )
    cover[water] = COVERS.index("water")
    levels = 255 * np.eye(len(COVERS), dtype=np.uint8)[cover]
    if letter == ",":
        levels[0, :, :3] = 64, 0, 191
    return levels.ravel()


def tags_of(letter):
    levels = np.zeros(len(TAGS), np.uint8)
    for tag, probability in LEGEND[letter].items():
        levels[[TAGS.index(name) for name in with_implied([tag])]] = round(255 * probability)
    return levels


def scene(*rows, source="a.tif", west=WEST, north=NORTH, side=SIDE, stride=None, date=None):
    """A tile for each letter of `LEGEND`; a space leaves a hole."""
    step, ring = stride or side, np.array([(0, 0), (0, -1), (1, -1), (1, 0)])
    return [
        {
            "letter": letter,
            "source": source,
            "date": date,
            "shape": shapely.Polygon((west + step * column, north - step * row) + side * ring),
        }
        for row, letters in enumerate(rows)
        for column, letter in enumerate(letters)
        if letter != " "
    ]


def reshaped(tiles, change):
    return [tile | {"shape": change(tile["shape"])} for tile in tiles]


def make_layer(path, tiles, *, crs=UTM, arrays=("tags", "cover"), seed=0, encoder="f" * 64):
    columns, letters = tile_columns(FakeCaptioner.columns), [tile["letter"] for tile in tiles]
    records = [
        tile
        | {"tile_id": f"{seed:08x}{number:08x}", "in_domain": tile["letter"] != "?"}
        | {"valid_fraction": tile.get("valid_fraction", 1.0), "geometry": tile["shape"].wkb}
        for number, tile in enumerate(tiles)
    ]
    kinds = np.random.default_rng(99).standard_normal((len(LEGEND), 512))
    noise = np.random.default_rng(seed).standard_normal((len(tiles), 512))
    vectors = 1 + kinds[[list(LEGEND).index(letter) for letter in letters]] + noise / 2
    table = pa.Table.from_pylist(records, arrow_schema(columns))
    table = Embeddings.quantise(vectors.astype(np.float32)).appended_to(table)
    makers = {"tags": tags_of, "cover": cover_of}
    notes = {"tags": {"names": list(TAGS)}, "cover": {"names": COVERS, "side": CELLS}}
    table = with_arrays(table, {name: np.stack([*map(makers[name], letters)]) for name in arrays})
    metadata = layer_metadata(
        model="fake",
        fingerprint=encoder,
        encoder=encoder,
        columns=columns,
        array_notes={name: notes[name] for name in arrays},
    )
    write_layer(path, table, crs and CRS(crs), metadata)
    return Layer.open(path)


def true_hectares(shape, crs=UTM):
    """By pyproj's geodesic polygon area, which shares no code with `find`."""
    to_degrees = Transformer.from_crs(crs, "EPSG:4326", always_xy=True).transform
    dense = shapely.orient_polygons(shapely.segmentize(shape, shape.length / 200))
    degrees = shapely.transform(dense, to_degrees, interleaved=False)
    return Geod(ellps="WGS84").geometry_area_perimeter(degrees)[0] / 10_000


def centre(row, column):
    return shapely.Point(WEST + SIDE * (column + 0.5), NORTH - SIDE * (row + 0.5))
