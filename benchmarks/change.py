"""`crsr change` on sources that nothing was trained on, and its cost.

    python -m benchmarks.change SOURCES RASTERS [--model MODEL] [--parts masks copies years time]

masks: LEVIR's and DSIFN's pairs, in 128-pixel tiles that overlap by half. A tile is changed if its
mask is a tenth set or more, and unchanged under a hundredth. The interval resamples whole pairs.
copies: each raster against a copy that is moved 2 pixels each way, 8% brighter and in JPEG 75.
years: dates of one rural place, which have no labels and differ mostly by season and crop.
time: the processor time of comparing two of those dates, over that of mapping both.
"""

import argparse
import tempfile
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image

from crsr import Captioner, InputError, Layer, map_change, map_scenes
from crsr.change.layers import CHANGED, CHANGED_SHARE
from crsr.change.training.fitting import UNCHANGED_SHARE, area_under_curve
from crsr.imagery.scene import Scene
from crsr.imagery.tiling import why_indescribable


def masks(source: Path, out: Path, captioner: Captioner) -> tuple[np.ndarray, np.ndarray]:
    """The chances of the scored tiles, and whether each changed."""
    options = {"tile_size": "128px", "overlap": 0.5, "captioner": captioner, "overwrite": True}
    names = sorted(path.name for path in (source / "label").iterdir())
    dates = ([source / date / name for name in names] for date in "AB")
    layer = Layer.open(map_change(*dates, out / f"{source.name}.gpkg", **options).layer)
    pairs = np.array([names.index(Path(name).name) for name in layer.tiles["source"].to_pylist()])
    truths = [np.asarray(Image.open(source / "label" / name).convert("L")) > 127 for name in names]
    boxes = layer.bounds.round().astype(int)
    shares = np.array(
        [truths[n][b[1] : b[3], b[0] : b[2]].mean() for n, b in zip(pairs, boxes, strict=True)]
    )
    chances = layer.tiles["change"].to_numpy()
    changed, same = shares >= CHANGED_SHARE, shares < UNCHANGED_SHARE

    def auc(rows: np.ndarray) -> float:
        rows = rows[(changed | same)[rows]]
        return area_under_curve(chances[rows], changed[rows])

    draws = np.random.default_rng(0).integers(len(names), size=(500, len(names)))
    again = [auc(np.concatenate([np.flatnonzero(pairs == n) for n in draw])) for draw in draws]
    low, high = np.nanpercentile(again, [2.5, 97.5])
    print(
        f"{source.name}: AUC {auc(np.arange(len(layer))):.3f} ({low:.2f} to {high:.2f}); called "
        f"changed: {(chances[changed] >= CHANGED).sum()} of {changed.sum()} changed tiles and "
        f"{(chances[same] >= CHANGED).sum()} of {same.sum()} unchanged",
        flush=True,
    )
    return chances[changed | same], changed[changed | same]


def write_copy(scene: Scene, copy: Path) -> None:
    pixels, ground = scene.read(scene.window, (scene.height, scene.width))
    place = {"crs": scene.crs, "transform": scene.transform * rasterio.Affine.translation(2, 2)}
    form = {"count": 3, "dtype": "uint8", "compress": "jpeg", "jpeg_quality": 75, "tiled": True}
    with rasterio.open(copy, "w", "GTiff", scene.width, scene.height, **place, **form) as file:
        file.write((pixels * 1.08).clip(0, 255).astype(np.uint8).transpose(2, 0, 1))
        file.write_mask(ground)


def report(before: Path, after: Path, out: Path, captioner: Captioner) -> None:
    layer = out / f"{after.stem}.gpkg"
    summary = map_change(before, after, layer, captioner=captioner, overwrite=True)
    highest = Layer.open(layer).tiles["change"].to_numpy().max()
    compared = summary.tiles - summary.out_of_domain
    print(f"{after.stem}: {summary.changed} of {compared} changed; at most {highest}", flush=True)


def cost(before: Path, after: Path, out: Path, captioner: Captioner) -> None:
    options = {"captioner": captioner, "overwrite": True, "grid": "ground"}
    captioner.pipeline.load()
    start = time.process_time()
    map_scenes([before, after], out / "both.gpkg", mosaic=False, **options)
    middle = time.process_time()
    report(before, after, out, captioner)
    print(f"time: {(time.process_time() - middle) / (middle - start):.2f} of mapping both dates")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path)
    parser.add_argument("rasters", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--parts", nargs="+", default=["masks", "copies", "years", "time"])
    parser.add_argument("--keep", type=Path, help="a folder for the layers, to look at them")
    args = parser.parse_args()
    captioner = Captioner.load(args.model)
    years = sorted((args.sources / "naip_years").glob("*.tif"))
    with tempfile.TemporaryDirectory() as scratch:
        (out := args.keep or Path(scratch)).mkdir(exist_ok=True)
        if "masks" in args.parts:
            both = [masks(args.sources / source, out, captioner) for source in ("levir", "dsifn")]
            print(
                f"both: AUC {area_under_curve(*map(np.concatenate, zip(*both, strict=True))):.3f}"
            )
        for raster in sorted(args.rasters.glob("*.tif")) if "copies" in args.parts else ():
            with suppress(InputError), Scene.open(raster) as scene:  # Its bands may need naming.
                if not why_indescribable(scene, scene.resolution_m):
                    write_copy(scene, out / raster.name)
            if (out / raster.name).exists():
                report(raster, out / raster.name, out, captioner)
        for before, after in pairwise(years) if "years" in args.parts else ():
            report(before, after, out, captioner)
        if "time" in args.parts:
            cost(*years[-2:], out, captioner)


if __name__ == "__main__":
    main()
