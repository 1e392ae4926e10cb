"""Fit the weights of the change score, and report it on the training pairs."""

import argparse
from pathlib import Path

import numpy as np
from tqdm import tqdm

from crsr.change.layers import CHANGED
from crsr.change.looks import look_at, patch_shares
from crsr.change.scoring import WEIGHTS, trunk_of
from crsr.change.training.fitting import Example, area_under_curve, fit_scorer, without_seasons
from crsr.change.training.pairs import training_pairs
from crsr.imagery.picture import Picture
from crsr.inference.captioner import Captioner
from crsr.training.tags.collection import Collection

COMMAND = "python -m crsr.change.training tiles SOURCES"


def main() -> None:
    parser = argparse.ArgumentParser(COMMAND, description=__doc__)
    parser.add_argument("tiles", type=Path, help="the folder that holds splits.csv")
    parser.add_argument("sources", type=Path, help="a folder for each source in sources.csv")
    parser.add_argument("--model")
    parser.add_argument("-o", "--output", type=Path, default=WEIGHTS)
    args = parser.parse_args()
    captioner, examples = Captioner.load(args.model), []
    for pair in tqdm(training_pairs(Collection(args.tiles, args.sources)), unit="pair"):
        pictures = [Picture(pair.place, pixels) for pixels in (pair.before, pair.after)]
        before, after = look_at(captioner, pictures)[0]
        shares = patch_shares(pair.changed, after)
        examples.append(Example(pair.kind, pair.place, before, after, shares))
    examples = without_seasons(examples)
    scorer, chances = fit_scorer(examples, trunk_of(captioner))
    scorer.save(args.output, COMMAND)
    kinds, changed = (
        np.array([e.kind for e in examples]),
        np.array([e.is_changed for e in examples]),
    )
    for kind in np.unique(kinds):
        own, truth = chances[kinds == kind], changed[kinds == kind]
        print(
            f"{kind}: {len(own)} pairs, AUC {area_under_curve(own, truth):.3f}, "
            f"{(own[truth] >= CHANGED).mean():.1%} of changed and "
            f"{(own[~truth] >= CHANGED).mean():.1%} of unchanged called changed"
        )


if __name__ == "__main__":
    main()
