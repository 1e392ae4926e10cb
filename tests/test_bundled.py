"""The model that users get, on real images."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps

import crsr
from crsr.inference.folder import BUNDLED, BUNDLED_MODELS
from crsr.text.naming import named_tags
from crsr.text.words import split_words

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
    # Another processor rounds differently and changes a few. Recompressed images change a fifth.
    kind = benchmark_data / "ucm" / "IMAGES"
    is_recompressed = kind.exists() and kind.read_text().strip() == "recompressed"
    assert np.mean(same) > (0.65 if is_recompressed else 0.85)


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


def test_the_benchmark_model_scores_well_on_ucm(benchmark_data):
    captions = benchmark_data / "ucm" / "dataset_ucm_modified.json"
    # A floor that recompressed copies of the images also clear, and a broken stage does not.
    assert crsr.evaluate(captions, split="val").scores["cider"] > 3.2


def test_real_scenes_are_mapped_and_searched(captioner, real_rasters, tmp_path):
    names = "drone_farmland_rgba", "vegas_houses_pan16_epsg4326"
    scenes = [real_rasters / f"{name}.tif" for name in names]
    crsr.map_scenes(scenes, tmp_path / "a.gpkg", captioner=captioner)
    for query, name in {"farmland": names[0], "houses along streets": names[1]}.items():
        (hit,) = crsr.search(tmp_path / "a.gpkg", query, top=1, captioner=captioner)
        assert name in hit.source
        assert hit.in_domain


def test_it_knows_sixty_tags(captioner):
    assert len(captioner.array_notes["tags"]["names"]) >= 60


def test_a_caption_names_its_concepts_and_its_explanation_agrees(captioner):
    scene = np.asarray(Image.open(EXAMPLE).convert("RGB"))
    crops = [scene[40 * n : 40 * n + 120, 30 * n : 30 * n + 120] for n in range(6)]
    for record in captioner.caption(crops, explain=True):
        named, steps = named_tags(split_words(record.caption)), record.explanation
        assert [mention.tag for mention in named] == list(record.concepts)
        assert set(record.concepts) <= {*steps.kept, *steps.added} <= record.tags.keys()
        assert not set(record.concepts) & set(steps.dropped)


def test_a_page_and_a_blank_get_a_reason_and_no_invented_sentence(captioner):
    page = Image.new("RGB", (400, 400), "white")
    text = "\n".join(f"Line {n} of a letter about nothing much at all" for n in range(18))
    ImageDraw.Draw(page).text((12, 12), text, "black", ImageFont.load_default(16))
    records = captioner.caption([page, Image.new("RGB", (300, 300))])
    assert [record.caption for record in records] == [
        "Not described: not a photograph from above.",
        "Not described: blank.",
    ]
    assert [(r.in_domain, r.confidence, r.tags) for r in records] == [(False, 0, {})] * 2


def test_a_border_or_a_watermark_leaves_an_image_in_domain(captioner):
    marked = Image.open(EXAMPLE).convert("RGB")
    framed = ImageOps.expand(marked, 60, "white")
    ImageDraw.Draw(marked).text((20, 180), "SAMPLE 2026", "white", ImageFont.load_default(48))
    for record in captioner.caption([framed, marked]):
        assert {"trees", "forest"} & set(record.concepts)


def test_ponds_among_fields_are_no_golf_course(captioner, real_rasters, tmp_path):
    scene = real_rasters / "naip_farmland_rgbn8.tif"
    crsr.map_scenes(scene, tmp_path / "a.gpkg", captioner=captioner)
    captions = crsr.Layer.open(tmp_path / "a.gpkg").tiles["caption"].to_pylist()
    assert np.mean(["golf" in caption for caption in captions]) < 0.05
    assert np.mean(["lake" in c.lower() or "water" in c.lower() for c in captions]) > 0.4


def test_the_benchmark_model_tags_stored_vectors_as_it_tags_images():
    model = crsr.Captioner.load("benchmark")
    (record,) = model.caption(EXAMPLE)
    names, chances = model.tag_embeddings(record.embedding[None])
    assert chances[0, names.index("trees")] == pytest.approx(record.tags["trees"], abs=1e-3)
    with pytest.raises(crsr.UsageError, match="cannot tell tags"):
        crsr.Captioner.load().tag_embeddings(record.embedding[None])
