from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from crsr.datasets.tagged import read_references
from crsr.errors import InputError, UsageError
from crsr.evaluation.evaluate import evaluate
from tests.fakes import COLOURS, FakeCaptioner

HEADER = "source,path,x,y,side,main,other,unsure,caption\n"
ROWS = (
    "north,a.png,0,0,32,trees,road,,Trees line a road.\n"
    "north,a.png,32,0,32,lake,,boats river,A lake.\n"
    "north,a.png,64,0,32,houses,,,Houses.\n"
)


class Tagger(FakeCaptioner):
    """Sees trees in green and a river in anything else."""

    def __init__(self):
        super().__init__()
        self.array_notes = {"tags": {"names": ["trees", "water"]}}

    def describe(self, picture, explain):
        record = super().describe(picture, explain)
        caption = "Trees." if "green" in record.caption else "A river."
        tags = record.pixels[0, 0, 1:]
        in_domain = "purple" not in record.caption
        return replace(
            record, caption=caption, confidence=0.5, in_domain=in_domain, arrays={"tags": tags}
        )


@pytest.fixture
def tiles(tmp_path):
    row = np.array([[COLOURS[name] for name in ("green", "blue", "purple")]], np.uint8)
    row[0, 1, 2] = 250
    (tmp_path / "north").mkdir()
    Image.fromarray(row.repeat(32, axis=0).repeat(32, axis=1)).save(tmp_path / "north/a.png")
    (tmp_path / "tiles.csv").write_text(HEADER + ROWS)
    return tmp_path / "tiles.csv"


def test_a_model_is_scored_on_each_window(tiles, tmp_path):
    saved, report = tmp_path / "p.jsonl", tmp_path / "r.html"
    result = evaluate(tiles, captioner=Tagger(), save_predictions=saved, report=report)
    assert result.scores == pytest.approx(
        dict.fromkeys(["clean", "right", "true_things"], 2 / 3)
        | {"strict_clean": 2 / 3, "strict_right": 1 / 3, "strict_true_things": 1 / 3}
        | {"tag_map": 1, "out_of_domain": 1 / 3, "calibration_error": 1 / 6}
    )
    assert all(result.intervals.values())
    assert result.to_dict()["false_things"] == {"water": 1}
    assert "Named but absent: water 1" in str(result)
    page = report.read_text("utf-8")
    assert page.index("#64,0,32") < page.index("#0,0,32")
    again = evaluate(tiles, predictions=saved, against=tiles)
    assert again.scores["right"] == result.scores["right"]
    assert again.against.differences["right"].difference == pytest.approx(-1 / 3)


def test_a_model_with_no_tags_has_no_precision(tiles):
    assert evaluate(tiles, captioner=FakeCaptioner()).scores["tag_map"] is None


def test_a_tag_that_no_row_has_is_unknown_and_said_to_be(tiles):
    result = evaluate(tiles, predictions=["Trees by a pier.", "Trees.", "Houses."])
    assert result.scores["clean"] == pytest.approx(2 / 3)
    assert "1 caption(s) name tags that no row of the file has" in result.warnings[0]


def test_whole_images_need_only_a_name_and_main_tags(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    (tmp_path / "t.csv").write_text(
        "image,source,Main\na.png,USDA,\"['trees', 'road']\"\nb.png,,skip"
    )
    [entry] = read_references(tmp_path / "t.csv").entries
    assert (entry.path, entry.labels.main) == (tmp_path / "a.png", {"trees", "road"})
    assert evaluate(tmp_path / "t.csv", predictions={"a.png": "A road."}).scores["right"] == 1


def test_naming_the_caption_column_scores_against_captions(tiles):
    assert not read_references(tiles, columns={"caption": "caption"}).is_tagged
    with pytest.raises(UsageError, match="holds tags"):
        evaluate(tiles, predictions=tiles, java=True)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("north,a.png,1,0,32,tree,,,", "line 5: 'tree' is not a tag of the guide; is it 'trees'"),
        ("north,a.png,-1,0,32,trees,,,", "line 5: x, y and side must be whole numbers"),
        ("north,a.png,0,0,32,trees,,,", "line 5: north/a.png#0,0,32 is also at line 2"),
        ("north,a.png,65,0,32,trees,,,", "(?s)1 of 4 images cannot be read.*not inside the image"),
    ],
)
def test_a_bad_row_gives_no_score(tiles, row, cause):
    tiles.write_text(HEADER + ROWS + row)
    with pytest.raises(InputError, match=cause):
        evaluate(tiles, captioner=Tagger())
