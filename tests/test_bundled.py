"""The model that users get, on real images."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import crsr
from crsr.inference.folder import BUNDLED, BUNDLED_MODELS

EXAMPLE = BUNDLED.parent / "examples" / "example.tif"
RESULTS = Path(__file__).parent.parent / "benchmarks" / "results"


@pytest.fixture(scope="module")
def captioner():
    return crsr.Captioner.load()


@pytest.mark.parametrize("path", BUNDLED_MODELS.values())
def test_it_is_small(path):
    assert sum(file.stat().st_size for file in path.iterdir()) <= 25_000_000


@pytest.mark.parametrize("dataset", ["rsicd", "ucm"])
@pytest.mark.parametrize("run", ["benchmark", "benchmark-plain", "ensemble"])
def test_the_published_predictions_are_the_benchmark_models_own(dataset, run):
    settings = json.loads((RESULTS / f"{dataset}-{run}" / "settings.json").read_text())
    assert settings["model"] == crsr.Captioner.load("benchmark").fingerprint


def test_published_captions_are_what_it_writes_today(benchmark_data):
    entries = crsr.read_dataset(benchmark_data / "ucm" / "dataset_ucm_modified.json").split("test")
    lines = (RESULTS / "ucm-benchmark" / "test.jsonl").read_text().splitlines()
    records = crsr.Captioner.load("benchmark").caption(entry.path for entry in entries)
    same = [
        json.loads(line)["caption"] == r.caption for line, r in zip(lines, records, strict=True)
    ]
    assert np.mean(same) > 0.9  # Another processor rounds differently, and changes a few.


def test_it_describes_the_example(captioner):
    (record,) = captioner.caption(EXAMPLE)
    assert record.in_domain
    assert {"trees", "plants", "forest"} & set(record.concepts)


def test_batch_order_and_threads_change_no_bit(captioner):
    scene = np.asarray(Image.open(EXAMPLE).convert("RGB"))
    crops = [scene[9 * n : 9 * n + 200, 7 * n : 7 * n + 200] for n in range(20)]
    together = crsr.Captioner.load(threads=1).caption(crops[::-1])[::-1]
    for crop, other in zip(crops, together, strict=True):
        (alone,) = captioner.caption(crop)
        assert (alone.caption, alone.confidence) == (other.caption, other.confidence)
        assert (alone.embedding == other.embedding).all()


def test_it_scores_well_on_ucm(captioner, benchmark_data):
    captions = benchmark_data / "ucm" / "dataset_ucm_modified.json"
    # A floor that recompressed copies of the images also clear, and a broken stage does not.
    assert crsr.evaluate(captions, split="val", captioner=captioner).scores["cider"] > 3.2


def test_real_scenes_are_mapped_and_searched(captioner, real_rasters, tmp_path):
    names = "drone_farmland_rgba", "vegas_houses_pan16_epsg4326"
    scenes = [real_rasters / f"{name}.tif" for name in names]
    crsr.map_scenes(scenes, tmp_path / "a.gpkg", captioner=captioner)
    for query, name in {"farmland": names[0], "houses along streets": names[1]}.items():
        (hit,) = crsr.search(tmp_path / "a.gpkg", query, top=1, captioner=captioner)
        assert name in hit.source
        assert hit.in_domain
