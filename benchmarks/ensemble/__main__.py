"""The benchmark model with a wider beam and a second view of its neighbours. It resumes.

    python -m benchmarks.ensemble DATA [--validate]

It writes the predictions for the reported splits. With --validate it reads none of those, and
prints what each part of the recipe adds on validation data.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from benchmarks.data import REPORTED, dataset, record, reserved
from benchmarks.ensemble.choice import Described, Recipe, choose, textures, unit
from benchmarks.ensemble.consensus import Consensus
from benchmarks.ensemble.layers import BACKBONE, DEPTH, layer_statistics
from benchmarks.ensemble.proposals import model, proposals
from crsr.datasets.dataset import Dataset, Entry
from crsr.metrics.cider import cider_scores
from crsr.text.vocabulary import as_sentence
from crsr.text.words import split_words
from crsr.training.corpus import with_validation

RECIPE = Recipe()
STEPS = {
    "8 beams, and no cost for wrong concepts": Recipe(8, (0.0,), likelihood=0, lenders=0),
    "24 beams": replace(RECIPE, texture_shares=(0.0,), likelihood=0, lenders=0),
    "a second regression, with textures": replace(RECIPE, likelihood=0, lenders=0),
    "the decoder's log-probability": replace(RECIPE, lenders=0),
    "the neighbours' own captions": RECIPE,
}


def neighbours(source: Dataset, name: str, *, validating: bool) -> tuple[list[Entry], np.ndarray]:
    """A dataset's training images, in the order in which the model holds their tuned features."""
    tensors, learned = model().tensors("caption"), model().manifest.training["datasets"]
    own = tensors["neighbour_styles"] == [each["sha256"] for each in learned].index(source.checksum)
    divided = with_validation(source, bool(reserved(name)))
    entries = [*divided.split("train")]
    if validating:
        own &= ~tensors["borrowed"]
    elif reserved(name):
        entries += divided.split("val")
    lengths = [np.mean([len(split_words(text)) for text in entry.captions]) for entry in entries]
    np.testing.assert_allclose(lengths, tensors["neighbour_lengths"][own], rtol=1e-5)
    return entries, tensors["neighbour_vectors"][own]


def writer(
    source: Dataset, name: str, entries: Sequence[Entry], *, validating: bool
) -> Callable[[Recipe], list[str]]:
    """What gives these images their captions. It reads their pixels, and nothing else of them."""
    train, tuned = neighbours(source, name, validating=validating)
    # By whole splits, so that validating and reporting share what is cached.
    statistics, wanted = {}, {entry.path for entry in (*train, *entries)}
    for split in {entry.split for entry in source.entries if entry.path in wanted}:
        whole = source.split(split)
        statistics |= zip((entry.path for entry in whole), layer_statistics(whole), strict=True)
    seen = textures(*(np.array([statistics[e.path] for e in part]) for part in (train, entries)))
    features, beams = proposals(entries)
    known, new = Described(unit(tuned), seen[0]), Described(unit(features), seen[1])
    consensus = Consensus(train, [text for found in beams for text in found])
    return lambda recipe: [*choose(known, new, beams, consensus, recipe)]


def validate(source: Dataset, name: str) -> None:
    entries = with_validation(source, bool(reserved(name))).split("val")
    write = writer(source, name, entries, validating=True)
    references = [[*map(split_words, entry.captions)] for entry in entries]
    for label, recipe in STEPS.items():
        cider = cider_scores([text.split() for text in write(recipe)], references).mean()
        print(f"| {name} | {label} | {cider:.3f} |", flush=True)


def report(source: Dataset, name: str, data: Path) -> None:
    captions = {}
    for split in REPORTED[name]:
        entries = source.split(split)
        written = writer(source, name, entries, validating=False)(RECIPE)
        captions[split] = {
            entry.filename: as_sentence(text.split())
            for entry, text in zip(entries, written, strict=True)
        }
    textures_from = {"backbone": BACKBONE.sha256, "depth": DEPTH}
    settings = {"model": model().fingerprint, "textures": textures_from, **asdict(RECIPE)}
    record(f"{name}-ensemble", data, settings, captions)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--validate", action="store_true")
    args = parser.parse_args()
    for name in REPORTED:
        if args.validate:
            validate(dataset(args.data, name), name)
        else:
            report(dataset(args.data, name), name, args.data)


if __name__ == "__main__":
    main()
