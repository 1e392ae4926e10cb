"""Measure `crsr map` on large scenes, and print JSON.

    python -m benchmarks.map_speed CHIPS

CHIPS is a folder of aerial images, which are laid side by side to make JPEG-compressed GeoTIFFs
with no overviews (about 2 GB in the temporary folder). Every figure is of a whole command,
start-up included.

Memory is measured on a square scene and on one with a tenth of its area, in 1,000-pixel tiles so
that the run is short. Speed is measured in 256-pixel tiles on a band as wide as the square, stored
in blocks, in strips, and as loose files for `crsr caption`. The large tiles are captioned as loose
files too, since each has fifteen times the pixels to decode.
"""

import argparse
import json
import os
import platform
import tempfile
from itertools import islice, product
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from PIL import Image

from benchmarks.processes import run_crsr
from crsr.imagery.finding import find_images
from crsr.imagery.picture import fit_square
from crsr.imagery.reading import read_image
from crsr.maps.layer import Layer

CHIP = 256
BAND_ROWS = 5
LARGE_TILE = 1000


def make_inputs(chips_folder: Path, folder: Path, side: int) -> None:
    paths = islice(find_images([chips_folder]), 500)
    chips = np.stack([fit_square(read_image(path).pixels, CHIP) for path in paths])
    planes = np.ascontiguousarray(chips.transpose(0, 3, 1, 2))

    def write(name: str, width: int, height: int, **layout: int) -> np.ndarray:
        shape = -(-height // CHIP), -(-width // CHIP)
        choice = np.random.default_rng(0).integers(len(chips), size=shape)
        size = {"width": width, "height": height, "count": 3, "dtype": "uint8"}
        place = {"crs": "EPSG:32633", "transform": Affine(0.5, 0, 500_000, 0, -0.5, 5_000_000)}
        jpeg = {"compress": "jpeg", "photometric": "ycbcr", "num_threads": "all_cpus"}
        with rasterio.open(folder / name, "w", **size, **place, **jpeg, **layout) as scene:
            for top, row in zip(range(0, height, CHIP), choice, strict=True):
                pixels = np.concatenate(list(planes[row]), axis=2)[:, : height - top, :width]
                scene.write(pixels, window=((top, top + pixels.shape[1]), (0, width)))
        return choice

    tenth = round(side / 10**0.5)
    write("large.tif", side, side, tiled=True)
    write("tenth.tif", tenth, tenth, tiled=True)
    write("strips.tif", side - side % CHIP, BAND_ROWS * CHIP, blockysize=16)
    choice = write("blocks.tif", side - side % CHIP, BAND_ROWS * CHIP, tiled=True)
    (folder / "loose").mkdir()
    for number, chip in enumerate(choice.ravel()):
        Image.fromarray(chips[chip]).save(folder / "loose" / f"{number}.jpg")
    (folder / "loose_large").mkdir()
    with rasterio.open(folder / "large.tif") as scene:
        for top, left in product(range(0, side - LARGE_TILE + 1, LARGE_TILE), repeat=2):
            pixels = scene.read(window=((top, top + LARGE_TILE), (left, left + LARGE_TILE)))
            Image.fromarray(np.dstack(pixels)).save(folder / "loose_large" / f"{top}_{left}.jpg")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("chips", type=Path)
    parser.add_argument("--side", type=int, default=40_000, help="of the large scene, in pixels")
    parser.add_argument("--model")
    args = parser.parse_args()
    model = ["--model", args.model] if args.model else []

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        make_inputs(args.chips, folder, args.side)
        run_crsr("caption", folder / "loose" / "0.jpg", *model)  # Fills the model's cache.
        loose = ("loose", "loose_large")
        measured = {name: run_crsr("caption", folder / name, *model) for name in loose}
        sizes = {"blocks": CHIP, "strips": CHIP, "tenth": LARGE_TILE, "large": LARGE_TILE}
        for scene, size in sizes.items():
            options = ["-o", folder / f"{scene}.gpkg", "--tile-size", f"{size}px", *model]
            measured[scene] = run_crsr("map", folder / f"{scene}.tif", *options)
        tiles = {scene: len(Layer.open(folder / f"{scene}.gpkg")) for scene in sizes}
        tiles |= {name: len(list((folder / name).iterdir())) for name in loose}

    speed = {name: tiles[name] / seconds for name, (seconds, _) in measured.items()}
    runs = {
        name: {
            "tiles": tiles[name],
            "seconds": round(seconds, 1),
            "tiles_per_second": round(speed[name], 1),
            "peak_mb": round(megabytes),
        }
        for name, (seconds, megabytes) in measured.items()
    }
    report = {
        "machine": f"{platform.machine()}, {os.cpu_count()} cores",
        "side": args.side,
        "runs": runs,
        "memory_large_over_tenth": round(measured["large"][1] / measured["tenth"][1], 3),
        "speed_map_over_caption": round(speed["blocks"] / speed["loose"], 3),
        "speed_large_over_caption": round(speed["large"] / speed["loose_large"], 3),
        "speed_large_over_caption_of_chips": round(speed["large"] / speed["loose"], 3),
        "speed_strips_over_blocks": round(speed["strips"] / speed["blocks"], 3),
    }
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
