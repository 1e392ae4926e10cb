import numpy as np
import pytest

from crsr.inference.heads.grounded.refinement import Refinement
from crsr.inference.heads.tags import Tags, probabilities

NAMES = ["water", "river", "trees", "stadium", "cars", "road"]
REFINEMENT = Refinement(NAMES, sure=0.8, sure_of_subject=0.6, most=2)


def tags(main=(), **present):
    chances = np.array([present.get(name, 0.01) for name in NAMES])
    return Tags(chances, np.where(np.isin(NAMES, main), chances, 0.01))


@pytest.mark.parametrize(
    ("found", "retrieved", "said"),
    [
        (tags(["water"], water=0.99, river=0.9), [], ["river"]),
        (tags(["water"], water=0.99, river=0.7), ["river"], ["water"]),
        (tags(["stadium"], stadium=0.65, cars=0.65), ["cars"], ["stadium"]),
        (tags(["trees"], trees=0.9, cars=0.95, road=0.9), [], ["trees", "cars"]),
        (tags(["trees"], trees=0.9, cars=0.95, road=0.9), ["road"], ["trees", "road"]),
        (tags(["trees"], trees=0.3, cars=0.2), [], ["trees"]),
    ],
)
def test_only_sure_things_are_said_and_the_main_one_first(found, retrieved, said):
    assert REFINEMENT.to_say(found, retrieved) == said


def test_water_is_as_likely_as_a_river_and_nothing_is_main_unless_there():
    logits = np.full((1, 2, len(NAMES)), -2, np.float32)
    logits[0, 0, 1], logits[0, 1, 2] = 0, 3
    present, main = probabilities(logits, NAMES)
    assert present[0, :3] == pytest.approx([0.5, 0.5, 0.119], abs=1e-3)
    assert main[0, 2] == present[0, 2]
