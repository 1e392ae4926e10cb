"""From the tuned CLIP to the captioner's feature file."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from crsr.inference.folder import Tensors
from crsr.inference.retrieval import retrieve_words
from crsr.networks.retriever import STYLE_JUDGE, judge_style, pool_similarities, with_style
from crsr.training.caption.feature_file import FeatureFile, Image
from crsr.training.caption.pool import pool_in_int8
from crsr.training.caption.style import style_tensors, with_compressed_views
from crsr.training.corpus import Example
from crsr.training.encoder.tuned import TunedClip
from crsr.training.job import Job


def feature_file(
    job: Job, clip: TunedClip, unlabelled: Mapping[str, Sequence[Example]] | None = None
) -> tuple[FeatureFile, Tensors]:
    """The file, and the tensors that give a new image its features and retrieved words.

    `unlabelled` images, by split, are added without their captions, so that they can be predicted.
    """
    corpus, settings, unlabelled = job.corpus, job.config.features, unlabelled or {}
    held_out = {"validation": corpus.validation, **unlabelled}
    images = [
        Image(
            example.entry.filename,
            example.dataset,
            split,
            example.views if split == "train" else 1,
            [] if split in unlabelled else list(map(" ".join, example.captions)),
        )
        for split, examples in {"train": corpus.train, **held_out}.items()
        for example in examples
    ]
    encoded = [clip.encode(corpus.training_views())]
    encoded += [clip.encode([example.view() for example in part]) for part in held_out.values()]
    embeddings, summaries = (torch.cat(parts) for parts in zip(*encoded, strict=True))
    source = summaries if settings.source == "summary" else embeddings
    owners = torch.arange(len(images)).repeat_interleave(torch.tensor([i.views for i in images]))
    trained = slice(len(encoded[0][0]))
    validated = slice(trained.stop, trained.stop + len(corpus.validation))
    datasets = torch.tensor([image.dataset for image in images])[owners]

    tensors = steady_axes(source[trained], owners[trained], settings.size)
    labelled = [(summaries[rows], datasets[rows]) for rows in (trained, validated)]
    tensors |= style_tensors(with_compressed_views(job, clip, labelled[0]), labelled[1], job.seed)
    tensors |= pool_tensors(job, clip)
    maps = {name: torch.tensor(value).float() for name, value in tensors.items()}
    judge = [maps[name] for name in STYLE_JUDGE]
    judged = judge_style(summaries[trained.stop :].float(), *judge)
    styles = torch.cat([datasets[trained], judged])

    reduced = torch.cat([(x.float() - maps["centre"]) @ maps["basis"] for x in source.split(4096)])
    features = with_style(reduced, styles, len(maps["pool_styles"])).numpy()
    scales = np.maximum(np.abs(features[trained]).max(0), 1e-6) / 127
    codes = np.rint(features / scales).clip(-127, 127).astype(np.int8)

    pool = [maps[name] for name in ("pool", "pool_scales", "pool_styles")]
    private, retrieved = job.pool.private(corpus.train), []
    for rows in torch.arange(len(owners)).split(1024):
        similarities = pool_similarities(embeddings[rows], styles[rows], *pool).numpy()
        # A training image must not find its own captions, as no user's image will.
        for row, owner in enumerate(owners[rows].tolist()):
            if owner < len(private):
                similarities[row, private[owner]] = -np.inf
        retrieved.append(retrieve_words(similarities, tensors["pool_concepts"], settings))
    words = np.concatenate(retrieved).astype(np.int16)
    return FeatureFile(job.config, job.seed, job.vocabulary, images, codes, scales, words), tensors


def steady_axes(rows: Tensor, owners: Tensor, size: int) -> Tensors:
    """The map from CLIP's output to at most `size` features, whose mean square is 1.

    It keeps the directions in which images differ most, measured against how much the views of
    one image differ. With one view of each image, those are the principal components.
    """
    parts = list(zip(rows.split(4096), owners.split(4096), strict=True))
    means = torch.zeros(int(owners.max()) + 1, rows.shape[1])
    for part, images in parts:
        means.index_add_(0, images, part.float())
    means /= owners.bincount()[:, None]
    within = torch.zeros(rows.shape[1], rows.shape[1])
    for part, images in parts:
        changes = part.float() - means[images]
        within += changes.T @ changes / len(rows)
    centre = means.mean(0)
    between = (means - centre).T @ (means - centre) / len(means)

    variances, axes = torch.linalg.eigh(within)
    # The floor stops directions that no view happens to change from being blown up.
    steadied = axes * (variances.clamp(min=0) + 2 * variances.mean() + 1e-8).rsqrt()
    basis = steadied @ torch.linalg.eigh(steadied.T @ between @ steadied)[1].flip(1)[:, :size]
    basis /= (basis * ((between + within) @ basis)).sum(0).mean().clamp(min=1e-3).sqrt()
    return {"centre": centre.numpy(), "basis": basis.half().numpy()}


def pool_tensors(job: Job, clip: TunedClip) -> Tensors:
    """The pool, and which datasets have each of its sentences."""
    concepts = job.pool.concepts
    styles = np.zeros((len(job.datasets), len(concepts)), np.uint8)
    for example, sentences in zip(job.corpus.train, job.pool.owned, strict=True):
        styles[example.dataset, sentences] = 1
    return pool_in_int8(clip.embed(job.pool.sentences), concepts) | {"pool_styles": styles}
