import numpy as np
import pytest

from crsr.metrics.average_precision import average_precision
from crsr.metrics.calibration import calibration_error
from crsr.metrics.truth import judge
from crsr.text.naming import TAGS
from crsr.text.tile_labels import Labels
from crsr.text.words import split_words


def labels(main, other="", unsure="", never=""):
    groups = [frozenset(tags.split()) for tags in (main, other, unsure)]
    return Labels(*groups, frozenset(TAGS) - set(never.split()))


TILE = labels("river houses", "grass forest", "boats", never="pier trains")


@pytest.mark.parametrize(
    ("caption", "lenient", "strict"),
    [
        ("Houses beside a river.", (True, True, 2), (True, True, 2)),
        ("Buildings beside a lake.", (True, True, 2), (False, False, 1)),
        ("Water flows in a river.", (True, True, 1), (True, True, 1)),
        ("Buildings among trees.", (True, True, 2), (True, False, 2)),
        ("Grass and trees.", (True, False, 2), (True, False, 2)),
        ("A river by a tennis court.", (False, False, 1), (False, False, 1)),
        ("A river by a swimming pool.", (False, False, 1), (False, False, 1)),
        ("Boats at a pier on a river.", (True, True, 1), (True, True, 1)),
        ("A train by a river.", (False, False, 1), (False, False, 1)),
        ("Fields by a river with no bridge.", (True, True, 2), (True, True, 2)),
        ("", (True, False, 0), (True, False, 0)),
    ],
)
def test_clean_right_and_true_things(caption, lenient, strict):
    for is_strict, expected in [(False, lenient), (True, strict)]:
        verdict = judge(split_words(caption), TILE, strict=is_strict)
        assert (verdict.clean, verdict.right, len(verdict.true)) == expected


def test_what_an_unsure_tag_implies_is_unsure_too():
    assert judge(["water"], labels("trees", unsure="lake"), strict=True).clean


def test_average_precision_leaves_out_unsure_images_and_tags_with_no_example():
    tiles = [labels("trees"), labels("road"), labels("forest"), labels("road", unsure="trees")]
    scores = {"trees": np.array([200, 150, 100, 255], np.uint8), "snow": np.arange(4)}
    result = average_precision(scores, tiles)
    assert result.by_tag == pytest.approx({"trees": (1 + 2 / 3) / 2})
    assert result.interval[0] <= result.mean <= result.interval[1]
    assert average_precision({"snow": np.arange(4)}, tiles) is None


def test_a_constant_probability_scores_the_share_of_examples():
    tiles = [labels("trees"), labels("road"), labels("road"), labels("road")]
    assert average_precision({"trees": np.zeros(4)}, tiles).mean == 0.25


def test_calibration_gaps_do_not_cancel_across_bins():
    confidence, right = np.array([0.25, 0.25, 1.0, 0.9]), np.array([1.0, 0, 1, 0])
    assert calibration_error(confidence, right).score == pytest.approx((0.5 + 0.9) / 4)
