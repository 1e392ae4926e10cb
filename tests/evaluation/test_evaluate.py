import json

import numpy as np
import pytest
from PIL import Image

from crsr.datasets.reading import read_dataset
from crsr.errors import InputError, UsageError
from crsr.evaluation.evaluate import evaluate
from crsr.evaluation.scoring import Scorer
from crsr.imagery.reading import read_image
from crsr.records import Caption

TRUTH = {
    "a.png": "Many planes are parked here.",
    "b.png": "Green trees surround one lake.",
    "c.png": "White boats lie at anchor.",
}
ONE_WRONG = TRUTH | {"b.png": "Nothing but yellow desert sand."}


class FakeCaptioner:
    name, fingerprint, beams, rerank = "fake", "ab" * 32, 3, False

    def __init__(self, trained_on=None):
        self.trained_on = trained_on or {}

    def stream(self, images, *, bands=None, explain=False):
        for path in images:
            try:
                pixels = read_image(path, bands=bands).pixels
            except InputError as error:
                yield error
            else:
                yield Caption(
                    str(path),
                    ONE_WRONG.get(path.name, "A road."),
                    0.5,
                    (),
                    True,
                    np.ones(2),
                    pixels,
                )


@pytest.fixture
def dataset(tmp_path):
    rows = [f"{name},{caption},test" for name, caption in TRUTH.items()]
    rows.append(f"d.png,{TRUTH['a.png']},train")
    (tmp_path / "set.csv").write_text("\n".join(["image,caption,split", *rows]))
    return tmp_path / "set.csv"


@pytest.fixture
def images(tmp_path):
    for name in TRUTH:
        Image.new("RGB", (32, 32), "green").save(tmp_path / name)


def test_predictions_are_scored_without_images(dataset):
    result = evaluate(dataset, predictions=ONE_WRONG)
    two_thirds = dict.fromkeys(["bleu1", "bleu2", "bleu3", "bleu4", "rouge_l"], 2 / 3)
    absent = dict.fromkeys(["meteor", "spice", "sm"])
    assert result.scores == pytest.approx(two_thirds | {"cider": 20 / 3} | absent)
    assert {name for name, interval in result.intervals.items() if not interval} == set(absent)
    assert result.diagnostics["verbatim"] == 1 / 3
    assert "Too few images (3) for CIDEr" in result.warnings[0]


def test_a_models_saved_predictions_score_the_same(dataset, images, tmp_path):
    saved = tmp_path / "out/p.jsonl"
    live = evaluate(dataset, captioner=FakeCaptioner(), save_predictions=saved)
    again = evaluate(dataset, predictions=saved)
    assert live.system == "fake (abababababab, 3 beams)"
    assert live.scores["cider"] == pytest.approx(20 / 3)
    for name in ("scores", "intervals", "signature"):
        assert getattr(live, name) == getattr(again, name)


def test_a_captioners_records_are_predictions(dataset, images, tmp_path):
    records = FakeCaptioner().stream(tmp_path / name for name in reversed(TRUTH))
    assert evaluate(dataset, predictions=records).scores["cider"] == pytest.approx(20 / 3)


def test_against_gives_this_system_less_the_other(dataset):
    result = evaluate(dataset, predictions=TRUTH, against=ONE_WRONG)
    assert result.against.differences["cider"].difference == pytest.approx(10 / 3)
    assert result.against.differences["cider"].p_value == 1.0
    assert result.against.differences["spice"] is None


def test_many_systems_score_as_each_does_alone(dataset):
    results = Scorer(read_dataset(dataset)).score({"right": TRUTH, "wrong": ONE_WRONG})
    assert results["right"].scores["cider"] == pytest.approx(10)
    assert results["wrong"].scores == evaluate(dataset, predictions=ONE_WRONG).scores


def test_systems_scored_on_other_images_cannot_be_paired(dataset):
    everything = evaluate(dataset, split="all", predictions=TRUTH | {"d.png": "Planes."})
    with pytest.raises(ValueError, match="signatures differ"):
        everything.compare(evaluate(dataset, predictions=TRUTH))


def test_the_signature_tells_seeded_splits_apart(tmp_path):
    rows = [f"{number}.png,a road" for number in range(40)]
    (tmp_path / "set.csv").write_text("\n".join(["image,caption", *rows]))
    first, second = (
        Scorer(read_dataset(tmp_path / "set.csv", seed=seed), "test") for seed in (0, 1)
    )
    assert f"sha256:{first.dataset.checksum[:16]}|split:test|images:4|" in first.signature
    assert first.signature != second.signature


def test_a_file_with_no_splits_is_scored_whole_unless_the_model_knows_it(tmp_path, caplog):
    names = [f"{number}.png" for number in range(20)]
    for name in names:
        Image.new("RGB", (8, 8)).save(tmp_path / name)
    path = tmp_path / "test.csv"
    path.write_text("\n".join(["image,caption", *(f"{name},a road" for name in names)]))
    whole = evaluate(path, predictions=dict.fromkeys(names, "a road"))
    assert "|split:all|images:20|" in whole.signature
    assert whole.diagnostics["verbatim"] is None
    assert "one of its image's own references" in whole.warnings[-1]
    assert evaluate(path, captioner=FakeCaptioner()).signature == whole.signature
    trained = FakeCaptioner({read_dataset(path).checksum: "renamed.csv"})
    assert "|split:test|images:2|" in evaluate(path, captioner=trained).signature
    evaluate(path, captioner=FakeCaptioner({"0" * 64: "test.csv"}))
    assert "another file of this name" in caplog.text


def test_the_signature_has_the_bootstraps_size_and_seed(dataset):
    assert "|bootstrap:1000|seed:0|" in evaluate(dataset, predictions=TRUTH).signature


def test_two_columns_of_one_file_are_compared_with_a_third(tmp_path):
    rows = [f"{name},{TRUTH[name]},{ONE_WRONG[name]},{TRUTH[name]}" for name in TRUTH]
    (path := tmp_path / "all.csv").write_text("\n".join(["image,caption,ours,theirs", *rows]))
    columns = {"prediction": "ours", "against": "theirs"}
    result = evaluate(path, predictions=path, against=path, columns=columns)
    assert result.against.differences["cider"].difference == pytest.approx(-10 / 3)


def test_text_that_cannot_be_scored_is_refused(dataset, tmp_path):
    with pytest.raises(InputError, match="no spaces between its words is not supported"):
        evaluate(dataset, predictions=dict.fromkeys(TRUTH, "港口里停着许多船"))
    russian = dict.fromkeys(TRUTH, "много лодок")
    with pytest.raises(InputError, match="across languages is not supported"):
        evaluate(dataset, predictions=russian)
    samples = [{"image": name, "caption": caption} for name, caption in russian.items()]
    assert evaluate(samples, predictions=russian).scores["bleu2"] == pytest.approx(1)
    with pytest.raises(InputError, match="only English"):
        evaluate(samples, predictions=russian, java=True)


@pytest.mark.parametrize("system", [{"predictions": ONE_WRONG}, {"captioner": FakeCaptioner()}])
def test_the_report_shows_the_worst_case_first(dataset, images, tmp_path, system):
    evaluate(dataset, report=tmp_path / "report.html", **system)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.index(TRUTH["b.png"]) < page.index(TRUTH["a.png"])
    assert page.count("data:image/") >= 3


def test_one_image_is_reported_without_its_picture_or_a_cider(dataset, tmp_path):
    report = tmp_path / "report.html"
    result = evaluate(dataset, split="train", predictions={"d.png": "A plane."}, report=report)
    assert result.scores["cider"] is None
    assert "A plane." in report.read_text("utf-8")


def test_missing_images_are_named(dataset):
    with pytest.raises(InputError, match=r"3 of 3 images were not found: a.png.*--images"):
        evaluate(dataset, captioner=FakeCaptioner())


def test_a_broken_image_gives_no_score(dataset, images, tmp_path):
    (tmp_path / "b.png").write_bytes(b"")
    with pytest.raises(InputError, match=r"(?s)1 of 3 images cannot be read.*b\.png"):
        evaluate(dataset, captioner=FakeCaptioner())


def test_an_empty_split_names_the_others(dataset):
    with pytest.raises(InputError, match="val split is empty; use --split train or test or all"):
        evaluate(dataset, split="val", predictions=TRUTH)


def test_a_file_is_replaced_only_on_request_and_an_input_never(dataset, images, tmp_path):
    old = tmp_path / "old"
    old.write_text("mine")
    with pytest.raises(UsageError, match="--overwrite"):
        evaluate(dataset, predictions=TRUTH, save_predictions=old)
    with pytest.raises(UsageError, match="not a crsr report"):
        evaluate(dataset, captioner=FakeCaptioner(), report=old)
    assert old.read_text() == "mine"
    evaluate(dataset, predictions=TRUTH, save_predictions=old, overwrite=True)
    assert TRUTH["a.png"] in old.read_text("utf-8")
    for given in (dataset, tmp_path / "a.png"):
        with pytest.raises(UsageError, match="is the input"):
            evaluate(dataset, predictions=TRUTH, save_predictions=given, overwrite=True)


def test_sydney_is_scored_from_its_corrected_tokens(benchmark_data):
    path = benchmark_data / "sydney/dataset_sydney_modified.json"
    predictions = {
        image["imgid"]: " ".join(image["sentences"][0]["tokens"])
        for image in json.loads(path.read_bytes())["images"]
        if image["split"] == "test"
    }
    result = evaluate(path, predictions=predictions)
    assert result.scores["bleu4"] == pytest.approx(1.0)
    assert "|images:58|" in result.signature
    assert result.warnings == (
        "<predictions>: every caption is one of its image's own references.",
    )
