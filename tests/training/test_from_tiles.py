import csv
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from crsr import Captioner, train
from crsr.inference.folder import ModelFolder
from crsr.text.naming import TAGS
from crsr.text.tile_labels import Labels
from crsr.training import from_tiles
from crsr.training.tags.collection import Collection, read_rows
from crsr.training.tags.sources import fetch_sources
from crsr.training.tags.targets import completed, targets_of
from crsr.training.tags.tuning import Recipe
from tests import tiny

TILES = Path(__file__).parents[2] / "tiles"
CPU = torch.device("cpu")
SCENES = {
    (30, 140, 40): ("forest", "trees", "t10", "A forest covers the ground."),
    (30, 60, 200): ("lake", "water boats", "w10", "Boats float on a lake."),
    (220, 200, 110): ("desert", "", "s10", "Desert covers the ground."),
}


def write_table(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def stripes(seed):
    pixels = np.full((32, 32, 3), 255, np.uint8)
    pixels[seed % 4 :: 4] = 0
    return pixels


def write_collection(home):
    for source in ("scenes", "pages"):
        (home / "images" / source).mkdir(parents=True)
    rows = ["source path x y side main other unsure covers caption".split()]  # noqa: SIM905
    for number, (colour, (main, other, covers, text)) in enumerate([*SCENES.items()] * 50):
        Image.fromarray(tiny.picture(colour, number)).save(home / f"images/scenes/{number}.png")
        rows.append(["scenes", f"{number}.png", 0, 0, 32, main, other, "", covers, text])
    for number in range(12):
        Image.fromarray(stripes(number)).save(home / f"images/pages/{number}.png")
    write_table(home / "labels/scenes.csv", *rows)
    write_table(home / "splits.csv", ["source", "pattern", "split"], ["scenes", "*[17].png", "val"])
    classes = ["source", "pattern", "most", "tags"], ["scenes", "30.png", 1, "forest"]
    write_table(home / "classes.csv", *classes)
    write_table(home / "not_overhead.csv", ["source", "pattern", "most"], ["pages", "*.png", 12])
    return Collection(home, home / "images")


@pytest.fixture
def grounded_model(tiny_model, monkeypatch):
    """Built once, by every stage of the default model."""
    if not (path := tiny_model.with_name("grounded")).exists():
        collection = write_collection(tiny_model.with_name("tiles"))
        monkeypatch.setitem(from_tiles.SETTINGS, "features", {"size": 8})
        monkeypatch.setattr("crsr.training.tags.fitting.STEPS", 200)
        # The tiny tower has too few patches for a cover head, which has tests of its own.
        monkeypatch.setattr(from_tiles, "cover_part", lambda *_: None)
        adding = ModelFolder.with_parts
        monkeypatch.setattr(
            ModelFolder,
            "with_parts",
            lambda model, parts, **changes: adding(
                model, {k: v for k, v in parts.items() if v}, **changes
            ),
        )
        monkeypatch.setattr("crsr.training.encoder.projection.STEPS", 20)
        recipe = Recipe(views=2, epochs=12, batch_size=16, rank=2, learning_rate=0.005)
        data = from_tiles.gather(collection, {})
        model, _ = from_tiles.model_from_tiles(
            ModelFolder.open(tiny_model), collection, data, CPU, recipe
        )
        model.write(path)
    return path


def test_it_says_what_is_there_and_refuses_what_is_no_imagery(grounded_model):
    captioner = Captioner.load(grounded_model)
    for colour, (main, other, _, text) in SCENES.items():
        (record,) = captioner.caption(tiny.picture(colour, 900), explain=True)
        assert (record.caption, record.label) == (text, main)
        assert {tag for tag, chance in record.tags.items() if chance > 0.5} == {
            main,
            *other.split(),
        }
        assert not set(record.explanation.dropped) & set(record.concepts)
        assert record.explanation.attention.shape == (
            len(text.split()),
            len(record.explanation.retrieved),
        )
    (record,) = captioner.caption(stripes(1))
    assert record.caption == f"Not described: {record.reason}."
    assert (record.in_domain, record.confidence, record.tags, record.label) == (False, 0, {}, None)
    assert captioner.array_notes["tags"]["names"] == [
        "trees",
        "forest",
        "desert",
        "water",
        "lake",
        "boats",
    ]


def test_adapting_adds_words_and_changes_nothing_else(grounded_model, tmp_path):
    first = tiny.write_dataset(tmp_path / "a", {"a lavender field in bloom": (120, 110, 170)})
    second = tiny.write_dataset(tmp_path / "b", {"a rusty slagheap": (170, 90, 60)})
    train(first, tmp_path / "once", init=grounded_model)
    before = Captioner.load(grounded_model)
    after = Captioner.load(train(second, tmp_path / "twice", init=tmp_path / "once"))
    new = after.caption([tiny.picture((120, 110, 170), 900), tiny.picture((170, 90, 60), 900)])
    assert [record.caption for record in new] == ["A lavender field in bloom.", "A rusty slagheap."]
    old = [tiny.picture(colour, 900) for colour in SCENES]
    assert after.caption(old) == before.caption(old)
    assert after.shares_encoder(before.encoder_fingerprint)


def test_a_class_says_what_is_there_and_only_a_sure_guess_adds_to_it():
    names = ["water", "river", "trees", "cars"]
    targets = targets_of([Labels(frozenset(), frozenset(["river"]), known=frozenset())], names)
    logits = torch.tensor([[[-9.0, -9, 0, -9], [9, 9, 9, 9]]])
    present, main = completed(targets, logits)[0]
    np.testing.assert_allclose(present, [1, 1, np.nan, 0], atol=1e-3)
    assert main.isnan().all()


def test_a_source_is_fetched_at_its_commit(tmp_path):
    repository = tmp_path / "host/someone/pictures"
    (repository / "data").mkdir(parents=True)
    git = ["git", "-C", repository, "-c", "user.name=a", "-c", "user.email=a@example.org"]
    subprocess.run([*git, "init", "-q"], check=True)
    for text in ("wanted", "later"):
        (repository / "data/a.txt").write_text(text)
        subprocess.run([*git, "add", "."], check=True)
        subprocess.run([*git, "commit", "-qm", text], check=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD~"], text=True).strip()
    rows = [
        [name, "someone/pictures", commit, folder] for name, folder in [("a", "data"), ("b", ".")]
    ]
    write_table(tmp_path / "sources.csv", ["source", "repository", "commit", "folder"], *rows)
    fetch_sources(Collection(tmp_path, tmp_path / "images"), (tmp_path / "host").as_uri())
    files = {
        p.relative_to(tmp_path / "images").as_posix(): p.read_text()
        for p in (tmp_path / "images").rglob("*.txt")
    }
    assert files == {"a/a.txt": "wanted", "b/data/a.txt": "wanted"}


def test_the_committed_labels_keep_to_their_splits_and_to_the_guide():
    collection, sources = (
        Collection(TILES, Path()),
        {r["source"] for r in read_rows(TILES / "sources.csv")},
    )
    for split, fewest in {"train": 5000, "val": 500, "test": 800}.items():
        rows = [row for path in TILES.glob(f"labels/{split}/*.csv") for row in read_rows(path)]
        assert len(rows) >= fewest
        assert {collection.split(row["source"], row["path"]) for row in rows} == {split}
        assert {row["source"] for row in rows} - {"rasters"} <= sources
        assert all(collection.tile(row).labels.present <= set(TAGS) for row in rows)
