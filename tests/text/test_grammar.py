import pytest

from crsr.text.grammar import has_known_mistake


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("trees are in two sides of a river", "trees are on two sides of a river"),
        ("a diamond compose of sand", "a diamond composed of sand"),
        ("cars are closed to each other", "a road is closed to traffic"),
        ("this is a old runway", "this is an old runway"),
        ("a road go across a field", "two roads go across a field"),
        ("an area with a narrow road goes through it", "an area with a road going through it"),
        ("a villa with plants surrounded is here", "a villa with plants surrounded by a wall"),
        ("a tank with a road beside", "a tank with a road beside it"),
        ("yellow beach is near the sea", "a yellow beach is near the sea"),
        ("snow covers part of khaki mountain", "snow covers part of a mountain"),
        ("many pieces of green farmlands", "many pieces of green farmland"),
    ],
)
def test_a_mistake_is_found_and_its_correction_is_not(wrong, right):
    assert has_known_mistake(wrong.split())
    assert not has_known_mistake(right.split())
