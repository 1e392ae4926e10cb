import pytest

from crsr.datasets.reading import read_dataset
from crsr.errors import InputError, UsageError


@pytest.fixture
def read(tmp_path):
    def read(text, **columns):
        (tmp_path / "c.csv").write_text(text, "utf-8")
        dataset = read_dataset(tmp_path / "c.csv", columns=columns)
        return [(entry.filename, *entry.captions, entry.split) for entry in dataset.entries]

    return read


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,caption,data_split\na,x,test", "'data_split' could be the split"),
        ("image,caption,usage\na,x,train\nb,x,test\nc,x,spare", "'usage' could be the split"),
        ("image,caption,is_test\na,x,1", "'is_test' could be the split"),
        ("image,caption,set,subset\na,x,train,test", "'set' could be the split"),
        ("image,caption (en),caption (de)\na,x,y", r"'caption \(en\)' or 'caption \(de\)'"),
        ("image,caption,caption_fixed\na,x,y", "'caption' or 'caption_fixed'"),
        ("image,caption,description\na,x,y", "'caption' or 'description'"),
        ("image (old),image (new),caption\na.jpg,b.jpg,x", r"--columns 'image=image \(new\)'"),
    ],
)
def test_a_column_that_could_be_the_one_meant_is_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "image,caption #,caption\na,1,a road",
        "image,caption (en)\na,a road",
        "image,caption,description\na,a road,",
        "image,caption,caption_id,caption_source,caption_length\na,a road,c1,web,2",
        "image,caption,class\na,a road,train\nb,,airport",
        "image,caption,split,old_split\na,a road,train,test",
    ],
)
def test_a_column_that_could_not_is_passed_over(read, text):
    assert read(text) == [("a", "a road", "train")]


def test_unread_prose_is_named(read, caplog):
    assert read("image,caption,notes\na,a road,seen after the flood") == [("a", "a road", "train")]
    assert "'notes' is not read" in caplog.text


def test_columns_can_be_named(read):
    text = "tile,caption (en),caption (de),usage\na,a road,ein Weg,test"
    named = {"image": "TILE", "split": "usage"}
    assert read(text, caption="caption (de)", **named) == [("a", "ein Weg", "test")]
    both = ["caption (en)", "caption (de)"]
    assert read(text, caption=both, **named) == [("a", "a road", "ein Weg", "test")]
    assert read(text, image="tile", caption=both[0], split="") == [("a", "a road", "train")]
    assert read("image,s1,s2\na,x,y", caption="s") == [("a", "x", "y", "train")]


def test_a_wrong_name_lists_the_columns(read):
    with pytest.raises(InputError, match="no column 'txt'; its columns are 'image', 'caption'"):
        read("image,caption\na,x", caption="txt")
    with pytest.raises(UsageError, match="one of image, caption, split"):
        read("image,caption\na,x", label="caption")


@pytest.mark.parametrize(
    "caption", ["港口里停着许多船", "港に多くの船がある", "มีเรือหลายลำ ในท่าเรือ"]
)
def test_captions_with_no_spaces_between_words_are_refused(read, caption):
    with pytest.raises(InputError, match="not supported"):
        read(f"image,caption\na,{caption}")


@pytest.mark.parametrize("caption", ["港口 里 停着 许多 船", "a road in 北京", "много лодок"])
def test_other_scripts_are_read_where_words_are_parted(read, caption):
    assert read(f"image,caption\na,{caption}") == [("a", caption, "train")]
