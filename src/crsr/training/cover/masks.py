"""Scenes whose covers are known pixel by pixel, as `tiles/masks.csv` lists them."""

from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from crsr.errors import InputError
from crsr.imagery import gdal
from crsr.imagery.picture import Mask, Pixels
from crsr.imagery.stretch import Stretch
from crsr.inference.heads.cover import COVERS
from crsr.training.tags.collection import Collection, read_rows

Truth = NDArray[np.uint8]
"""[height, width]: an index into KINDS, or UNKNOWN."""

KINDS = {
    **{cover: {cover} for cover in COVERS},
    "land": set(COVERS) - {"water"},
    "green": {"trees", "grass", "cropland", "other"},
    "not_green": {"water", "bare_ground", "buildings"},
}
"""What a mask can say of a pixel, with the covers that each leaves open."""
KIND = {name: index for index, name in enumerate(KINDS)}
UNKNOWN = len(KINDS)

# Shadows in towns have an NDWI a little above zero.
SURE_WATER = 0.1
GREEN, NOT_GREEN = 0.15, 0.0
# Sentinel-2's own true-colour pictures are linear, and white near this value.
UNSTRETCHED = Stretch((0, 0, 0), 3000)


@dataclass(frozen=True)
class MaskedScene:
    path: Path
    row: dict[str, str]
    """Its line of masks.csv."""

    @property
    def files(self) -> list[Path]:
        """Everything that `read` opens. For Sentinel-2: red, green, blue and near infrared."""
        if self.row["truth"] == "drawn":
            return [self.path, self.path.parent / self.row["mask"].format(stem=self.path.stem)]
        if self.row["truth"] == "ndvi":
            return [self.path]
        bands = ("B04", "B03", "B02", "B08")
        return [self.path.with_name(self.path.name.replace("B03", band)) for band in bands]

    def bands(self) -> NDArray[Any]:
        """[4, height, width], for a scene that has near infrared."""
        return np.concatenate([*map(_read_bands, self.files)])

    def read(self) -> tuple[Pixels, Truth]:
        if self.row["truth"] == "drawn":
            image, mask = map(_read_colours, self.files)
            return image, _by_legend(mask, self.row["legend"])
        bands = self.bands()
        if self.row["truth"] == "ndvi":
            colours, truth = bands[:3], _by_ndvi(normalised_difference(bands[3], bands[0]))
        else:
            stretch = Stretch.fit(bands[:3].reshape(3, -1))
            colours = (stretch if self.row["truth"] == "ndwi" else UNSTRETCHED).apply(bands[:3])
            truth = _by_ndwi(normalised_difference(bands[1], bands[3]))
        return np.ascontiguousarray(colours.transpose(1, 2, 0)), truth


def masked_scenes(collection: Collection, split: str) -> Iterator[list[MaskedScene]]:
    """For each line of masks.csv, its scenes in `split`. Raises InputError if it matches none."""
    for row in read_rows(collection.folder / "masks.csv"):
        folder = collection.images / row["source"]
        names = sorted(path.relative_to(folder).as_posix() for path in folder.glob(row["pattern"]))
        if not names:
            raise InputError(folder, f"it has no {row['pattern']}, which masks.csv lists")
        yield [
            MaskedScene(folder / name, row)
            for name in names
            if collection.split(row["source"], name) == split
            and not any(fnmatchcase(name, pattern) for pattern in row["skip"].split())
        ]


def normalised_difference(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.float32]:
    """NDWI from green and near infrared; NDVI from near infrared and red."""
    first, second = first.astype(np.float32), second.astype(np.float32)
    return np.asarray((first - second) / np.maximum(first + second, 1e-6))


def cell_shares(truth: Truth, side: int) -> NDArray[np.float32]:
    """[side, side, kinds]. What is missing from 1 is unknown."""
    rows, columns = (np.arange(length) * side // length for length in truth.shape)
    bins = (rows[:, None] * side + columns) * (UNKNOWN + 1) + truth
    counts = np.bincount(bins.ravel(), minlength=side**2 * (UNKNOWN + 1)).reshape(side, side, -1)
    return np.asarray(counts[..., :UNKNOWN] / counts.sum(-1, keepdims=True), np.float32)


def _read_colours(path: Path) -> Pixels:
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB"))


def _read_bands(path: Path) -> NDArray[Any]:
    with gdal.open_dataset(str(path), str(path)) as dataset:
        return np.asarray(dataset.read())


def _by_legend(mask: Pixels, legend: str) -> Truth:
    table = np.full(2**24, UNKNOWN, np.uint8)
    for colour, kind in (entry.split("=") for entry in legend.split()):
        table[int(colour, 16)] = KIND[kind]
    red, green, blue = (mask[..., band].astype(np.uint32) for band in range(3))
    return np.asarray(table[red << 16 | green << 8 | blue])


def _by_ndwi(ndwi: NDArray[np.float32]) -> Truth:
    """Specks of a high NDWI may be ponds or shadows, so only wider water counts as known."""
    core = _filtered(ndwi > SURE_WATER, ImageFilter.MinFilter(3))
    near = _filtered(core, ImageFilter.MaxFilter(7))
    faint = _filtered(ndwi > 0, ImageFilter.MinFilter(5))  # Muddy water, or a large roof.
    unsure = (ndwi > SURE_WATER) | _filtered(faint, ImageFilter.MaxFilter(5))
    kinds = np.select([near & (ndwi > 0), unsure], [KIND["water"], UNKNOWN], KIND["land"])
    return kinds.astype(np.uint8)


def _by_ndvi(ndvi: NDArray[np.float32]) -> Truth:
    kinds = np.select([ndvi > GREEN, ndvi < NOT_GREEN], [KIND["green"], KIND["not_green"]], UNKNOWN)
    return kinds.astype(np.uint8)


def _filtered(mask: Mask, kind: ImageFilter.Filter) -> Mask:
    return np.asarray(Image.fromarray(mask.astype(np.uint8)).filter(kind), bool)
