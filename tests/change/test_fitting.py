import numpy as np

from crsr.change.looks import Look
from crsr.change.scoring import Scorer
from crsr.change.training.fitting import Example, area_under_curve, fit_scorer
from tests.change.dates import COVERS


def example(random, place, is_changed):
    """Season moves every patch along the first axes, and change moves a few along the last."""
    before = random.standard_normal((49, 96)).astype(np.float32)
    after = before + random.standard_normal(before.shape) * np.where(np.arange(96) < 24, 2, 0.1)
    shares = np.where(np.arange(49) < 10, float(is_changed), 0)
    after[:, 48:] += shares[:, None] * random.standard_normal((49, 48))
    cover = dict.fromkeys(COVERS, np.zeros(49))
    return Example(
        "cities" if place == "place 0" else "made",
        place,
        Look(before, cover, {}),
        Look(after, cover, {}),
        shares,
    )


def test_a_fitted_scorer_tells_change_from_season_and_survives_saving(tmp_path):
    random = np.random.default_rng(0)
    examples = [example(random, f"place {n % 3}", n % 2) for n in range(60)]
    fit_scorer(examples, "trunk")[0].save(tmp_path / "w.safetensors", "a test")
    scorer, new = Scorer.load(tmp_path / "w.safetensors"), [example(random, "", n) for n in (0, 1)]
    same, changed = (scorer(pair.before, pair.after, np.ones(49)) for pair in new)
    assert same[0] < 0.1 < 0.9 < changed[0]
    assert changed[1][:7].min() > changed[1][21:].max()


def test_ties_count_half_in_the_area_under_the_curve():
    assert area_under_curve(np.array([0, 1, 1, 2]), np.array([0, 0, 1, 1], bool)) == 0.875
