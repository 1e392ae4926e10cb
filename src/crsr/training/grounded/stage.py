"""Training the grounded caption head: its pool, its decoder, and how sure it has to be."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import product

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from crsr.config import Config
from crsr.inference.folder import ModelFolder, Part, Tensors
from crsr.inference.heads.base import Findings
from crsr.inference.heads.grounded.refinement import Refinement
from crsr.metrics.truth import Verdict, judge
from crsr.networks.captioner import CaptionNetwork
from crsr.networks.retriever import SentenceRetriever
from crsr.text.frames import MOST_THINGS, listing
from crsr.text.things import FORMS, sentence_of, things_in
from crsr.text.vocabulary import NO_CONCEPT, Vocabulary
from crsr.text.words import split_words
from crsr.training.calibration import findings_of, fit_confidence
from crsr.training.caption.export import network_graphs
from crsr.training.caption.feature_file import FeatureFile, Image
from crsr.training.caption.features import steady_axes
from crsr.training.caption.pool import pool_in_int8
from crsr.training.encoder.tuned import TunedClip
from crsr.training.grounded.sentences import (
    LINKS,
    Tokens,
    as_words,
    common_frames,
    named_things,
    usable_tokens,
    word_pairs,
)
from crsr.training.handoff import train_captioner
from crsr.training.onnx_export import exported
from crsr.training.stages import History, stage
from crsr.training.tags.tiles import Tile

log = logging.getLogger(__name__)

# Of the settings that name this many true things in a validation caption, the one that is most
# often clean and right is taken. Unseen imagery is harder, so caution is worth more than it shows.
FEWEST_THINGS = 2.35
BARS, SUBJECT_BARS, MOST = (
    (0.7, 0.8, 0.9, 0.925, 0.95, 0.96, 0.97, 0.98, 0.99),
    (0.5, 0.6, 0.7, 0.8),
    4,
)
# The share of tiles that also teach a bare list, which is what is left when no frame fits.
LISTED_SHARE = 0.05
BACKGROUND = 6000


def grounded_part(
    clip: TunedClip,
    tiles: Sequence[Tile],
    validation: Sequence[Tile],
    names: Sequence[str],
    config: Config,
    seed: int,
) -> tuple[Part, History]:
    """The head, not yet calibrated, for the tags in `names`."""
    forms = [form for name in names for form in FORMS[name] if form]
    vocabulary = Vocabulary().extended([[*LINKS, *forms]], names, min_count=1)
    examples = _examples(tiles, "train", names, seed) + _examples(
        validation, "validation", names, seed
    )
    embeddings, summaries = clip.encode([tile.view() for tile, _, _ in examples])
    tensors = steady_axes(summaries, torch.arange(len(summaries)), config.features.size)
    counts = Counter(tuple(t for t in named_things(tile) if t in names) for tile in tiles)
    pool = sorted(things for things, count in counts.items() if things and count > 1)
    tensors |= pool_in_int8(
        clip.embed([*map(as_words, pool)]), [*map(vocabulary.concept_ids, pool)]
    )

    data = _feature_file(examples, summaries, tensors, vocabulary, config, seed)
    weights, history = stage(
        "grounded", data.key, lambda saved: train_captioner(data, clip.device, saved)
    )
    network = CaptionNetwork(config.network, data.codes.shape[1], vocabulary)
    graphs = network_graphs(network, data.codes.shape[1], MOST_THINGS)
    inputs = [rows.float() for rows in clip.encode([tiles[0].view()] * 3)]
    graphs["retrieve"] = exported(
        SentenceRetriever(tensors), SentenceRetriever.forward, inputs, [[0], [0]]
    )
    sentences = [tokens for _, split, tokens in examples if split == "train"]
    tensors |= {"pairs": word_pairs(sentences, vocabulary), "background": _background(embeddings)}
    notes = {
        "vocabulary": asdict(vocabulary),
        "frames": [" ".join(frame) for frame in common_frames(sentences)],
        "refinement": {"sure": 0.8, "sure_of_subject": 0.6, "most": MOST},
        "confidence": [0.0] * 4,
    }
    return Part(tensors | weights, graphs, notes), history


def calibrated(model: ModelFolder, validation: Sequence[Tile]) -> Part:
    """The model's grounded head, with its bars and its confidence fitted as users will run it."""
    part, names = model.part("grounded"), model.manifest.parts["tags"]["names"]
    found = findings_of(model, [tile.pixels for tile in validation])
    pairs = [(f, tile) for f, tile in zip(found, validation, strict=True) if f.values["in_domain"]]

    def said(refinement: Refinement, findings: Findings) -> list[str]:
        return refinement.to_say(
            findings.evidence["tags"], findings.values["explanation"].retrieved
        )

    def verdicts(refinement: Refinement) -> list[Verdict]:
        sentences = (sentence_of(_as_list(said(refinement, f))) for f, _ in pairs)
        return [judge(split_words(s), t.labels) for s, (_, t) in zip(sentences, pairs, strict=True)]

    def merit(refinement: Refinement) -> tuple[bool, float]:
        clean, right, things = np.mean(
            [(v.clean, v.right, len(v.true)) for v in verdicts(refinement)], 0
        )
        log.debug("%s: clean %.3f, right %.3f, %.2f things", refinement, clean, right, things)
        return things >= FEWEST_THINGS, clean + right

    bars = product(BARS, SUBJECT_BARS)
    best = max((Refinement(names, sure, subject, MOST) for sure, subject in bars), key=merit)
    evidence = np.array([best.evidence(f.evidence["tags"], said(best, f)) for f, _ in pairs])
    confidence = fit_confidence(evidence, [verdict.right for verdict in verdicts(best)])
    settings = {key: value for key, value in asdict(best).items() if key != "names"}
    return replace(part, notes=part.notes | {"refinement": settings, "confidence": confidence})


def _background(embeddings: Tensor) -> NDArray[np.int8]:
    """Imagery at large, against which `crsr train --init` learns a user's words."""
    sample = embeddings.numpy()[np.random.default_rng(0).permutation(len(embeddings))[:BACKGROUND]]
    codes: NDArray[np.int8] = np.rint(127 * sample / abs(sample).max(1, keepdims=True)).astype(
        np.int8
    )
    return codes


def _as_list(things: Sequence[str]) -> Tokens:
    return listing([FORMS[thing].plural or FORMS[thing].singular or "" for thing in things])


def _examples(
    tiles: Sequence[Tile], split: str, names: Sequence[str], seed: int
) -> list[tuple[Tile, str, Tokens]]:
    random, examples = np.random.default_rng(seed), []
    for tile in tiles:
        if tokens := usable_tokens(tile, names):
            examples.append((tile, split, tokens))
            if split == "train" and random.random() < LISTED_SHARE:
                forms = [token for token in tokens if things_in([token])]
                examples.append((tile, split, listing(forms[: random.integers(1, len(forms) + 1)])))
    return examples


def _feature_file(
    examples: Sequence[tuple[Tile, str, Tokens]],
    summaries: Tensor,
    axes: Tensors,
    vocabulary: Vocabulary,
    config: Config,
    seed: int,
) -> FeatureFile:
    """Each sentence's own things stand for the refined words, so the decoder learns to say all."""
    features = (summaries.float().numpy() - axes["centre"]) @ axes["basis"].astype(np.float32)
    scales = np.maximum(np.abs(features).max(0), 1e-6) / 127
    things = np.full((len(examples), MOST_THINGS), NO_CONCEPT, np.int16)
    for row, (_, _, tokens) in zip(things, examples, strict=True):
        row[: len(things_in(tokens))] = vocabulary.concept_ids(things_in(tokens))
    images = [Image("", 0, split, 1, [" ".join(tokens)]) for _, split, tokens in examples]
    codes = np.rint(features / scales).astype(np.int8)
    return FeatureFile(config, seed, vocabulary, images, codes, scales, things)
