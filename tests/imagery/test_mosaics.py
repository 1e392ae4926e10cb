import numpy as np
import pytest

from crsr.maps.layer import Layer
from crsr.maps.mapping import map_scenes
from tests.fakes import FakeCaptioner
from tests.imagery.rasters import (
    column,
    mapped,
    read_whole,
    reopened,
    shifted,
    texture,
    write_raster,
)

# Brighter to the east, so that a stretch for each file would show.
COUNTS = texture(200, 300) * np.linspace(4, 12, 300).astype(np.uint16)[:, None]
TILES = {"tile_size": "64px"}


def write_sheets(folder, start="", margin=0, pixels=COUNTS):
    folder.mkdir(exist_ok=True)
    for row, column_ in np.ndindex(2, 2):
        top, left = max(0, 100 * row - margin), max(0, 150 * column_ - margin)
        part = pixels[top : 100 * row + 100 + margin, left : 150 * column_ + 150 + margin]
        write_raster(folder / f"{start}{row}{column_}.tif", part, transform=shifted(left, top))
    return folder


@pytest.mark.parametrize("margin", [0, 9])
@pytest.mark.parametrize("options", [TILES, {"grid": "ground", "tile_size": "50m"}])
def test_adjoining_files_give_the_tiles_of_the_whole(tmp_path, margin, options):
    whole = mapped(write_raster(tmp_path / "whole.tif", COUNTS), tmp_path / "a.gpkg", **options)
    joined = mapped(write_sheets(tmp_path / "in", margin=margin), tmp_path / "b.gpkg", **options)
    np.testing.assert_array_equal(joined.bounds, whole.bounds)
    np.testing.assert_array_equal(joined.embeddings.codes, whole.embeddings.codes)
    sources = column(joined, "source")
    assert (sources[0], sources[-1]) == ("in/00.tif", "in/11.tif")
    [scene] = reopened(joined)
    np.testing.assert_array_equal(
        scene.read(scene.window, (200, 300))[0], read_whole(tmp_path / "whole.tif")[0]
    )


@pytest.mark.parametrize(
    "starts", [("before", "after"), ("2019_", "2021_"), ("20190501_", "20190502_")]
)
def test_two_surveys_of_one_place_stay_two(tmp_path, starts):
    for start in starts:
        write_sheets(tmp_path / "in", start)
    layer = mapped(tmp_path / "in", tmp_path / "t.parquet", **TILES)
    assert (len(layer), len(reopened(layer))) == (2 * 15, 2)


def test_files_that_lie_apart_or_are_told_to_are_not_joined(tmp_path):
    write_raster(write_sheets(tmp_path / "in") / "far.tif", COUNTS, transform=shifted(400, 0))
    assert len(reopened(mapped(tmp_path / "in", tmp_path / "t.parquet", **TILES))) == 2
    assert (
        len(reopened(mapped(tmp_path / "in", tmp_path / "t.parquet", mosaic=False, **TILES))) == 5
    )


def test_a_black_corner_gives_way_to_a_neighbours_ground(tmp_path):
    ground = texture(100, 180)
    left = ground[:, :100].copy()
    left[:, 85:] = 0
    write_raster(tmp_path / "a.tif", left)
    write_raster(tmp_path / "b.tif", ground[:, 80:], transform=shifted(80, 0))
    [scene] = reopened(mapped(tmp_path, tmp_path / "t.parquet"))
    np.testing.assert_array_equal(scene.read(scene.window, (100, 180))[0], ground)


def test_a_damaged_file_is_named_and_the_rest_are_mapped(tmp_path):
    cut = write_sheets(tmp_path / "in", pixels=texture(200, 300)) / "11.tif"
    cut.write_bytes(cut.read_bytes()[:2000])
    summary = map_scenes(
        tmp_path / "in", tmp_path / "t.gpkg", tile_size="50px", captioner=FakeCaptioner()
    )
    assert [failure.source for failure in summary.failures] == [str(cut)]
    assert len(Layer.open(tmp_path / "t.gpkg")) == 18
