"""F1 from five yes and five no marks, on the model-labelled tiles.

    python -m benchmarks.find_teaching SOURCES CACHE [--split val] [--model MODEL] [--draws 5]

The split's tiles are one layer ("mixed"), and so are those of each large source ("by source").
A kind is any tag that 15 or more of a layer's tiles have, and at most half. Marks are drawn at
random, and F1 is over the tiles that are unmarked and not unsure. For a "new thing", the kind's
tag is taken out of the layer, with every tag that implies it or follows from it.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import shapely

from crsr import Captioner, Layer, find
from crsr.finding.evidence import vectors_of
from crsr.maps.embeddings import Embeddings
from crsr.text.naming import with_implied
from crsr.training.tags.collection import Collection
from crsr.training.tags.tiles import Tile

MARKS, FEWEST, LARGE_SOURCE, TEN = 5, 15, 100, 10


def layer_of(tiles: list[Tile], model: Captioner, cache: Path) -> Layer:
    """Side by side, in a row with gaps, so that no tile is another's neighbour."""
    if not cache.exists():
        records = list(model.stream((tile.pixels() for tile in tiles), heads=["tags"]))
        cache.parent.mkdir(parents=True, exist_ok=True)
        np.savez(
            cache,
            vectors=[record.embedding for record in records],
            tags=[record.arrays["tags"] for record in records],
        )
    saved, west = np.load(cache), 2.0 * np.arange(len(tiles))
    table = pa.table({"geometry": shapely.to_wkb(shapely.box(west, 0, west + 1, 1))})
    metadata = {"encoder": model.encoder_fingerprint, "arrays": {"tags": model.array_notes["tags"]}}
    embeddings = Embeddings.quantise(saved["vectors"])
    return Layer(cache, table, None, embeddings, metadata, (), {"tags": saved["tags"]})


def part_of(layer: Layer, rows: np.ndarray, hidden: str | None = None) -> Layer:
    names = layer.array_notes["tags"]["names"]
    kept = [
        column
        for column, name in enumerate(names)
        if hidden is None or not (hidden in with_implied([name]) or name in with_implied([hidden]))
    ]
    return replace(
        layer,
        tiles=layer.tiles.take(rows),
        embeddings=layer.embeddings[rows],
        metadata=layer.metadata | {"arrays": {"tags": {"names": [names[n] for n in kept]}}},
        _arrays={"tags": layer.array("tags")[rows][:, kept]},
    )


def f1(found: np.ndarray, truth: np.ndarray, marks: dict[int, bool]) -> float:
    scored = np.delete(np.arange(len(truth)), [*marks, *np.flatnonzero(truth < 0)])
    found, true = found[scored], truth[scored] == 1
    return 2 * (found & true).sum() / max(found.sum() + true.sum(), 1)


def trial(
    whole: Layer, own: np.ndarray, tag: str, truths: np.ndarray, random: np.random.Generator
) -> Iterator[tuple[str, float]]:
    """Each method's F1 for one draw of marks among the rows `own`."""
    layer, untagged, truth = part_of(whole, own), part_of(whole, own, tag), truths[own]

    def drawn(count: int) -> dict[int, bool]:
        rows = (random.choice(np.flatnonzero(truth == kind), count, False) for kind in (1, 0))
        return {
            int(row): kind for kind, some in zip((True, False), rows, strict=True) for row in some
        }

    def score(found, marks) -> float:
        return f1(found.probabilities >= found.threshold, truth, marks)

    marks = drawn(MARKS)
    vectors = vectors_of(layer, np.arange(len(layer)))
    yes, no = (vectors[rows].mean(axis=0) for rows in np.split(np.array([*marks]), 2))
    yield "The nearer mean", f1((vectors - (yes + no) / 2) @ (yes - no) > 0, truth, marks)
    yield "The tag, with no marks", score(find(layer, tag), marks)
    yield "The tag, with marks", score(find(layer, tag, examples=marks), marks)
    yield "Marks alone", score(find(layer, "it", examples=marks), marks)
    found = find(untagged, "it", examples=marks)
    yield "A new thing", (first := score(found, marks))
    yield "Its stated F1", found.expected_f1
    yield "The error of that", abs(found.expected_f1 - first)
    more, lesson = dict(marks), found.lesson
    for _ in range(2):  # The user is unsure of a few, and leaves them.
        more |= {int(row): bool(truth[row]) for row in found.mark_next if truth[row] >= 0}
        found = find(untagged, "it", examples=more)
    # Scored on the same tiles as before, since taking out the hardest would flatter it.
    yield "A new thing, after ten suggested marks", score(found, marks)
    others = random.permutation(np.flatnonzero(truth >= 0))[: len(more) - len(marks)]
    found = find(untagged, "it", examples=marks | {int(row): bool(truth[row]) for row in others})
    yield "A new thing, after as many at random", score(found, marks)
    if ((elsewhere := np.delete(truths, own)) == 1).sum() >= FEWEST:
        found = find(part_of(whole, np.delete(np.arange(len(whole)), own), tag), lesson=lesson)
        yield "Its lesson, on the other sources", f1(found.probabilities >= 0.5, elsewhere, {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sources", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--split", default="test", choices=["val", "test"])
    parser.add_argument("--model")
    parser.add_argument("--draws", type=int, default=5)
    args = parser.parse_args()
    model = Captioner.load(args.model)
    tiles = [t for t in Collection(Path("tiles"), args.sources).labelled(args.split) if t.covers]
    cache = args.cache / model.fingerprint[:12] / f"{args.split}-{len(tiles)}.npz"
    whole, sources = layer_of(tiles, model, cache), np.array([tile.source for tile in tiles])
    pools = [("mixed", np.arange(len(tiles)))]
    pools += [("by source", np.flatnonzero(sources == source)) for source in np.unique(sources)]
    scores, random = defaultdict(lambda: defaultdict(list)), np.random.default_rng(0)
    labels = [tile.labels for tile in tiles]
    truths = {
        tag: np.array([1 if tag in x.present else 0 if tag in x.absent else -1 for x in labels])
        for tag in whole.array_notes["tags"]["names"]
    }
    for pool, rows in (entry for entry in pools if len(entry[1]) >= LARGE_SOURCE):
        counts = {tag: (truth[rows] == 1).sum() for tag, truth in truths.items()}
        kinds = [tag for tag in truths if FEWEST <= counts[tag] <= (truths[tag][rows] == 0).sum()]
        for rank, tag in enumerate(sorted(kinds, key=lambda tag: -counts[tag])):
            columns = [pool, *["mixed, the ten commonest"] * (pool == "mixed" and rank < TEN)]
            for _ in range(args.draws):
                for method, score in trial(whole, rows, tag, truths[tag], random):
                    for column in columns:
                        scores[method][column].append(score)
    heads = (f"{name} ({len(s) // args.draws} kinds)" for name, s in scores["Marks alone"].items())
    print(f"| {len(tiles)} tiles |", " | ".join(heads), "|")
    for method, columns in scores.items():
        cells = (
            f"{np.mean(columns[c]):.3f}" if c in columns else "" for c in scores["Marks alone"]
        )
        print(f"| {method} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
