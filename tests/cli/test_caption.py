import csv
import io
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from crsr.cli import options
from crsr.cli.main import main, parse
from tests.fakes import COLOURS, FakeCaptioner


@pytest.fixture(autouse=True)
def captioner(tmp_path, monkeypatch):
    """The fake model, in a folder that holds photos/{green,purple,red}.png."""
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    grain = np.random.default_rng(0).integers(0, 9, (32, 32, 3), np.uint8)
    for colour in ("green", "purple", "red"):
        Image.fromarray(grain + np.uint8(COLOURS[colour])).save(f"photos/{colour}.png")
    fake = FakeCaptioner()
    monkeypatch.setattr(options, "load_captioner", lambda args: fake)
    return fake


def test_a_folder_is_captioned_in_order(capsys):
    assert main(["caption", "photos"]) == 0
    assert capsys.readouterr() == (
        "photos/green.png: a green field (1.00)\n"
        "photos/purple.png: a purple field (1.00) [out of domain]\n"
        "photos/red.png: a red field (1.00)\n",
        "",
    )


def test_bad_files_are_named_and_the_rest_captioned(capsys):
    Path("photos/empty.jpg").touch()
    assert main(["caption", "gone.png", "photos", "--format", "jsonl"]) == 1
    out, err = capsys.readouterr()
    assert [json.loads(line)["concepts"][0] for line in out.splitlines()] == [
        "green",
        "purple",
        "red",
    ]
    assert err.splitlines() == [
        "crsr: gone.png: no such file or directory",
        "crsr: photos/empty.jpg: the file is empty",
    ]


def test_bands(capsys):
    assert main(["caption", "photos/red.png", "--bands", "3,2,1"]) == 0
    assert "a blue field" in capsys.readouterr().out


def test_the_output_files_name_gives_its_format(capsys):
    assert main(["caption", "photos", "-o", "new/out.CSV"]) == 0
    rows = csv.DictReader(Path("new/out.CSV").read_text().splitlines())
    assert [row["in_domain"] for row in rows] == ["true", "false", "true"]
    assert capsys.readouterr().out == ""


def test_a_file_is_replaced_only_when_asked_and_only_by_results(captioner):
    (output := Path("out.txt")).write_text("mine")
    assert main(["caption", "photos", "-o", "out.txt"]) == 2
    assert main(["caption", "gone.png", "-o", "out.txt", "--overwrite"]) == 1
    assert (output.read_text(), captioner.captioned) == ("mine", 0)
    assert main(["caption", "photos/red.png", "-o", "out.txt", "--overwrite"]) == 0
    assert output.read_text() == "photos/red.png: a red field (1.00)\n"


def test_an_interrupted_run_keeps_its_results(captioner, monkeypatch):
    stream = captioner.stream

    def interrupted(images, **options):
        yield next(stream(images, **options))
        assert "green" in Path("out.jsonl").read_text()
        raise KeyboardInterrupt

    monkeypatch.setattr(captioner, "stream", interrupted)
    assert main(["caption", "photos", "-o", "out.jsonl"]) == 130
    assert json.loads(Path("out.jsonl").read_text())["caption"] == "a green field"


def test_explain_writes_a_page_from_the_same_pass(capsys, captioner):
    assert main(["caption", "photos", "--explain", "report.html"]) == 0
    assert len(capsys.readouterr().out.splitlines()) == captioner.captioned == 3
    page = Path("report.html").read_text()
    assert all(text in page for text in ("photos/green.png", "photos/red.png", "river"))


def test_explain_names_the_files_that_failed():
    Path("photos/0.png").touch()
    assert main(["caption", "photos", "--explain", "report.html"]) == 1
    assert "photos/0.png: the file is empty" in Path("report.html").read_text()


def test_explain_does_not_replace_a_users_file(captioner):
    Path("report.html").write_text("mine")
    assert main(["caption", "photos", "--explain", "report.html"]) == 2
    assert (Path("report.html").read_text(), captioner.captioned) == ("mine", 0)


@pytest.mark.parametrize("format", ["text", "jsonl", "csv"])
def test_a_name_that_is_not_utf_8_is_still_listed(format):
    Path("photos/red.png").rename(os.fsdecode(b"photos/caf\xe9.png"))
    assert main(["caption", "photos", "--format", format, "-o", "out"]) == 0
    assert "photos/caf\\udce9.png" in Path("out").read_text()


@pytest.mark.parametrize("images", ["photos/red.png", "photos", "photos/green.png"])
def test_an_image_is_never_replaced_by_captions(images):
    before = Path("photos/red.png").read_bytes()
    assert main(["caption", images, "-o", "photos/red.png", "--overwrite"]) == 2
    assert Path("photos/red.png").read_bytes() == before


def test_a_full_disk_leaves_the_old_listing():
    resource = pytest.importorskip("resource")
    Path("out.csv").write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (150, limits[1]))
    try:
        status = main(["caption", "photos", "-o", "out.csv", "--overwrite"])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (status, Path("out.csv").read_text()) == (1, "old")
    assert sorted(path.name for path in Path().iterdir()) == ["out.csv", "photos"]


def test_redirected_csv_is_utf_8_whatever_the_code_page(monkeypatch):
    Path("photos/red.png").rename("photos/łąka é.png")
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(pipe := io.BytesIO(), "cp1252"))
    assert main(["caption", "photos", "--format", "csv"]) == 0
    assert "łąka é.png" in pipe.getvalue().decode("utf-8")


def test_wildcards_are_expanded_on_windows(monkeypatch):
    Path("photos").rename("[2024]")
    monkeypatch.setattr("sys.platform", "win32")
    patterns = ["[2024]/*r*e?.png", "none/*.tif", "https://example.com/a.tif?b"]
    expected = ["[2024]/green.png", "[2024]/red.png", *patterns[1:]]
    assert parse(["caption", *patterns]).images == expected
    assert parse(["map", *patterns, "-o", "t.gpkg"]).scenes == expected
    assert parse(["search", "t.gpkg", "*"]).query == "*"


def test_an_archive_of_images_is_never_replaced_by_captions():
    archive = Path(shutil.make_archive("delivery", "zip", "photos"))
    before = archive.read_bytes()
    assert main(["caption", "delivery.zip", "-o", "delivery.zip", "--overwrite"]) == 2
    assert archive.read_bytes() == before
