import numpy as np
import pytest

from crsr.imagery.picture import fill_gaps
from crsr.inference.heads.cover import block_statistics, filled_gaps


def ground(seed=0):
    return np.random.default_rng(seed).integers(60, 200, (224, 224, 3), np.uint8)


def test_blocks_hold_their_own_colour_and_texture():
    pixels = ground()
    block = pixels[16:24, 40:48].astype(float)
    green = block[..., 1]
    expected = [*block.mean((0, 1)), np.abs(green[::2] - green[1::2]).sum() / 64, green.std()]
    assert block_statistics(pixels)[2, 5] == pytest.approx(expected, abs=1e-2)


@pytest.mark.parametrize("columns", [8, 112, 208])
def test_what_lies_past_a_scenes_edge_is_a_gap(columns):
    valid = np.ones((224, 224), bool)
    valid[:, :columns] = False
    gaps = filled_gaps(block_statistics(fill_gaps(ground(), valid)))
    assert np.array_equal(gaps, ~valid[::8, ::8])


@pytest.mark.parametrize("shore", [0, 8, 112])
def test_a_perfectly_calm_lake_is_no_gap(shore):
    pixels = np.full((224, 224, 3), (10, 30, 40), np.uint8)
    pixels[:shore, :shore] = ground()[:shore, :shore]
    assert not filled_gaps(block_statistics(pixels)).any()


def test_a_sea_with_faint_noise_is_no_gap():
    pixels = np.full((224, 224, 3), (10, 30, 40), np.uint8)
    pixels[:100] += np.random.default_rng(0).integers(0, 2, (100, 224, 1), np.uint8)
    assert not filled_gaps(block_statistics(pixels)).any()
