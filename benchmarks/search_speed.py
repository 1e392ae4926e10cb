"""Measure search on large layers, and print JSON.

    python -m benchmarks.search_speed [--tiles 100000 1000000] [--formats gpkg parquet geojson]

The layers have random embeddings, which cost the same to search as real ones. Each is searched in a
new process. Query times include embedding the words, and peak memory includes the model.
"""

import argparse
import json
import os
import platform
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import shapely
from pyproj import CRS

from benchmarks.processes import in_own_process, peak_megabytes
from crsr.inference.captioner import Captioner
from crsr.maps.embeddings import Embeddings, with_arrays
from crsr.maps.jobs import BATCH_ROWS
from crsr.maps.layer import Layer
from crsr.maps.schema import arrow_schema, layer_metadata, tile_columns
from crsr.maps.search import search
from crsr.maps.writing import write_layer

QUERIES = [
    "tennis courts beside a road",
    "boats in a harbour",
    "a bridge over a river",
    "round green fields",
    "planes parked at an airport",
]
ARRAY_LENGTHS = {"tags": 72, "cover": 7 * 7 * 7}
SAME_IN_EVERY_ROW = {
    "caption": "Many buildings and some green trees are on two sides of a river with a bridge.",
    "confidence": 0.5,
    "concepts": "buildings, green, trees, sides, river, bridge",
    "in_domain": True,
    "source": "scenes/orthophoto_2024_north.tif",
    "valid_fraction": 1.0,
    "resolution_m": 0.5,
}


def metadata_of(captioner: Captioner) -> dict:
    return layer_metadata(
        model=captioner.name,
        fingerprint=captioner.fingerprint,
        encoder=captioner.encoder_fingerprint,
        columns=tile_columns(captioner.columns),
    )


def make_layer(path: Path, tiles: int, model: str | None) -> None:
    captioner = Captioner.load(model)
    metadata = metadata_of(captioner) | {"arrays": {name: {} for name in ARRAY_LENGTHS}}
    schema = arrow_schema(tile_columns(captioner.columns))
    shape = BATCH_ROWS, captioner.embed_text(QUERIES[:1]).shape[1]
    embeddings = Embeddings.quantise(np.random.default_rng(0).standard_normal(shape, np.float32))

    def batches() -> Iterator[pa.Table]:
        for start in range(0, tiles, BATCH_ROWS):
            numbers = np.arange(start, min(start + BATCH_ROWS, tiles))
            west, south = 400_000 + 150 * (numbers % 1000), 5_000_000 + 150 * (numbers // 1000)
            columns = {
                f.name: pa.repeat(pa.scalar(SAME_IN_EVERY_ROW.get(f.name), f.type), len(numbers))
                for f in schema
            }
            columns["tile_id"] = [f"{number:016x}" for number in numbers.tolist()]
            columns["geometry"] = shapely.to_wkb(shapely.box(west, south, west + 150, south + 150))
            table = embeddings[: len(numbers)].appended_to(pa.table(columns, schema))
            arrays = {name: np.ones((len(table), n), np.uint8) for name, n in ARRAY_LENGTHS.items()}
            yield with_arrays(table, arrays)

    write_layer(path, batches, CRS.from_epsg(32633), metadata)


def measure(path: Path, model: str | None) -> dict[str, float]:
    captioner = Captioner.load(model)
    captioner.embed_text(QUERIES[:1])  # The text tower loads on first use.
    start = time.perf_counter()
    layer = Layer.open(path)
    load_seconds, query_seconds = time.perf_counter() - start, []
    for query in QUERIES:
        start = time.perf_counter()
        search(layer, query, captioner=captioner)
        query_seconds.append(time.perf_counter() - start)
    search_mb, start = peak_megabytes(), time.perf_counter()
    for name in ARRAY_LENGTHS:
        layer.array(name)
    return {
        "tiles": len(layer),
        "load_seconds": round(load_seconds, 2),
        "median_query_seconds": round(statistics.median(query_seconds), 3),
        "slowest_query_seconds": round(max(query_seconds), 3),
        "peak_mb": round(search_mb),
        "arrays_seconds": round(time.perf_counter() - start, 2),
        "peak_mb_with_arrays": round(peak_megabytes()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tiles", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--formats", nargs="+", default=["gpkg", "parquet"])
    parser.add_argument("--model")
    args = parser.parse_args()
    runs = []
    for tiles in args.tiles:
        for suffix in args.formats:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, f"tiles.{suffix}")
                in_own_process(make_layer, path, tiles, args.model)
                runs.append({"format": suffix} | in_own_process(measure, path, args.model))
    machine = f"{platform.machine()}, {os.cpu_count()} cores"
    print(json.dumps({"machine": machine, "runs": runs}, indent=2))


if __name__ == "__main__":
    main()
