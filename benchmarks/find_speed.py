"""Measure `find` on a large layer, and print JSON.

    python -m benchmarks.find_speed [--tiles 1000000] [--cells 14]

The layer is made up. Lakes lie on 5% of it and woods on 40%, in patches a few tiles wide with
ragged edges, and boats on one tile in a hundred, at random. It is asked in a new process. The first
question also works out how the tiles lie, and reads the arrays from the disk.
"""

import argparse
import json
import math
import os
import platform
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import shapely
from PIL import Image
from pyproj import CRS

from benchmarks.processes import in_own_process, peak_megabytes
from crsr import Layer, find, summarise
from crsr.maps.embeddings import Embeddings, with_arrays
from crsr.maps.schema import TILE_ID, layer_metadata
from crsr.maps.writing import write_layer
from crsr.text.naming import TAGS

COVERS = ["water", "trees", "grass", "cropland", "bare_ground", "buildings", "other"]
PATCH_TILES, BATCH_LINES = 5, 16
RING = 150 * np.array([(0, 0), (0, -1), (1, -1), (1, 0)])


def make_layer(path: Path, tiles: int, cells: int) -> None:
    width = math.isqrt(tiles)
    random = np.random.default_rng(0)
    relief = Image.fromarray(random.standard_normal((width // PATCH_TILES,) * 2, np.float32))
    heights = relief.resize((width * cells,) * 2, Image.Resampling.BICUBIC)
    shore, edge = np.quantile(np.asarray(heights)[::31, ::31], [0.05, 0.6])
    vectors = Embeddings.quantise(random.standard_normal((BATCH_LINES * width, 512), np.float32))

    def batches() -> Iterator[pa.Table]:
        for top in range(0, width, BATCH_LINES):
            lines = min(BATCH_LINES, width - top)
            numbers = np.arange(top * width, (top + lines) * width)
            strip = np.asarray(heights.crop((0, top * cells, width * cells, (top + lines) * cells)))
            height = strip.reshape(lines, cells, width, cells).swapaxes(1, 2).reshape(-1, cells**2)
            own = np.random.default_rng(top)
            height = height + 0.03 * own.standard_normal(height.shape, np.float32)
            cover = np.zeros((*height.shape, len(COVERS)), np.uint8)
            tags = np.zeros((len(numbers), len(TAGS)), np.uint8)
            for name, mask in ("water", height < shore), ("trees", height > edge):
                cover[..., COVERS.index(name)] = mask * np.uint8(255)
                tags[:, TAGS.index(name)] = 250 * mask.any(axis=1)
            cover[..., COVERS.index("grass")] = 255 - cover[..., 0] - cover[..., 1]
            tags[:, TAGS.index("boats")] = 250 * (own.random(len(numbers)) < 0.01)
            corner = np.c_[400_000 + 150 * (numbers % width), 5_000_000 - 150 * (numbers // width)]
            shapes = shapely.to_wkb(shapely.polygons(corner[:, None] + RING))
            table = pa.table(
                {"tile_id": [f"{n:016x}" for n in numbers.tolist()], "geometry": shapes}
            )
            arrays = {"tags": tags, "cover": cover.reshape(len(numbers), -1)}
            yield with_arrays(vectors[: len(numbers)].appended_to(table), arrays)

    notes = {"tags": {"names": TAGS}, "cover": {"names": COVERS, "side": cells}}
    metadata = layer_metadata(
        model="none", fingerprint="0", encoder="0", columns=[TILE_ID], array_notes=notes
    )
    write_layer(path, batches, CRS.from_epsg(32633), metadata)


def measure(path: Path) -> dict[str, dict]:
    results = {}

    def timed(title, function):
        wall, processor = time.perf_counter(), time.process_time()
        value = function()
        results[title] = {
            "seconds": round(time.perf_counter() - wall, 2),
            "cpu_seconds": round(time.process_time() - processor, 2),
            "peak_mb": round(peak_megabytes()),
        }
        return value

    layer = timed("open", lambda: Layer.open(path))
    marks = {row: row % 2 == 0 for row in range(0, 10 * 1001, 1001)}
    timed("first tag", lambda: find(layer, "boats"))
    timed("a tag", lambda: find(layer, "boats"))
    timed("an absent tag", lambda: find(layer, "airplanes"))
    timed("ten marks", lambda: find(layer, "it", examples=marks).mark_next)
    timed("first cover", lambda: find(layer, "water"))
    water = timed("water", lambda: find(layer, "water"))
    timed("trees", lambda: find(layer, "trees"))
    timed(f"the polygons of water's {len(water.regions)} regions", lambda: list(water.regions))
    timed("summary", lambda: summarise(layer))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tiles", type=int, default=1_000_000)
    parser.add_argument("--cells", type=int, default=14, help="along a tile's side, in `cover`")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        in_own_process(make_layer, path := Path(folder, "tiles.parquet"), args.tiles, args.cells)
        results = in_own_process(measure, path)
    machine = f"{platform.machine()}, {os.cpu_count()} cores"
    print(json.dumps({"machine": machine, "tiles": args.tiles, **results}, indent=2))


if __name__ == "__main__":
    main()
