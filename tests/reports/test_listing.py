import csv
import io
import json

import pytest

from crsr.records import Caption
from crsr.reports.listing import Listing


def listed(format, image="é.jpg", in_domain=True):
    record = Caption(image, "a road", 0.875, ("road", "trees"), in_domain, None, None)
    Listing(file := io.StringIO(), format).write(record)
    return file.getvalue()


def csv_row(**fields):
    [row] = csv.DictReader(io.StringIO(listed("csv", **fields)))
    return row


def test_each_format():
    assert listed("text") == "é.jpg: a road (0.88)\n"
    record = {"image": "é.jpg", "caption": "a road"}
    typed = {"confidence": 0.875, "concepts": ["road", "trees"], "in_domain": True}
    assert json.loads(listed("jsonl")) == record | typed | {
        "reason": None,
        "label": None,
        "tags": {},
    }
    assert csv_row() == record | {
        "confidence": "0.875",
        "concepts": "road trees",
        "in_domain": "true",
        **dict.fromkeys(["reason", "label", "tags"], ""),
    }


def test_out_of_domain_is_marked_in_every_format():
    assert listed("text", in_domain=False) == "é.jpg: a road (0.88) [out of domain]\n"
    assert json.loads(listed("jsonl", in_domain=False))["in_domain"] is False
    assert csv_row(in_domain=False)["in_domain"] == "false"


@pytest.mark.parametrize("name", ["=1+1.jpg", "+1.jpg", "-1.jpg", "@SUM(1).jpg", "\t=1.jpg"])
def test_a_file_name_is_never_a_formula(name):
    assert csv_row(image=name)["image"] == f"'{name}"


def test_a_file_name_cannot_start_another_cell():
    name = 'a;=1,"b"\n=2.jpg'
    assert csv_row(image=name)["image"] == name
    assert '"a;=1.jpg"' in listed("csv", image="a;=1.jpg")


def test_a_file_name_cannot_command_the_terminal():
    assert listed("text", image="a\n\x1b[2J.jpg") == "a\\n\\x1b[2J.jpg: a road (0.88)\n"
