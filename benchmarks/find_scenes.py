"""`find` on whole scenes: absent tags, present ones, and water against masks and NDWI.

    python -m benchmarks.find_scenes SOURCES RASTERS CACHE [--split val] [--model MODEL]

A tag is present in a scene if one of its model-labelled tiles has it. It is absent if none has it
or may have it, and it is not among the others that `find_scenes.csv` lists from a model's look at
the whole scene. Water is scored by pixel, wherever a drawn mask is not blank. Layers stay in CACHE.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
import rasterio.features
from PIL import Image

from crsr import Captioner, Layer, find, map_scenes
from crsr.finding.decision import THRESHOLD
from crsr.finding.evidence import Tags
from crsr.text.naming import with_implied
from crsr.training.tags.collection import Collection, read_rows

CITY = """apartments bare_ground basketball_court bridge cars cemetery church construction crosswalk
dirt_track footpath grass highway houses industrial interchange intersection lake large_buildings
park parking_lot plaza railway river roundabout running_track scrub solar_panels sports_field
stadium swimming_pool tennis_court town trains trees"""
"""What any city may hold, too small to rule out by eye."""
DRAWN_TILE = "310px"
DRAWN_WATER = (1, 229, 229)
NDWI_CUTS = (0, 0.1)  # The first takes shadows for water, and the second misses muddy water.
BANDS = {"worldview_8band_golf_course": (5, 3, 2)}
GREEN_AND_INFRARED = {"naip": (2, 4), "sentinel2": (3, 8)}


@dataclass(frozen=True)
class Case:
    source: str
    path: Path
    layer: Layer
    present: frozenset[str]
    possible: frozenset[str]

    def water(self) -> Iterator[tuple[str, np.ndarray, np.ndarray, rasterio.Affine]]:
        """Each truth's name, where it has water, where it is known, and its pixels' place."""
        if self.source == "wild_landuse":
            mask = np.asarray(Image.open(self.path.with_suffix(".png")).convert("RGB"))
            water, known = (mask == DRAWN_WATER).all(axis=2), mask.any(axis=2)
            yield "drawn masks", water, known, rasterio.Affine.identity()
            return
        if self.source == "oscd":
            name, bands = "oscd", [(next(self.path.glob(f"*B0{n}.tif")), 1) for n in (3, 8)]
        else:
            name = self.path.name.partition("_")[0]
            bands = [(self.path, number) for number in GREEN_AND_INFRARED.get(name, ())]
        values = []
        for path, number in bands:
            with rasterio.open(path) as file:
                values.append(file.read(number).astype(np.float32))
                transform = file.transform
        for cut in NDWI_CUTS if values else ():
            green, infrared = values
            water = green - infrared > cut * (green + infrared)
            yield f"{name}, NDWI > {cut}", water, green > 0, transform


def cases(sources: Path, rasters: Path, cache: Path, split: str, model: Captioner) -> list[Case]:
    collection, found = Collection(Path("tiles"), sources), []
    tiles = collection.labelled(split)
    for row in read_rows(Path(__file__).with_suffix(".csv")):
        source = row["source"]
        (seen,) = (sources / source).glob(row["pattern"])
        labels = [tile.labels for tile in tiles if tile.path.is_relative_to(seen)]
        if not labels:
            continue
        path = {"oscd": seen / "imgs_2", "rasters": rasters / f"{seen.stem}.tif"}.get(source, seen)
        output = cache / model.fingerprint[:12] / f"{seen.stem}.parquet"
        if not output.exists():
            size = DRAWN_TILE if source == "wild_landuse" else None
            map_scenes(path, output, tile_size=size, bands=BANDS.get(seen.stem), captioner=model)
        present = frozenset().union(*(own.present for own in labels))
        also = row["also"].replace("city", CITY).split()
        possible = with_implied([*present, *also, *(tag for own in labels for tag in own.unsure)])
        found.append(Case(source, path, Layer.open(output), present, possible))
    return found


def print_decisions(scenes: list[Case]) -> None:
    counts = defaultdict(list)
    for case in scenes:
        tags = Tags.of(case.layer)
        for tag in tags.names:
            kind = (
                "present" if tag in case.present else "unsure" if tag in case.possible else "absent"
            )
            is_found = bool(find(case.layer, tag).regions)
            counts[kind].append((is_found, tags.any_of([tag]).max() >= THRESHOLD))
            if kind == ("absent" if is_found else "present"):
                verdict = "found" if is_found else "missed"
                print(f"{case.layer.path.stem}: {tag} is {kind}, and {verdict}")
    print(f"\n{len(scenes)} scenes of {sum(len(case.layer) for case in scenes)} tiles")
    for kind, title in (("absent", "return nothing"), ("present", "are found")):
        own, alone = np.mean(np.equal(counts[kind], kind == "present"), axis=0)
        print(f"{len(counts[kind])} {kind} tags: {own:.1%} {title} ({alone:.1%} by tiles alone)")


def water_counts(case: Case) -> Iterator[tuple[str, np.ndarray]]:
    """For each truth, the pixels of true water, of found water, of both, and of known ground."""
    shapes = [region.polygon for region in find(case.layer, "water").regions]
    for name, water, known, transform in case.water():
        found = np.zeros(water.shape, np.uint8)
        if shapes:
            rasterio.features.rasterize(shapes, out=found, transform=transform)
        true, found = water & known, (found > 0) & known
        yield name, np.array([true.sum(), found.sum(), (true & found).sum(), known.sum()])


def print_water(scenes: list[Case]) -> None:
    rows, pooled = [], defaultdict(int)
    for case in scenes:
        for name, counts in water_counts(case):
            rows.append((f"{case.layer.path.stem}, {name}", counts))
            pooled[f"**{name}**"] += counts
    print("\n| Water | True | Found | IoU | Area over the truth |")
    for title, (true, found, both, known) in [*rows, *pooled.items()]:
        scores = f"{both / (true + found - both):.2f} | {found / true:.2f}" if true else " | "
        print(f"| {title} | {true / known:.2%} | {found / known:.2%} | {scores} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("sources", "rasters", "cache"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--split", default="test", choices=["val", "test"])
    parser.add_argument("--model")
    args = parser.parse_args()
    scenes = cases(args.sources, args.rasters, args.cache, args.split, Captioner.load(args.model))
    print_decisions(scenes)
    print_water(scenes)


if __name__ == "__main__":
    main()
