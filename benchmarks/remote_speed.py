"""Measure `crsr map` on imagery behind a slow server against the same on disk, and print JSON.

    python -m benchmarks.remote_speed CHIPS

CHIPS is a folder of aerial images. They are laid out as map tiles, and as one cloud-optimised
GeoTIFF, and served on loopback with a delay before each answer. Every figure is of a whole
command, start-up included, with no tile yet in the cache.
"""

import argparse
import json
import math
import os
import shutil
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from PIL import Image
from rasterio.warp import transform_bounds

from benchmarks.processes import run_crsr
from crsr.files import cache_folder
from crsr.imagery.finding import find_images
from crsr.imagery.picture import fit_square
from crsr.imagery.reading import read_image
from crsr.maps.layer import Layer
from tests.imagery.range_server import serving

CHIP, ZOOM = 256, 18
FIRST_TILE = 2 ** (ZOOM - 1)  # at longitude 0 and latitude 0
PIXEL = 2 * math.pi * 6_378_137 / CHIP / 2**ZOOM


def make_inputs(chips_folder: Path, folder: Path, across: int) -> str:
    """Returns their box in degrees."""
    paths = islice(find_images([chips_folder]), 200)
    chips = np.stack([fit_square(read_image(path).pixels, CHIP) for path in paths])
    laid = chips[np.random.default_rng(0).integers(len(chips), size=(across, across))]
    for row, column in np.ndindex(across, across):
        path = folder / str(ZOOM) / str(FIRST_TILE + column) / f"{FIRST_TILE + row}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(laid[row, column]).save(path)
    side = across * CHIP
    profile = {"count": 3, "dtype": "uint8", "compress": "jpeg", "width": side, "height": side}
    place = {"crs": "EPSG:3857", "transform": Affine(PIXEL, 0, 0, 0, -PIXEL, 0)}
    with rasterio.open(folder / "cog.tif", "w", driver="COG", **profile, **place) as scene:
        scene.write(laid.transpose(4, 0, 2, 1, 3).reshape(3, side, side))
        return ",".join(map(str, transform_bounds(scene.crs, "EPSG:4326", *scene.bounds)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("chips", type=Path)
    parser.add_argument("--across", type=int, default=28, help="map tiles along each side")
    parser.add_argument("--delay", type=float, default=0.1, help="seconds added to each request")
    parser.add_argument("--model")
    args = parser.parse_args()
    model = ["--model", args.model] if args.model else []
    os.environ["no_proxy"] = "127.0.0.1"

    with tempfile.TemporaryDirectory() as name, serving(name) as host:
        folder, rates = Path(name), {}
        box = make_inputs(args.chips, folder, args.across)
        (folder / "faults.json").write_text(json.dumps({"delay": args.delay}))
        run_crsr("caption", next(folder.rglob("*.jpg")), *model)  # Fills the model's cache.
        cached = set((cache_folder() / "tiles").glob("*"))
        sources = {
            "local": folder / "cog.tif",
            "cog": f"http://{host}/cog.tif?token=secret",
            "xyz": f"http://{host}/{{z}}/{{x}}/{{y}}.jpg?token=secret",
        }
        for kind, source in sources.items():
            layer = folder / f"{kind}.parquet"
            seconds, _ = run_crsr("map", source, "-o", layer, f"--aoi={box}", *model)
            rates[kind] = len(Layer.open(layer)) / seconds
        for ours in set((cache_folder() / "tiles").glob("*")) - cached:
            shutil.rmtree(ours)

    report = {
        "tiles_per_second": {kind: round(rate, 1) for kind, rate in rates.items()},
        "over_local": {kind: round(rates[kind] / rates["local"], 3) for kind in ("cog", "xyz")},
    }
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
