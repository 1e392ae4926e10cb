import csv
import io
import json
import math

import pytest

from crsr import Caption
from crsr.cli.main import main
from crsr.records import Candidate
from crsr.reports.listing import Listing


@pytest.fixture
def caption(tiny_model, capsys):
    def run(*arguments):
        image = tiny_model.parent / "data" / "0.png"
        capsys.readouterr()
        status = main(["caption", str(image), "--model", str(tiny_model), *arguments])
        return status, *capsys.readouterr()

    return run


def test_every_format_lists_the_same_candidates_likeliest_first(caption):
    record = json.loads(caption("--n-best", "3", "--format", "jsonl")[1])
    texts, scores = zip(*(each.values() for each in record.pop("candidates")), strict=True)
    assert len(set(texts)) == 3
    assert list(scores) == sorted(scores, reverse=True)
    assert 0 < sum(map(math.exp, scores)) <= 1
    assert record == json.loads(caption("--format", "jsonl")[1])

    (row,) = csv.DictReader(io.StringIO(caption("--n-best", "3", "--format", "csv")[1]))
    assert (row["candidate_3"], float(row["log_probability_3"])) == (texts[2], scores[2])
    lines = caption("--n-best", "3")[1].splitlines()[1:]
    assert [line.split(maxsplit=1)[1] for line in lines] == list(texts)


def test_the_search_widens_unless_its_width_was_chosen(caption):
    assert len(caption("--n-best", "12")[1].splitlines()) == 13
    status, out, error = caption("--n-best", "12", "--beams", "4")
    assert (status, out) == (2, "")
    assert "--beams" in error


def test_a_row_with_few_candidates_keeps_every_column():
    file = io.StringIO()
    record = Caption("a.png", "A.", 1.0, (), True, None, None, candidates=(Candidate("=A.", -1.0),))
    Listing(file, "csv", 2).write(record)
    (row,) = csv.DictReader(io.StringIO(file.getvalue()))
    assert [*row.values()][-4:] == ["'=A.", "-1.0", "", ""]
