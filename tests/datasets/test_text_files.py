import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crsr.datasets import text_files
from crsr.datasets.fields import Wanted
from crsr.datasets.rows import read_rows
from crsr.errors import InputError

CLEAN = 'image,caption\nsub/a.jpg,"A café, by a road"\nZürich.tif,Two ponds\n'
CONTENT = [("sub/a.jpg", ("A café, by a road",)), ("Zürich.tif", ("Two ponds",))]
RECORDS = [{"image": image, "caption": caption} for image, (caption,) in CONTENT]
seeded = settings(max_examples=100, derandomize=True, deadline=None, database=None)


def content(folder, data, name="captions.txt"):
    (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    table = text_files.read_text_table(folder / name, Wanted())
    return [(row.image, row.captions) for row in read_rows(table, Wanted().choose(table))]


SAVED = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Excel ANSI": CLEAN.encode("cp1252"),
    "Excel Unicode text": 'image\tcaption\r\nsub/a.jpg\t"A café, by a road"\r\n'
    "Zürich.tif\tTwo ponds".encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "semicolons": "sep=;\nimage;caption\nsub/a.jpg;A café, by a road\nZürich.tif;Two ponds",
    "other names": CLEAN.replace("image,caption", " File Name , DESCRIPTION "),
    "no header": CLEAN.removeprefix("image,caption\n"),
    "blank rows": "\n" + CLEAN.replace("\n", ",,\n\n,,\n"),
    "title": 'Survey, 5" cells; draft\n\n' + CLEAN,
    "header again": CLEAN.replace("Zürich", "image,caption\nZürich"),
    "backslashes": CLEAN.replace("sub/", ".\\sub\\"),
    "decomposed accent": CLEAN.replace("é", "e\u0301"),
    "line break in a cell": CLEAN.replace("by a", "by\n a"),
    "index and folder": ',folder,file,text\n0,sub,a.jpg,"A café, by a road"\n'
    "1,,Zürich.tif,Two ponds",
    "JSON": json.dumps(RECORDS, indent=1),
    "JSON with a mark": json.dumps(RECORDS, ensure_ascii=False).encode("utf-8-sig"),
    "JSON Lines": "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "JSON by image": json.dumps(dict(CONTENT)),
    "JSON in a wrapper": json.dumps({"version": 1, "data": RECORDS}),
}


@pytest.mark.parametrize("how", SAVED)
def test_every_way_of_saving_gives_the_same_rows(tmp_path, how):
    assert content(tmp_path, SAVED[how]) == CONTENT


@pytest.mark.parametrize(
    "text",
    [
        "image,caption_1,Caption 2,caption_id\na.jpg,A road,A farmer's pond,7",
        """image,captions\na.jpg,"['A road', ""A farmer's pond""]\"""",
        """{"image": "a.jpg", "captions": ["A road", "A farmer's pond"]}""",
    ],
)
def test_a_row_can_hold_several_captions(tmp_path, text):
    assert content(tmp_path, text) == [("a.jpg", ("A road", "A farmer's pond"))]


@pytest.mark.parametrize("caption", ["road → pond", "€ 5 µm", "™ Å", "北京 road", "Łódź"])
def test_valid_utf8_is_never_taken_for_another_encoding(tmp_path, caption):
    text = f"image,caption\n0.jpg,a road near the green trees\n1.jpg,{caption}\n"
    assert content(tmp_path, text)[1] == ("1.jpg", (caption,))


@pytest.mark.parametrize(
    ("encoding", "caption"),
    [
        ("cp1251", "много лодок в гавани"),
        ("cp1250", "wiele łodzi w porcie, żółty dach"),
        ("cp1250", "mnoho lodí v přístavu u řeky"),
        ("cp1252", "un château près de la rivière"),
        ("cp1252", "São Paulo\u2019s harbour"),
        ("cp1252", "a 30° bend"),
        ("gbk", "港口里停着许多船"),
    ],
)
def test_a_code_page_is_read_and_the_guess_is_shown(tmp_path, caplog, encoding, caption):
    text = "image;caption\n" + "".join(f"{number}.jpg;{caption}\n" for number in range(20))
    assert content(tmp_path, text.encode(encoding))[0] == ("0.jpg", (caption,))
    assert f"0.jpg;{caption[:20]}" in caplog.text


@pytest.mark.parametrize("image_id", [12, 12.0, "12"])
def test_coco_results_are_named_by_id(tmp_path, image_id):
    text = json.dumps([{"image_id": image_id, "caption": "a road"}])
    assert content(tmp_path, text) == [("12", ("a road",))]


def test_the_guard_against_spreadsheet_formulas_is_taken_off(tmp_path):
    assert content(tmp_path, "image,caption\n'-1.jpg,a road") == [("-1.jpg", ("a road",))]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "is empty"),
        (b"PK\x03\x04\x14\x00\x00\x00", "save it as CSV"),
        ("tile,score\na,1", "no header row.*'tile,score'.*--columns"),
        ("picture,score\na.jpg,1", "no 'caption' column, only 'picture', 'score'"),
        ("image,caption\na.jpg,a road, a pond", "line 2: 3 cells under 2 columns"),
        ('image,caption\na.jpg,"a road\nb.jpg,a pond', "line 2: a quote is unclosed"),
        ("title\nimage,caption\na.jpg,a road\n,a pond", "line 4: a caption has no image"),
        ("image,caption,prediction\na.jpg,a road,a pond", "could be meant"),
        ("image,caption\na.jpg," + "a" * 5001, "line 2: .* the limit is 5000"),
        ('{"image": "a.jpg", "caption": "a"}\n{"image": "b', "line 2, .* cut-off JSON"),
        ('{"image": "a.jpg", "caption": 3}', "must be text"),
        ('{"a.jpg": "a road", "a.jpg": "a pond"}', "'a.jpg' occurs twice"),
        ('{"images": [{"id": 1}], "annotations": [{"image_id": 2}]}', "no image has the id '2'"),
        ('{"images": [{"id": 1}], "annotations": [{"image_id": 1}]}', "boxes or masks"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, data, cause):
    with pytest.raises(InputError, match=f"captions.txt: .*{cause}"):
        content(tmp_path, data)


def test_a_file_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "MAX_FILE_BYTES", 10)
    with pytest.raises(InputError, match="larger than the limit"):
        content(tmp_path, CLEAN)


words = st.from_regex(r"[a-zéèüñçàßœÉ][a-zéüñ,;|\"'.’°]{0,8}", fullmatch=True)  # noqa: RUF001


@seeded
@given(
    st.lists(st.lists(words, min_size=1, max_size=5).map(" ".join), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),  # a code page is told by real words
)
def test_what_a_csv_writer_saves_is_read_back(tmp_path_factory, captions, delimiter, encoding):
    text = io.StringIO()
    rows = [(f"{number}.jpg", caption) for number, caption in enumerate(captions)]
    csv.writer(text, delimiter=delimiter).writerows([("image", "caption"), *rows])
    read = content(tmp_path_factory.getbasetemp(), text.getvalue().encode(encoding))
    assert read == [(image, (caption,)) for image, caption in rows]


keys = st.sampled_from(["images", "annotations", "image", "image_id", "id", "caption", "tokens"])
json_values = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=8,
)
cut_files = st.builds(
    lambda text, end: text[:end], st.sampled_from([*SAVED.values()]), st.integers(0, 99)
)


@seeded
@given(st.binary(max_size=40) | json_values.map(json.dumps) | cut_files)
def test_any_file_gives_named_rows_or_an_input_error(tmp_path_factory, data):
    try:
        rows = content(tmp_path_factory.getbasetemp(), data)
    except InputError as error:
        assert error.source.endswith("captions.txt")
    else:
        assert all(image for image, _ in rows)
