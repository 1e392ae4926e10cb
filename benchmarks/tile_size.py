"""The trials behind the default tile size, and behind the fewest pixels that a tile may have.

    python -m benchmarks.tile_size DATA SCENE[:BANDS]...

Real scenes have no reference captions, so sizes are compared by the model's mean confidence.
Pixel counts are compared by CIDEr, on 300 of RSICD's validation images shrunk to that many.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.data import model_for_validation, validation_entries
from benchmarks.paired import compared, scored
from crsr import Captioner
from crsr.cli.options import band_numbers
from crsr.imagery.scene import Scene
from crsr.imagery.tiling import TileGrid, TileSize, read_tiles

METRES = (50, 75, 100, 150, 225, 300, 450)
PIXELS = (32, 48, 64, 96, 128)
TILES_A_SCENE = 12


def mean_confidence(captioner: Captioner, scene: Scene, metres: int) -> float:
    pixels = round(metres / scene.resolution_m)
    if not 48 <= pixels <= min(scene.width, scene.height):
        return np.nan
    grid = TileGrid.of(scene, TileSize(pixels, "px"), overlap=0.5)
    chosen = np.unique(np.linspace(0, len(grid) - 1, TILES_A_SCENE).astype(int)).tolist()
    pictures = [tile.picture for tile in read_tiles(scene, grid, chosen) if tile.picture]
    return np.mean([record.confidence for record in captioner.caption(pictures)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scenes", nargs="+")
    args, captioner = parser.parse_args(), Captioner.load(model_for_validation())
    print("metres", *METRES)
    for path, _, bands in (name.partition(":") for name in args.scenes):
        with Scene.open(path, bands=band_numbers(bands) if bands else None) as scene:
            means = (f"{mean_confidence(captioner, scene, metres):.2f}" for metres in METRES)
            print(Path(path).name, f"({scene.resolution_m:.2f} m)", *means, flush=True)
    entries = validation_entries(args.data, "rsicd")[::3][:300]
    base = scored(captioner, entries, (entry.path for entry in entries))
    for side in PIXELS:
        images = (Image.open(e.path).resize((side,) * 2, Image.Resampling.BOX) for e in entries)
        print(side, "pixels", compared(base, scored(captioner, entries, images)), flush=True)


if __name__ == "__main__":
    main()
