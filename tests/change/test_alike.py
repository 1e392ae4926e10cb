import numpy as np

from crsr.change.alike import made_alike
from crsr.change.exposure import Exposure, as_grey, is_grey
from crsr.imagery.picture import Picture
from crsr.imagery.tiling import Tile

GRAIN = np.random.default_rng(0).integers(40, 200, (224, 224, 3), np.uint8)


def tile(pixels, resolution=1.0):
    return Tile(0, 0, 0, None, None, 1.0, Picture("", pixels), resolution)


def test_exposure_undoes_a_gain_and_a_cast():
    dim = (GRAIN * (0.7, 0.8, 0.9) + 10).round().astype(np.uint8)
    assert np.abs(Exposure.between(dim, GRAIN).applied(dim).astype(int) - GRAIN).max() <= 3


def test_exposure_does_not_turn_a_forest_into_sand():
    forest, sand = np.full((2, 8, 8, 3), [[[(20, 50, 20)]], [[(220, 200, 170)]]], np.uint8)
    assert Exposure.between(forest, sand).applied(forest).max() < 120


def test_both_dates_get_the_colour_and_sharpness_of_the_poorer():
    pair = made_alike(tile(as_grey(GRAIN), 1.5), tile(GRAIN, 0.3), Exposure(), 150, None).picture
    assert is_grey(pair.pixels)
    assert pair.pixels.std() < 0.6 * pair.before.pixels.std()
