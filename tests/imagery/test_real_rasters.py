"""Files of the kinds that users bring."""

import numpy as np
import pytest

from crsr.errors import InputError
from crsr.imagery.reading import read_image
from crsr.imagery.scene import Scene
from crsr.imagery.tiling import TileGrid, read_tiles


def named(folder, start):
    [path] = folder.glob(f"{start}*.tif")
    return path


@pytest.mark.parametrize(
    ("start", "wanted", "bands", "resolution", "ground", "describable"),
    [
        ("drone", None, (1, 2, 3), 0.353, 0.875, True),
        ("bridge", None, (1, 2, 3), 0.097, 0.81, True),
        ("snowy", None, (1, 2, 3), 0.472, 1, True),
        ("vegas", None, (1,), 0.270, 1, True),
        ("naip", None, (1, 2, 3), 5.0, 1, True),
        ("sentinel2", None, (4, 3, 2), 8.86, 1, True),
        ("worldview", (5, 3, 2), (5, 3, 2), 2.23, 0.98, True),
        ("landsat", None, (1, 2, 3), 300, 0.67, False),
        ("landcover", None, (1,), 0.916, 0.56, False),
    ],
)
def test_scenes(real_rasters, start, wanted, bands, resolution, ground, describable):
    with Scene.open(named(real_rasters, start), bands=wanted) as scene:
        assert scene.bands == bands
        assert scene.resolution_m == pytest.approx(resolution, rel=0.01)
        assert scene.read(scene.window, (200, 200))[1].mean() == pytest.approx(ground, abs=0.015)
        grid = TileGrid.of(scene)
        tiles = read_tiles(scene, grid, range(0, len(grid), 1 + len(grid) // 30))
        pictures = [tile.picture for tile in tiles if tile.picture]
    assert {picture.describable for picture in pictures} == {describable}
    assert 45 < np.mean([picture.pixels.mean() for picture in pictures]) < 180


def test_eight_unnamed_bands_need_a_choice(real_rasters):
    with pytest.raises(InputError, match=r"8 int16 bands .* --bands R,G,B$"):
        read_image(named(real_rasters, "worldview"))


@pytest.mark.parametrize("start", ["landsat", "landcover"])
def test_what_cannot_be_described_is_marked_whole(real_rasters, start):
    assert not read_image(named(real_rasters, start)).describable
