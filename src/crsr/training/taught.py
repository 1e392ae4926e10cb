"""Adapting a model that has tags: a probe for each word of the user's, and their sentences."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import torch
from scipy.linalg import block_diag
from torch import Tensor
from torch.nn import functional as F

from crsr.datasets.dataset import Dataset
from crsr.datasets.leaks import without_test_leaks
from crsr.errors import InputError
from crsr.inference.folder import ModelFolder, Part
from crsr.text.concepts import is_noun, nouns_and_adjectives
from crsr.text.naming import named_tags
from crsr.text.things import with_article
from crsr.text.vocabulary import as_sentence
from crsr.training.corpus import Example, examples_of
from crsr.training.domain import widened
from crsr.training.encoder.tuned import TunedClip

log = logging.getLogger(__name__)

Words = Sequence[str]

VIEWS, MOST_VIEWS = 8, 6000
# The L2 weight on each probe, and how many ordinary images a word's own examples count as.
PENALTY, WEIGHT_OF_EXAMPLES = 0.05, 60.0
NUMBERS = frozenset({"two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"})


def model_with_taught_words(
    parent: ModelFolder,
    datasets: Sequence[Dataset],
    bands: Sequence[int] | None,
    device: torch.device,
) -> ModelFolder:
    examples, records = [], []
    for dataset in without_test_leaks(datasets, bands):
        # Nothing here is chosen on validation images, so they teach too.
        if not (entries := [*dataset.split("train"), *dataset.split("val")]):
            raise InputError(dataset.path, "has no training images")
        examples += examples_of(dataset, entries, bands=bands)
        records.append(
            {"file": dataset.path.name, "sha256": dataset.checksum, "training_images": len(entries)}
        )
    views = int(np.clip(MOST_VIEWS // len(examples), 2, VIEWS))
    encoded = TunedClip.of(parent, device).encode(
        [e.view(n) for e in examples for n in range(views)]
    )

    names = parent.manifest.parts["tags"]["names"]
    background = F.normalize(torch.tensor(parent.tensors("grounded")["background"]).float())
    part = _taught_part(examples, encoded[0].unflatten(0, (-1, views)), background, names)
    if not part.notes["words"]:
        raise InputError(datasets[0].path, "its captions name nothing that could be learned")
    new = sorted(set(part.notes["words"]) - set(names))
    log.info("Learned %d new words: %s", len(new), ", ".join(new[:30]) + ", ..." * (len(new) > 30))
    if "taught" in parent.manifest.parts:
        part = _joined(parent.part("taught"), part)
    parts = {"taught": part, "domain": widened(parent.part("domain"), encoded)}
    return parent.with_parts(parts, training={"datasets": records})


def _taught_part(
    examples: Sequence[Example], embeddings: Tensor, background: Tensor, names: Collection[str]
) -> Part:
    """`embeddings` are [examples, views, D]."""
    pairs = [(i, words) for i, e in enumerate(examples) for words in dict.fromkeys(e.captions)]
    telling = nouns_and_adjectives(words for _, words in pairs) | NUMBERS
    claims = [_claims(words, names, telling) for _, words in pairs]
    words = sorted(set[str]().union(*claims))
    uses = np.array([[word in own for word in words] for own in claims], bool)
    owners = np.array([owner for owner, _ in pairs], np.int32)
    has = np.zeros((len(examples), len(words)), bool)
    np.logical_or.at(has, owners, uses)
    weights, biases = _fit_probes(embeddings, torch.tensor(has).float(), background)
    tensors = {"weights": weights.numpy(), "biases": biases.numpy(), "uses": uses, "owners": owners}
    notes = {
        "words": words,
        "phrases": _noun_phrases(
            [sentence for _, sentence in pairs], set(words) - set(names), telling
        ),
        "sentences": [as_sentence(sentence) for _, sentence in pairs],
    }
    return Part(tensors | {"examples": F.normalize(embeddings.mean(1)).half().numpy()}, {}, notes)


def _claims(words: Words, names: Collection[str], telling: Collection[str]) -> set[str]:
    """What must hold for a sentence to be true: its tags, and its other telling words."""
    known = [m for m in named_tags(words) if len(m.readings) == 1 and m.tag in names]
    covered = {position for mention in known for position in range(mention.start, mention.end)}
    others = (word for position, word in enumerate(words) if position not in covered)
    return {m.tag for m in known} | {word for word in others if word in telling or word.isdigit()}


def _noun_phrases(
    sentences: Sequence[Words], new: Collection[str], telling: Collection[str]
) -> dict[str, str]:
    """How to add a new noun to another sentence, where the user wrote "a vineyard" or "hedges"."""
    uses, standing = Counter[str](), Counter[tuple[str, str]]()
    for words in sentences:
        for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
            uses[word] += 1 + len(sentences) * (after == "of")
            # "Campus" in "campus building" is no thing, and "piece" in "a piece of" never is.
            if word in new and is_noun(word) and after not in telling:
                if before in ("a", "an"):
                    standing[word, with_article(word)] += 1
                elif word.endswith("s") and before not in ("the", "in", "of", *NUMBERS):
                    standing[word, word] += 1
    return {word: phrase for (word, phrase), count in standing.items() if 2 * count >= uses[word]}


def _fit_probes(embeddings: Tensor, has: Tensor, background: Tensor) -> tuple[Tensor, Tensor]:
    """Each word against the user's other images and against imagery at large."""
    views, centre = embeddings.shape[1], background.mean(0)
    inputs = torch.cat([embeddings.flatten(0, 1), background]) - centre
    targets = F.pad(has.repeat_interleave(views, 0), (0, 0, 0, len(background)))
    each = (WEIGHT_OF_EXAMPLES / has.sum(0)).clamp(1, 8)
    shares = torch.ones_like(targets)
    shares[: -len(background)] = each / views
    weights = torch.zeros(has.shape[1], inputs.shape[1], requires_grad=True)
    biases = torch.zeros(has.shape[1], requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [weights, biases], max_iter=300, history_size=10, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        optimiser.zero_grad()
        logits = F.linear(inputs, weights, biases)
        total = F.binary_cross_entropy_with_logits(logits, targets, shares, reduction="sum")
        total = total + PENALTY * weights.square().sum() / 2
        total.backward()
        return total

    optimiser.step(loss)
    return weights.detach(), (biases - weights @ centre).detach()


def _joined(old: Part, new: Part) -> Part:
    """What an earlier adaptation taught stays. A word that both have keeps both of its probes."""
    first, second = old.tensors, new.tensors
    tensors = {n: np.concatenate([first[n], second[n]]) for n in ("weights", "biases", "examples")}
    tensors["owners"] = np.r_[first["owners"], second["owners"] + len(first["examples"])]
    tensors["uses"] = block_diag(first["uses"], second["uses"])
    notes: dict[str, Any] = {n: old.notes[n] + new.notes[n] for n in ("words", "sentences")}
    return Part(tensors, {}, notes | {"phrases": old.notes["phrases"] | new.notes["phrases"]})
