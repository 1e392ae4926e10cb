"""CIDEr-D (Vedantam et al. 2015), which papers report as CIDEr."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from crsr.metrics.metric import Corpus, Measured
from crsr.metrics.ngrams import Counts, Floats, Ngrams, Order, Words, count_ngrams
from crsr.metrics.statistics import mean_of

LENGTH_SIGMA = 6.0
SCALE = 10.0


class Cider:
    titles: ClassVar[Mapping[str, str]] = {"cider": "CIDEr"}

    def measure(self, corpora: Sequence[Corpus]) -> list[Measured]:
        # With one image every n-gram weighs nothing, whatever the caption.
        return [
            {"cider": mean_of(_scores(corpus.ngrams))} if len(corpus.candidates) > 1 else {}
            for corpus in corpora
        ]


def cider_scores(candidates: Sequence[Words], references: Sequence[Sequence[Words]]) -> Floats:
    """Each image's score. N-gram weights come from `references`, so scores depend on the set."""
    return _scores(count_ngrams(candidates, references))


def _scores(ngrams: Ngrams) -> Floats:
    owners = ngrams.reference_images
    if not len(owners):
        return np.zeros(0)
    similarity = np.mean([_similarity(ngrams, order) for order in ngrams.orders], axis=0)
    gap = ngrams.candidate_lengths[owners] - ngrams.reference_lengths
    penalised = similarity * np.exp(-(gap**2) / (2 * LENGTH_SIGMA**2))
    return SCALE * np.bincount(owners, penalised) / np.bincount(owners)


def _similarity(ngrams: Ngrams, order: Order) -> Floats:
    """The clipped TF-IDF cosine between each reference and its image's candidate."""
    owners, images = ngrams.reference_images, len(ngrams.candidate_lengths)
    references = order.references
    uses = np.sort(owners[references.sentence] * order.size + references.gram)
    once_an_image = uses[np.diff(uses, prepend=-1) != 0]
    frequency = np.bincount(once_an_image % order.size, minlength=order.size)
    idf = np.log(images / np.maximum(frequency, 1))

    candidate, candidate_norms = _weigh(order.candidates, idf, images)
    reference, reference_norms = _weigh(references, idf, len(owners))
    candidate, reference = candidate[order.candidate_rows], reference[order.reference_rows]
    overlap = np.bincount(
        references.sentence[order.reference_rows],
        np.minimum(candidate, reference) * reference,
        minlength=len(owners),
    )
    norms = candidate_norms[owners] * reference_norms
    return overlap / np.where(norms > 0, norms, 1.0)


def _weigh(counts: Counts, idf: Floats, sentences: int) -> tuple[Floats, Floats]:
    weights = counts.count * idf[counts.gram]
    return weights, np.sqrt(np.bincount(counts.sentence, weights**2, minlength=sentences))
