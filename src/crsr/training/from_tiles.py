"""Every stage from labelled tiles to the default model, in order.

    python -m crsr.training.from_tiles TILES IMAGES RSICD.json UCM.json -o MODEL

TILES is the repository's `tiles` folder. Sources that IMAGES lacks are cloned into it.
"""

import argparse
import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from crsr.config import with_settings
from crsr.datasets.dataset import Dataset
from crsr.datasets.reading import read_dataset
from crsr.inference.folder import ModelFolder, Part
from crsr.inference.manifest import ENCODER, Manifest
from crsr.networks.devices import device_named
from crsr.training.cover.stage import cover_part
from crsr.training.domain import domain_part, widened
from crsr.training.encoder.projection import refit_projection
from crsr.training.encoder.tuned import TunedClip
from crsr.training.grounded.stage import calibrated, grounded_part
from crsr.training.output import check_output, write_model
from crsr.training.stages import History
from crsr.training.tags.collection import Collection, without_copies
from crsr.training.tags.fitting import calibrate, fit_probe, learned_tags, tags_part
from crsr.training.tags.sources import fetch_sources
from crsr.training.tags.targets import completed, targets_of
from crsr.training.tags.tiles import Tile
from crsr.training.tags.tuning import Recipe, tag_logits, tower_outputs, tune_on_tiles
from crsr.version import __version__

SETTINGS = {
    "features": {"size": 64},
    # The refiner is given only sure things, so there are no wrong words to drop or to hide.
    "network": {"variant": "bs+m+sr", "queries": 1, "projection_length": 2, "feature_dropout": 0.3},
    "schedule": {"epochs": 12, "refinement_loss": 0, "swap_words": 0, "hide_words": 0},
    "decoding": {"beams": 3, "rerank": False},
}


class Data(NamedTuple):
    labelled: list[Tile]
    partial: list[Tile]
    """Images of which a public set knows a thing or two."""
    validation: list[Tile]
    not_overhead: list[Tile]


def gather(collection: Collection, captions: Mapping[str, Dataset]) -> Data:
    """`captions` are caption datasets, by the source that holds their images."""
    validation = collection.labelled("val")
    held_out = [tile.path for tile in (*validation, *collection.labelled("test"))]
    partial = collection.classed()
    for source, dataset in captions.items():
        partial += collection.captioned(dataset, source)
        held_out += [e.path for e in dataset.entries if e.split != "train"]
    labelled = collection.labelled("train")
    kept = set(without_copies([*labelled, *partial], held_out))
    labelled, partial = ([tile for tile in tiles if tile in kept] for tiles in (labelled, partial))
    return Data(labelled, partial, validation, collection.not_overhead())


def model_from_tiles(
    parent: ModelFolder,
    collection: Collection,
    data: Data,
    device: torch.device,
    recipe: Recipe,
    seed: int = 0,
) -> tuple[ModelFolder, History]:
    """`parent` gives the encoder that tuning starts from."""
    start, tiles = TunedClip.of(parent, device), [*data.labelled, *data.partial]
    targets = _with_sure_guesses(start, tiles, len(data.labelled), seed)
    clip, tagger, tuning_log = tune_on_tiles(start, tiles, targets, data.validation, recipe, seed)

    logits, truth = tag_logits(clip.cache, tagger, data.validation), _targets(data.validation)
    calibrate(tagger, logits, truth)
    names = learned_tags(logits, truth, targets)
    tags = tags_part(tagger, tower_outputs(clip.cache, [tiles[0].view()] * 3)[1:], names)

    cover = cover_part(collection, clip.cache, seed)

    captioned = [tile for tile in tiles if tile.caption]
    views, sentences = [tile.view() for tile in captioned], [tile.caption for tile in captioned]
    clip = refit_projection(clip, start, views, sentences, seed)

    inside = clip.encode([tile.view(n % 2) for n, tile in enumerate(data.labelled)])
    outside = clip.encode([tile.view(n) for tile in data.not_overhead for n in (0, 1)])
    # Unseen places lie nearer the boundary than those that the probe was fitted to.
    unseen = clip.encode([tile.view(n) for tile in data.validation for n in (0, 1)])
    domain = widened(domain_part(clip, inside, outside), unseen, share=0)

    config = with_settings(parent.manifest.config, SETTINGS)
    grounded, decoder_log = grounded_part(clip, data.labelled, data.validation, names, config, seed)

    training = {"crsr": __version__, "seed": seed, "recipe": asdict(recipe)}
    training |= {"tiles": {name: len(part) for name, part in data._asdict().items()}}
    training |= {"started_from": parent.manifest.training}
    model = ModelFolder(Manifest(config, clip.backbone, parent.manifest.image_size, {}, training))
    model = model.with_parts(
        {ENCODER: clip.part(), "domain": domain, "tags": tags, "cover": cover, "grounded": grounded}
    )
    model = model.with_parts({"grounded": calibrated(model, data.validation)})
    return model, tuning_log + decoder_log


def probe_head(model: ModelFolder, data: Data, device: torch.device) -> Part:
    """A tags head that reads only the embedding, and so serves a layer that stored nothing else."""
    clip, targets, truth = (
        TunedClip.of(model, device),
        _targets(data.labelled),
        _targets(data.validation),
    )
    embeddings, unseen = (
        clip.encode([t.view() for t in part])[0] for part in (data.labelled, data.validation)
    )
    tagger = fit_probe(embeddings, targets)
    calibrate(tagger, logits := tagger(unseen), truth)
    return tags_part(tagger, [unseen[:3]], learned_tags(logits, truth, targets))


def _targets(tiles: Sequence[Tile]) -> Tensor:
    return targets_of([tile.labels for tile in tiles])


def _with_sure_guesses(start: TunedClip, tiles: Sequence[Tile], labelled: int, seed: int) -> Tensor:
    """A public class says what is there and never what is not, so a first probe adds that."""
    targets = _targets(tiles)
    features = torch.nn.functional.normalize(
        start.encode([tile.view() for tile in tiles])[1].float()
    )
    probe = fit_probe(features[:labelled], targets[:labelled], seed)
    targets[labelled:] = completed(targets[labelled:], probe(features[labelled:]))
    return targets


def main() -> None:
    parser = argparse.ArgumentParser(description="Rebuild the default model.")
    for name in ("tiles", "images", "rsicd", "ucm"):
        parser.add_argument(name, type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--probe", metavar="MODEL", help="only give this model a tags head")
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("crsr").setLevel(logging.INFO)
    check_output(args.output, overwrite=False)
    collection, device = Collection(args.tiles, args.images), device_named(None)
    fetch_sources(collection)
    captions = {n: read_dataset(vars(args)[n], images=args.images / n) for n in ("rsicd", "ucm")}
    data = gather(collection, captions)
    if args.probe:
        model, history = ModelFolder.open(args.probe), History()
        model = model.with_parts({"tags": probe_head(model, data, device)})
    else:
        model, history = model_from_tiles(
            ModelFolder.open("benchmark"), collection, data, device, Recipe()
        )
    write_model(model, history, args.output, overwrite=False)


if __name__ == "__main__":
    main()
