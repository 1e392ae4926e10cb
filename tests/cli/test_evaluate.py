import json
from pathlib import Path

import pytest
from PIL import Image

from crsr.cli.main import main
from tests.fakes import FakeCaptioner

HEADER = "image,caption\n"
FIRST, SECOND = "a.png,Many planes are parked.\n", "b.png,Trees surround one lake.\n"
CALL = ["evaluate", "set.csv", "--split", "all", "--predictions"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("set.csv").write_text(HEADER + FIRST + SECOND)
    Path("half.csv").write_text(HEADER + FIRST + "b.png,Nothing but yellow sand.\n")
    Path("short.csv").write_text(HEADER + FIRST)


def test_json_has_all_nine_metrics_and_the_comparison(capsys):
    assert main([*CALL, "half.csv", "--against", "set.csv", "--format", "json"]) == 0
    printed = capsys.readouterr()
    result = json.loads(printed.out)
    names = ["bleu1", "bleu2", "bleu3", "bleu4", "meteor", "rouge_l", "cider", "spice", "sm"]
    assert list(result["scores"]) == list(result["intervals"]) == names
    assert result["scores"]["cider"] == pytest.approx(5.0)
    assert result["scores"]["sm"] is None
    assert result["intervals"]["rouge_l"] == [0.0, 1.0]
    assert result["against"]["scores"]["cider"] == pytest.approx(10.0)
    assert result["against"]["differences"]["cider"]["difference"] == pytest.approx(-5.0)
    assert "Too few images" in printed.err


def test_text_is_a_table_and_a_signature(capsys):
    assert main([*CALL, "half.csv"]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {"CIDEr 5.0000 0.0000 to 10.0000", "SPICE -", "Distinct captions 1.0000"} <= set(lines)
    assert lines[-1].startswith("data:set|sha256:")


def test_a_model_captions_images_from_another_folder(monkeypatch):
    monkeypatch.setattr("crsr.cli.evaluate.load_captioner", lambda _: FakeCaptioner())
    Path("elsewhere").mkdir()
    Image.new("RGB", (32, 32), "red").save("elsewhere/a.png")
    Image.new("RGB", (32, 32), "blue").save("elsewhere/b.png")
    outputs = ["--save-predictions", "saved.jsonl", "--report", "report.html"]
    assert main(["evaluate", "set.csv", "--split", "all", "--images", "elsewhere", *outputs]) == 0
    assert list(map(json.loads, Path("saved.jsonl").read_text().splitlines())) == [
        {"image": "a.png", "caption": "a red field"},
        {"image": "b.png", "caption": "a blue field"},
    ]
    assert "river" in Path("report.html").read_text("utf-8")  # a word that the refiner dropped


@pytest.mark.parametrize(
    ("table", "options", "model"),
    [
        ("image,caption\na.png,a road", [], "benchmark"),
        ("image,caption\na.png,a road", ["--model", "mine"], "mine"),
        ("image,main\na.png,road", [], "default"),
    ],
)
def test_the_model_that_is_not_named_is_announced(monkeypatch, capsys, table, options, model):
    monkeypatch.setattr("crsr.cli.evaluate.load_captioner", lambda args: FakeCaptioner(args.model))
    Image.new("RGB", (32, 32), "red").save("a.png")
    Path("one.csv").write_text(table)
    assert main(["evaluate", "one.csv", *options]) == 0
    printed = capsys.readouterr()
    assert printed.out.startswith(f"fake ({model},")
    assert (f"Scoring the `{model}` model" in printed.err) == (not options)


def test_columns_are_named_in_one_option_or_several(capsys):
    Path("odd.csv").write_text('tile,"said, once",ours\na.png,Many planes,Many planes\n')
    call = ["evaluate", "odd.csv", "--predictions", "odd.csv", "--format", "json", "--columns"]
    assert main([*call, "image=tile,caption=said, once", "--columns", "prediction=ours"]) == 0
    assert json.loads(capsys.readouterr().out)["scores"]["rouge_l"] == 1
    assert main([*call, "colour=red"]) == 2


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["short.csv"], 1, "1 missing: b.png"),
        (["absent.csv"], 1, "absent.csv: No such file"),
        (["half.csv", "--split", "final"], 2, "no split 'final'"),
        (["half.csv", "--model", "mine"], 2, "runs no model"),
    ],
)
def test_mistakes_print_a_cause_and_no_score(capsys, arguments, status, message):
    assert main([*CALL, *arguments]) == status
    printed = capsys.readouterr()
    assert message in printed.err
    assert not printed.out
