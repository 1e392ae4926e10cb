"""The cover head against drawn masks, NDWI and the labelled tiles' tenths, and its cost.

    python -m benchmarks.cover SOURCES [--model MODEL] [--split val] [--raster PATH:GREEN,NIR]...

Scenes are cut as `map` cuts them; those with drawn masks and no georeference, at 310 pixels.
IoU is by pixel, between the true water and the cells that are at least half water. Area is the
sum of the shares over the true area. Phantom is the share of wholly dry tiles given to water.
Pixels that a drawn mask leaves blank are not scored. NDWI is cut at both 0 and 0.1, because the
first takes shadows in towns for water, and the second misses muddy water.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio

from crsr import Captioner
from crsr.imagery.grids import MIN_TILE_PIXELS, TileGrid, TileSize
from crsr.imagery.picture import Picture
from crsr.imagery.scene import Scene
from crsr.imagery.tiling import read_tiles
from crsr.inference.captioner import CPU_BATCH
from crsr.inference.heads.base import Findings
from crsr.inference.heads.cover import COVERS
from crsr.training.cover.examples import SIDE, tenths_of
from crsr.training.cover.masks import (
    KIND,
    SURE_WATER,
    cell_shares,
    masked_scenes,
    normalised_difference,
)
from crsr.training.tags.collection import Collection

DRAWN_TILE_PIXELS = 310


def shares_of(captioner: Captioner, pictures) -> np.ndarray:
    arrays = [record.arrays["cover"] for record in captioner.stream(pictures, heads=["cover"])]
    return np.reshape(arrays, (-1, SIDE, SIDE, len(COVERS))) / 255


def ndwi_truths(green: np.ndarray, infrared: np.ndarray) -> dict[str, np.ndarray]:
    ndwi = normalised_difference(green, infrared)
    return {
        f"NDWI > {cut}": np.where(ndwi > cut, KIND["water"], KIND["land"])
        for cut in (0, SURE_WATER)
    }


def scenes(collection: Collection, split: str, rasters: list[str]) -> Iterator[tuple]:
    """Each scene's source, name, opened raster, tile size and truths."""
    for masked in (scene for group in masked_scenes(collection, split) for scene in group):
        source, kind = masked.row["source"], masked.row["truth"]
        if kind == "drawn":
            pixels, truth = masked.read()
            scene, size = Scene.from_array(pixels, source), TileSize(DRAWN_TILE_PIXELS, "px")
            yield source, masked.path.stem, scene, size, {"masks": truth}
        elif kind == "ndwi":
            bands, name = masked.bands(), "/".join(masked.path.parts[-3:-1])
            scene = Scene.from_array(bands[:3].transpose(1, 2, 0), source)
            yield source, name, scene, TileSize(MIN_TILE_PIXELS, "px"), ndwi_truths(*bands[1::2])
    for path, _, numbers in (raster.rpartition(":") for raster in rasters):
        with rasterio.open(path) as file:
            truths = ndwi_truths(*file.read([*map(int, numbers.split(","))]))
        yield Path(path).stem, "", Scene.open(path), None, truths


def water_row(label: str, shares: np.ndarray, kinds: np.ndarray) -> str:
    found, water, known = shares[..., 0], kinds[..., 0], kinds.sum(-1)
    outline, dry = found >= 0.5, water.sum((1, 2)) == 0
    both, area = (outline * water).sum(), found * known
    with np.errstate(divide="ignore", invalid="ignore"):
        iou = both / ((outline * known).sum() + water.sum() - both)
        ratio, phantom = area.sum() / water.sum(), area[dry].sum() / known[dry].sum()
    true, given = water.sum() / known.sum(), area.sum() / known.sum()
    figures = f"{true:.2%} | {given:.2%} | {iou:.2f} | {ratio:.2f} | {phantom:.2%}"
    return f"| {label} | {len(shares)} | {figures} |"


def cover_rows(title: str, found: np.ndarray, true: np.ndarray) -> str:
    """Both are [places, covers]. The overlap is the IoU of two amounts in each place."""
    overlaps = np.minimum(found, true).sum(0) / np.maximum(found, true).sum(0)
    ratios = found.sum(0) / np.maximum(true.sum(0), 1e-9)
    lines = [f"\n{title}: {np.minimum(found, true).sum() / true.sum():.1%} of the area agrees"]
    lines += [
        f"| {name} | {share:.1%} of the truth | overlap {overlap:.2f} | area {ratio:.2f} |"
        for name, share, overlap, ratio in zip(
            COVERS, true.sum(0) / true.sum(), overlaps, ratios, strict=True
        )
        if share
    ]
    return "\n".join(lines)


def cost(captioner: Captioner, pixels: np.ndarray) -> str:
    """CPU time in batches as `map` runs them: the head follows the tower, with cold caches."""
    head, times = captioner.pipeline.head("cover"), []
    for _ in range(12):
        start = time.thread_time()
        images = captioner.pipeline.encoder.encode_images(np.stack([pixels] * CPU_BATCH))
        middle = time.thread_time()
        head(images, [Findings({"in_domain": True}) for _ in range(CPU_BATCH)])
        times.append((middle - start, time.thread_time() - middle))
    tower, own = np.median(times, axis=0) * 1000 / CPU_BATCH
    return f"\nThe head takes {own:.2f} ms an image: {own / tower:.1%} of the tower's {tower:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--split", default="test", choices=["val", "test"])
    parser.add_argument("--raster", action="append", default=[], metavar="PATH:GREEN,NIR")
    args = parser.parse_args()
    captioner, collection = Captioner.load(args.model), Collection(Path("tiles"), args.sources)
    pooled = defaultdict(list)
    print("| Water | Tiles | True | Found | IoU | Area | Phantom |")
    for source, name, scene, size, truths in scenes(collection, args.split, args.raster):
        with scene:
            tiles = [t for t in read_tiles(scene, TileGrid.of(scene, size)) if t.picture]
        shares = shares_of(captioner, [tile.picture for tile in tiles])
        for against, truth in truths.items():
            parts = (truth[y : y + h, x : x + w] for x, y, w, h in (t.window for t in tiles))
            kinds = np.stack([cell_shares(part, SIDE) for part in parts])
            pooled[source, against].append((shares, kinds))
            if name:
                print(water_row(f"{source} {name}, {against}", shares, kinds), flush=True)
    totals = {key: [*map(np.concatenate, zip(*own, strict=True))] for key, own in pooled.items()}
    for (source, against), (shares, kinds) in totals.items():
        print(water_row(f"**{source}, {against}**", shares, kinds))
    for (source, against), (shares, kinds) in totals.items():
        if against == "masks":
            both = shares * kinds.sum(-1, keepdims=True), kinds[..., : len(COVERS)]
            print(cover_rows(f"{source}, by cell", *(a.reshape(-1, len(COVERS)) for a in both)))
    tiles = [tile for tile in collection.labelled(args.split) if tile.covers]
    found = shares_of(captioner, (Picture("", tile.pixels()) for tile in tiles)).mean((1, 2))
    tenths = np.stack([*map(tenths_of, tiles)])
    print(cover_rows(f"{len(tiles)} model-labelled tiles, by tile", found, tenths))
    print(f"Phantom water in the dry ones: {found[tenths[:, 0] == 0, 0].mean():.2%}")
    print(cost(captioner, captioner.caption(tiles[0].pixels())[0].pixels))


if __name__ == "__main__":
    main()
