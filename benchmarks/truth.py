"""Are captions true of real tiles? The figures of docs/results.md.

    python -m benchmarks.truth IMAGES PART... [--model M] [--split val]

IMAGES holds a folder for each source of tiles/sources.csv, and `rasters` (see tiles/README.md).
"""

import argparse
import json
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

import crsr
from benchmarks.data import dataset, write_captions
from crsr.datasets.tagged import read_references
from crsr.metrics.truth import judge
from crsr.text.naming import TAGS, named_tags, with_implied
from crsr.text.things import FORMS, TAG_OF, tokens_of
from crsr.text.words import split_words
from crsr.training.tags.collection import LATER_TAGS, Collection, read_rows

TILES = Path(__file__).parent.parent / "tiles"
# Any of these tags names the subject of one of UCM's classes, which have 100 numbers each.
UCM_SUBJECTS = """
    cropland,orchard airplanes baseball_field beach buildings scrub houses forest highway
    golf_course harbor intersection houses mobile_homes bridge,interchange parking_lot river runway
    houses storage_tanks tennis_court
"""


def scores(args, model=None) -> dict:
    tiles = read_references(TILES / "labels" / args.split, images=args.images)
    found = crsr.evaluate(tiles, captioner=crsr.Captioner.load(model or args.model))
    sources = np.array([entry.filename.partition("/")[0] for entry in tiles.entries])
    by_source = {
        str(source): [
            int((sources == source).sum()),
            *(
                round(found.per_image(key)[sources == source].mean(), 3)
                for key in ("clean", "right", "true_things")
            ),
        ]
        for source in np.unique(sources)
    }
    return found.to_dict() | {"by_source": by_source}


def subjects(args) -> dict:
    """The share of UCM's images whose caption names their class."""
    entries = dataset(args.benchmarks, "ucm").split(args.split)
    records = crsr.Captioner.load(args.model).caption(entry.path for entry in entries)
    missed = Counter()
    for entry, record in zip(entries, records, strict=True):
        wanted = UCM_SUBJECTS.split()[(int(entry.path.stem) - 1) // 100]
        named = with_implied(mention.tag for mention in named_tags(split_words(record.caption)))
        named |= {"buildings"} if "industrial" in named else set()
        missed[wanted] += named.isdisjoint(wanted.split(","))
    return {"named": 1 - missed.total() / len(entries), "missed": +missed}


def number(args) -> dict:
    """Where both name a thing that can be one or many, do model and labeller agree which?"""
    tiles = Collection(TILES, args.images).labelled(args.split)
    records = crsr.Captioner.load(args.model).caption(tile.pixels() for tile in tiles)
    agreed = [
        form in theirs
        for tile, record in zip(tiles, records, strict=True)
        for theirs in [tokens_of(tile.caption) or ()]
        for form in tokens_of(record.caption) or ()
        if form in TAG_OF and all(forms := FORMS[TAG_OF[form]]) and set(forms) & set(theirs)
    ]
    return {"things": len(agreed), "agreed": np.mean(agreed)}


def agreement(args) -> dict:
    """Between the two labellings of some test tiles, on the tags that both guides had."""
    collection = Collection(TILES, args.images)
    first = {(tile.path, tile.window): tile.labels for tile in collection.labelled("test")}
    others = map(collection.tile, read_rows(TILES / "second_opinions.csv"))
    pairs = [(first[t.path, t.window], t) for t in others if (t.path, t.window) in first]
    tags = set(TAGS) - LATER_TAGS
    both, one, neither = np.sum(
        [
            (
                len(a.present & t.labels.present & tags),
                len((a.present & t.labels.absent | a.absent & t.labels.present) & tags),
                len(a.absent & t.labels.absent & tags),
            )
            for a, t in pairs
        ],
        axis=0,
    )
    verdicts = [judge(split_words(tile.caption), labels) for labels, tile in pairs]
    return {
        "tiles": len(pairs),
        "agreed": (both + neither) / (both + one + neither),
        "F1 of present tags": 2 * both / (2 * both + one),
        "one's sentence by the other's tags": np.mean(
            [(v.clean, v.right, len(v.true)) for v in verdicts], 0
        ).tolist(),
    }


def adapting(args) -> dict:
    """`crsr train --init` on 12 images of one UCM class, and on 300 of all, with their captions."""
    ucm, report = dataset(args.benchmarks, "ucm"), {}
    entries = ucm.split("train")
    drawn = [entries[i] for i in np.random.default_rng(0).permutation(len(entries))]
    unseen = ucm.split(args.split)
    is_harbor = lambda entry: (int(entry.path.stem) - 1) // 100 == 10  # noqa: E731
    chips = [
        replace(e, captions=("Yachts lie in a crowded marina basin.",))
        for e in drawn
        if is_harbor(e)
    ]
    for name, chosen in {"12": chips[:12], "300": drawn[:300]}.items():
        with tempfile.TemporaryDirectory() as work:
            captions = write_captions(Path(work, "captions.csv"), chosen)
            model = crsr.train(captions, Path(work, "model"), init=args.model)
            records = crsr.Captioner.load(model).caption(entry.path for entry in unseen)
            taught = np.array([_is_taught(record, chosen) for record in records])
            belongs = np.array([name == "300" or is_harbor(entry) for entry in unseen])
            report[name] = {
                "tiles": scores(args, model)["scores"],
                "taught sentence where it belongs": taught[belongs].mean(),
                "elsewhere": int(taught[~belongs].sum()),
                "UCM CIDEr": crsr.evaluate(
                    ucm.path, split=args.split, captioner=crsr.Captioner.load(model)
                ).scores["cider"],
            }
    return report


def _is_taught(record, entries) -> bool:
    words = split_words(record.caption)
    return any(words == split_words(text) for entry in entries for text in entry.captions)


PARTS = {part.__name__: part for part in (scores, subjects, number, agreement, adapting)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--benchmarks", type=Path, help="the folder with ucm/")
    parser.add_argument("--model", default="default")
    parser.add_argument("--split", default="test", choices=["val", "test"])
    arguments = parser.parse_args()
    for part in arguments.parts:
        print(part, json.dumps(PARTS[part](arguments)), flush=True)
