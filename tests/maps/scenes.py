"""Small scenes whose tiles each have a known colour."""

import geopandas as gpd
import numpy as np
import rasterio
from affine import Affine
from PIL import Image

from crsr.maps.mapping import map_scenes
from tests.fakes import COLOURS, FakeCaptioner

TILE = 64
UTM = "EPSG:32633"
WEST, NORTH = 500_000, 5_000_000
QUILT = ("red green blue", "yellow purple black")
FORMATS = ["gpkg", "parquet", "geojson"]


def paint(rows):
    """A tile for each colour name, with the grain of a photograph. Black is nodata."""
    colours = np.array([[COLOURS.get(name, (0, 0, 0)) for name in row.split()] for row in rows])
    flat = colours.repeat(TILE, axis=0).repeat(TILE, axis=1)
    grain = np.random.default_rng(0).integers(-20, 20, flat.shape)
    return np.where(flat > 0, flat + grain, 0).astype(np.uint8)


def write_scene(path, rows=QUILT, *, crs=UTM, west=WEST, north=NORTH, pixel=1.0, **options):
    pixels = paint(rows)
    path.parent.mkdir(parents=True, exist_ok=True)
    profile = {"height": len(pixels), "width": pixels.shape[1], "count": 3, "dtype": "uint8"}
    place = {"crs": crs, "transform": Affine(pixel, 0, west, 0, -pixel, north)}
    with rasterio.open(path, "w", nodata=0, photometric="RGB", **profile, **place, **options) as f:
        f.write(pixels.transpose(2, 0, 1))
    return path


def write_photo(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(paint(rows)).save(path)
    return path


def run_map(scenes, output, **options):
    defaults = {"captioner": FakeCaptioner(), "tile_size": f"{TILE}px"}
    return map_scenes(scenes, output, **defaults | options)


def read_frame(path):
    return gpd.read_parquet(path) if path.suffix == ".parquet" else gpd.read_file(path, layer=0)


def save_frame(frame, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    return frame.to_parquet(path) if path.suffix == ".parquet" else frame.to_file(path, **options)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def colours_of(frame):
    return [caption.split()[1] for caption in frame["caption"]]
