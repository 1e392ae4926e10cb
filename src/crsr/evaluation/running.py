"""A model's records for the images that are scored."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from tqdm import tqdm

from crsr.datasets.dataset import Dataset, Entry
from crsr.errors import InputError
from crsr.evaluation.predictions import some_of
from crsr.imagery.picture import ImageSource, Picture, fill_gaps
from crsr.imagery.reading import LONGEST_SIDE, read_image
from crsr.records import Caption

if TYPE_CHECKING:
    from crsr.inference.captioner import Captioner

Bands = Sequence[int] | None

_NO_PIXELS = np.zeros((0, 0, 3), np.uint8)


def check_images(dataset: Dataset, entries: Sequence[Entry]) -> None:
    if missing := [entry.filename for entry in entries if not entry.path.is_file()]:
        raise InputError(
            dataset.path,
            f"{len(missing)} of {len(entries)} images were not found: {some_of(missing)}. "
            "Name their folder with --images; --predictions needs no images",
        )


def run_model(
    captioner: "Captioner", dataset: Dataset, entries: Sequence[Entry], bands: Bands, explain: bool
) -> list[Caption]:
    """One record for each entry. Only with `explain` do they keep their pixels, for a report."""
    records: list[Caption] = []
    failures: list[InputError] = []

    def images() -> Iterator[ImageSource]:
        for entry in entries:
            try:
                yield picture_of(entry, bands) if entry.window else entry.path
            except InputError as error:
                failures.append(error)

    results = captioner.stream(images(), bands=bands, explain=explain)
    for result in tqdm(results, "Captioning", len(entries), unit="image", disable=None):
        if isinstance(result, InputError):
            failures.append(result)
        else:
            records.append(result if explain else replace(result, pixels=_NO_PIXELS))
    if failures:  # a score over the other images would compare with nothing
        cause = f"{len(failures)} of {len(entries)} images cannot be read, so there is no score"
        raise InputError(dataset.path, cause + "".join(f"\n  {error}" for error in failures))
    return records


def picture_of(entry: Entry, bands: Bands) -> Picture:
    """The entry's image, or its window, stretched as the whole scene is. Raises `InputError`."""
    if entry.window is None:
        return read_image(entry.path, bands=bands)

    from rasterio.windows import Window

    from crsr.imagery.scene import Scene

    x, y, side = entry.window
    with Scene.open(entry.path, bands=bands) as scene:
        if x + side > scene.width or y + side > scene.height:
            size = f"{scene.width} x {scene.height} pixels"
            raise InputError(entry.filename, f"the window is not inside the image, of {size}")
        shown = min(side, LONGEST_SIDE)
        pixels, valid = scene.read(Window(x, y, side, side), (shown, shown))
    return read_image(fill_gaps(pixels, valid), name=entry.filename)
