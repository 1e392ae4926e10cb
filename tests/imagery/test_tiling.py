import math
import pickle
import tracemalloc

import numpy as np
import pytest
import shapely
import shapely.affinity
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from rasterio.transform import Affine

from crsr.errors import InputError, UsageError
from crsr.imagery import grids
from crsr.imagery.picture import fit_square
from crsr.imagery.reading import read_image
from crsr.imagery.scene import Scene
from crsr.imagery.tiling import TileGrid, TileSize, read_tiles
from tests.imagery.rasters import difference, texture, utm, write_raster, write_sparse

seeded = settings(max_examples=40, derandomize=True, deadline=None)
overlaps = st.sampled_from([0, 0, 0.1, 0.5])


def pixels_of(side):
    return TileSize(side, "px")


@pytest.mark.parametrize(
    ("text", "shown"),
    [("150m", "150m"), (" 256 PX", "256px"), ("0.5km", "500m"), ("100ft", "30.48m")],
)
def test_tile_sizes(text, shown):
    assert str(TileSize.parse(text)) == shown


@pytest.mark.parametrize("text", ["150", "0m", "-5m", "2.5px", "1px", "nanm", ""])
def test_unclear_tile_sizes_are_refused(text):
    with pytest.raises(UsageError):
        TileSize.parse(text)


@seeded
@given(st.integers(1, 300), st.integers(1, 300), st.integers(16, 320), overlaps)
def test_tiles_cover_the_scene_and_stay_inside_it(width, height, side, overlap):
    with Scene.from_array(np.ones((height, width), np.uint8), "a") as scene:
        grid = TileGrid.of(scene, pixels_of(side), overlap)
    windows = [grid.window(index) for index in range(len(grid))]
    covered = np.zeros((height, width), bool)
    for left, top, across, down in windows:
        assert 0 <= left <= width - across
        assert 0 <= top <= height - down
        assert min(side, width) <= across <= 1.25 * side
        assert min(side, height) <= down <= 1.25 * side
        covered[top : top + down, left : left + across] = True
    assert covered.all()
    assert len(set(windows)) == len(windows)
    assert pickle.loads(pickle.dumps(grid)) == grid


@seeded
@given(st.floats(0, 2 * math.pi), st.sampled_from([1, -1]), st.integers(20, 90))
def test_polygons_fill_a_rotated_footprint_exactly(tmp_path_factory, angle, flip, side):
    cos, sin = math.cos(angle), math.sin(angle)
    transform = Affine(cos, -flip * sin, 500_000, sin, flip * cos, 4_000_000)
    path = write_raster(
        tmp_path_factory.mktemp("a") / "a.tif", texture(70, 110), transform=transform
    )
    with Scene.open(path) as scene:
        grid = TileGrid.of(scene, pixels_of(side))
    polygons = shapely.polygons(grid.corners(range(len(grid))))
    footprint = shapely.affinity.affine_transform(
        shapely.box(0, 0, 110, 70), transform.to_shapely()
    )
    assert shapely.union_all(polygons).symmetric_difference(footprint).area < 1e-4
    assert all(polygon.exterior.is_ccw for polygon in polygons)


@pytest.fixture(scope="module")
def layouts(tmp_path_factory):
    """One 16-bit scene with a collar, in strips and in blocks."""
    counts = texture(333, 517) * np.uint16(9)
    counts[np.add.outer(np.arange(333), np.arange(517)) < 250] = 0
    folder = tmp_path_factory.mktemp("layouts")
    blocks = {"tiled": True, "blockxsize": 64, "blockysize": 64}
    return [
        write_raster(folder / f"{name}.tif", counts, photometric="rgb", **layout)
        for name, layout in (("strips", {}), ("blocks", blocks))
    ]


def summary(tile):
    return tile.index, tile.valid_fraction, tile.picture and tile.picture.pixels.tobytes()


@settings(seeded, max_examples=10)
@given(st.integers(60, 250), overlaps, st.data())
def test_a_tile_is_the_same_however_it_is_reached(layouts, side, overlap, data):
    with Scene.open(layouts[0]) as scene:
        grid = TileGrid.of(scene, pixels_of(side), overlap)
        expected = [summary(tile) for tile in read_tiles(scene, grid, size=16)]
    some = data.draw(st.lists(st.integers(0, len(grid) - 1), min_size=1, max_size=8))
    for path in layouts:
        with Scene.open(path) as scene:
            tiles = read_tiles(scene, grid, some, size=16)
            assert [summary(tile) for tile in tiles] == [expected[index] for index in some]


@pytest.mark.parametrize("size", [224, 16])
def test_each_picture_shows_its_own_window(tmp_path, size):
    ground = texture(250, 330)
    with Scene.open(write_raster(tmp_path / "a.tif", ground)) as scene:
        tiles = list(read_tiles(scene, TileGrid.of(scene, pixels_of(100)), size=size))
    assert [(tile.row, tile.column) for tile in tiles] == list(np.ndindex(3, 4))
    assert tiles[1].corners.min(axis=0).tolist() == [500_050, 3_999_950]
    for tile in tiles:
        left, top, width, height = tile.window
        expected = fit_square(ground[top : top + height, left : left + width], size)
        assert difference(tile.picture.pixels, expected) <= (0 if size == 224 else 4)


def test_empty_tiles_have_no_picture_and_gaps_are_not_black(tmp_path):
    ground = texture(100, 300)
    ground[:, :150] = 0
    with Scene.open(write_raster(tmp_path / "a.tif", ground)) as scene:
        empty, half, full = read_tiles(scene, TileGrid.of(scene, pixels_of(100)))
    assert [tile.valid_fraction for tile in (empty, half, full)] == [0, 0.5, 1]
    assert empty.picture is None
    assert half.picture.pixels.min() > 50


def test_the_default_tile_is_square_on_the_ground(tmp_path):
    degrees = {"crs": "EPSG:4326", "transform": Affine(3e-6, 0, 10, 0, -3e-6, 60)}
    with Scene.open(write_sparse(tmp_path / "a.tif", 9000, **degrees)) as scene:
        window = TileGrid.of(scene).window(0)
    sides = (window.width * 0.1674, window.height * 0.3342)
    assert sides == pytest.approx([grids.DEFAULT_TILE_METRES] * 2, rel=0.01)


def test_a_size_in_metres_never_gives_too_few_pixels(tmp_path, caplog):
    with Scene.open(write_sparse(tmp_path / "a.tif", 2000, transform=utm(10))) as scene:
        assert TileGrid.of(scene).window(0).width == grids.MIN_TILE_PIXELS
        assert caplog.text == ""
        assert TileGrid.of(scene, TileSize(50, "m")).window(0).width == grids.MIN_TILE_PIXELS
        assert "50m is under" in caplog.text
        with pytest.raises(UsageError, match="overlap"):
            TileGrid.of(scene, overlap=1)


def test_a_plain_chip_is_one_tile_with_the_pixels_that_caption_sees(tmp_path):
    ground = texture(600, 800)
    ground[:90, :90] = 0
    Image.fromarray(ground).save(path := tmp_path / "a.jpg")
    with Scene.open(path) as scene:
        [tile] = read_tiles(scene, TileGrid.of(scene))
        with pytest.raises(InputError, match="256px"):
            TileGrid.of(scene, TileSize(150, "m"))
    np.testing.assert_array_equal(tile.picture.pixels, fit_square(read_image(path).pixels, 224))
    assert tile.corners.tolist() == [[0, 0], [0, 600], [800, 600], [800, 0]]


def test_strips_are_read_once_for_a_row_of_tiles(tmp_path, monkeypatch):
    with Scene.open(write_raster(tmp_path / "a.tif", texture(200, 1000))) as scene:
        reads, sample = [], scene.sample
        monkeypatch.setattr(scene, "sample", lambda *a: reads.append(a[0]) or sample(*a))
        assert len(list(read_tiles(scene, TileGrid.of(scene, pixels_of(100))))) == 20
    assert reads == [(0, 0, 1000, 100), (0, 100, 1000, 100)]


def test_a_huge_scene_is_read_in_little_memory(tmp_path):
    with Scene.open(write_sparse(tmp_path / "a.tif", 40_000, nodata=0)) as scene:
        grid = TileGrid.of(scene, pixels_of(300))
        tracemalloc.start()
        fractions = [tile.valid_fraction for tile in read_tiles(scene, grid, range(9000, 9050))]
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert fractions == [0] * 50
    assert peak < 5_000_000
