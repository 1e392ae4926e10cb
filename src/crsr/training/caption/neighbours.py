"""What re-ranking knows of each training image: where it lies, and its captions' n-gram weights."""

import numpy as np

from crsr.inference.folder import Tensors
from crsr.inference.heads.caption.reranking import WEIGHT_STEPS
from crsr.training.caption.feature_file import FeatureFile
from crsr.training.job import Job

NO_STYLE = -1


def neighbour_tensors(job: Job, data: FeatureFile, size: int) -> Tensors:
    """`size` of the features are the image's own. Any after those flag its style."""
    corpus = job.corpus
    examples = [*corpus.train, *(corpus.validation[index] for index in corpus.borrowed)]
    images = np.r_[data.split("train"), data.split("validation")[corpus.borrowed]]
    features = data.inputs(np.arange(len(data.codes)))[0]
    sums = np.add.reduceat(features[:, :size], data.first_rows)[images]
    captions = [list(map(job.vocabulary.encode, example.captions)) for example in examples]
    styles = np.array([example.dataset for example in examples])
    tables = [job.phrases.within(images) for images in corpus.tokens_by_dataset(job.vocabulary)]

    uses = [tables[style].mean_weights(own) for style, own in zip(styles, captions, strict=True)]
    weights = np.array([weight for use in uses for weight in use.values()])
    index_type = np.min_scalar_type(len(tables[0]))
    return {
        "neighbour_vectors": np.rint(127 * sums / (abs(sums).max(1, keepdims=True) + 1e-9)).astype(
            np.int8
        ),
        "neighbour_styles": styles.astype(np.int16),
        "neighbour_lengths": np.array([np.mean([*map(len, own)]) for own in captions], np.float32),
        "use_counts": np.array([*map(len, uses)], np.int32),
        "use_phrases": np.array([index for use in uses for index in use], index_type),
        "use_weights": np.rint(weights * WEIGHT_STEPS).astype(np.uint8),
        "borrowed": np.arange(len(examples)) >= len(corpus.train),
        "phrase_tokens": job.phrases.tokens,
        "phrase_rarity": np.stack([table.rarity for table in tables]),
    }


def without_borrowed(tensors: Tensors) -> Tensors:
    """The tensors as they must be when validation images are described: none of those is found."""
    styles = np.where(tensors["borrowed"], NO_STYLE, tensors["neighbour_styles"]).astype(np.int16)
    return tensors | {"neighbour_styles": styles}
