import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from crsr.datasets.reading import read_dataset, read_datasets
from crsr.errors import InputError, UsageError
from crsr.imagery.reading import read_image


def content(dataset):
    return [(entry.filename, entry.split, *entry.captions) for entry in dataset.entries]


def shows(entry, image, **options):
    return np.array_equal(read_image(entry.path, **options).pixels, np.asarray(image))


def as_png(image):
    image.save(data := io.BytesIO(), "PNG")
    return data.getvalue()


def save_parquet(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows), path)
    return path


def test_an_image_folder_takes_its_splits_from_its_subfolders(tmp_path, ground):
    for seed, split in enumerate(["train", "validation"]):
        (folder := tmp_path / "hub" / split).mkdir(parents=True)
        ground(seed).save(folder / "0.png")
        (folder / "metadata.jsonl").write_text(json.dumps({"file_name": "0.png", "text": split}))
    dataset = read_dataset(tmp_path / "hub")
    assert content(dataset) == [
        ("train/0.png", "train", "train"),
        ("validation/0.png", "val", "validation"),
    ]
    assert shows(dataset.entries[1], ground(1))


def test_parquet_shards_hold_their_images(tmp_path, ground):
    for seed, split in enumerate(["test", "train"]):
        row = {"image": {"bytes": as_png(ground(seed)), "path": "0.png"}, "captions": ["a", "b"]}
        save_parquet(tmp_path / f"hub/data/{split}-00000-of-00001-9f.parquet", [row])
    test, train = read_dataset(tmp_path / "hub").entries
    assert (test.split, train.split, train.captions) == ("test", "train", ("a", "b"))
    assert test.filename != train.filename
    assert shows(test, ground(0))
    assert shows(train, ground(1))


def test_rows_with_the_same_nameless_picture_are_one_image(tmp_path, ground):
    rows = [{"image": as_png(ground(n // 2)), "caption": f"c{n}"} for n in range(4)]
    dataset = read_dataset(save_parquet(tmp_path / "c.parquet", rows))
    assert [entry.captions for entry in dataset.entries] == [("c0", "c1"), ("c2", "c3")]


def test_only_pictures_are_taken_from_a_table(tmp_path):
    path = save_parquet(tmp_path / "c.parquet", [{"image": b"<VRTDataset/>", "caption": "a"}])
    with pytest.raises(InputError, match="row 1: its image is not a JPEG"):
        read_dataset(path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"c\.parquet: cannot be read as Parquet"):
        read_dataset(path)


def test_a_folder_of_unlike_tables_is_not_one_dataset(tmp_path):
    (tmp_path / "a.csv").write_text("image,caption\na.jpg,a road")
    (tmp_path / "b.csv").write_text("image,prediction\na.jpg,a pond")
    with pytest.raises(InputError, match=r"b\.csv: its columns are not those of a\.csv"):
        read_dataset(tmp_path)


def test_data_frames_are_datasets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    captions = [np.array(["a road", "a way"]), None, "a pond"]
    frame = pd.DataFrame({"image": ["a.jpg", "b.jpg", "c.jpg"], "caption": captions})
    expected = [("a.jpg", "train", "a road", "a way"), ("c.jpg", "train", "a pond")]
    assert content(read_dataset(frame)) == expected
    assert read_dataset(frame.set_index("image")).checksum == read_dataset(frame).checksum
    assert read_dataset(frame.iloc[:1]).checksum != read_dataset(frame).checksum
    assert content(read_dataset({"test": frame.iloc[2:]})) == [("c.jpg", "test", "a pond")]


def test_samples_keep_every_band_of_their_tensors(ground):
    rgb = torch.from_numpy(np.array(ground(0))).permute(2, 0, 1)

    class Chips(torch.utils.data.Dataset):
        def __len__(self):
            return 1

        def __getitem__(self, index):
            bands = torch.cat([rgb.flip(0), rgb[:2] // 2]).float()
            return {"image": bands, "mask": rgb[0], "label": torch.tensor(3), "caption": "a road"}

    [entry] = read_dataset(Chips()).entries
    assert shows(entry, ground(0), bands=(3, 2, 1))


def test_a_list_of_samples_is_one_dataset(ground):
    samples = [{"image": ground(n), "caption": "a road"} for n in range(2)]
    [dataset] = read_datasets(samples)
    assert shows(dataset.entries[1], ground(1))
    assert read_datasets([dataset, samples]) == [dataset, dataset]


def test_what_is_no_table_is_refused():
    with pytest.raises(UsageError, match="got int"):
        read_dataset(3)
    with pytest.raises(InputError, match="row 1: expected a dictionary"):
        read_dataset([("a.jpg", "a road")])
