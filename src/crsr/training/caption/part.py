"""Putting the caption head together, and calibrating it as its users will run it."""

import logging
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch

from crsr.config import NetworkConfig
from crsr.inference.folder import ModelFolder, Part, Tensors
from crsr.inference.heads.caption.confidence import is_right
from crsr.metrics.cider import cider_scores
from crsr.networks.retriever import Retriever
from crsr.training.calibration import findings_of, fit_confidence
from crsr.training.caption.export import network_graphs
from crsr.training.caption.feature_file import FeatureFile
from crsr.training.caption.neighbours import neighbour_tensors, without_borrowed
from crsr.training.caption.network import CaptionerStage
from crsr.training.encoder.tuned import TunedClip
from crsr.training.job import Job
from crsr.training.onnx_export import exported

log = logging.getLogger(__name__)

EVIDENCE = 4


def caption_part(
    job: Job, clip: TunedClip, data: FeatureFile, retrieval: Tensors, network: Tensors
) -> tuple[Part, NetworkConfig]:
    """The head, not yet calibrated, and its network's settings with the query count filled in."""
    tensors = retrieval | neighbour_tensors(job, data, retrieval["basis"].shape[1])
    shell = CaptionerStage(data, torch.device("cpu"))
    encoded = [rows.float() for rows in clip.encode([job.corpus.train[0].view()] * 3)]
    retriever = Retriever(tensors, job.config.features)
    graphs = network_graphs(shell.network, data.codes.shape[1], job.config.features.words)
    graphs["retrieve"] = exported(retriever, Retriever.forward, encoded, [[0], [0]])
    inherited = job.parent.manifest.parts["caption"]["max_words"] if job.parent else 0
    notes = {
        "vocabulary": asdict(job.vocabulary),
        "max_words": max(shell.max_words, inherited),
        "confidence": [0.0] * (EVIDENCE + 1),
    }
    return Part(tensors | network, graphs, notes), shell.network.config


def calibrated(job: Job, model: ModelFolder) -> tuple[Part, list[dict[str, Any]]]:
    """The model's caption head with its confidence fitted, and a record of each dataset."""
    part, examples = model.part("caption"), job.corpus.validation
    trial = model.with_parts({"caption": replace(part, tensors=without_borrowed(part.tensors))})
    found = findings_of(trial, [example.pixels for example in examples])
    written = [findings.values["explanation"].words for findings in found]
    right = [
        is_right(words, example.captions, job.vocabulary)
        for words, example in zip(written, examples, strict=True)
    ]
    evidence = np.array([findings.evidence["caption"] for findings in found])
    notes = part.notes | {"confidence": fit_confidence(evidence, right)}
    records = [_dataset_record(job, index, written) for index in range(len(job.datasets))]
    return replace(part, notes=notes), records


def _dataset_record(job: Job, index: int, written: list[tuple[str, ...]]) -> dict[str, Any]:
    dataset, validation = job.datasets[index], job.corpus.validation
    own = [i for i, example in enumerate(validation) if example.dataset == index]
    cider = cider_scores([written[i] for i in own], [validation[i].captions for i in own]).mean()
    log.info("%s: CIDEr %.3f on %d validation images", dataset.name, cider, len(own))
    return {
        "file": dataset.path.name,
        "sha256": dataset.checksum,
        "training_images": sum(example.dataset == index for example in job.corpus.train),
        "validation_images": len(own),
        "validation_images_added_as_neighbours": len({*own} & {*job.corpus.borrowed}),
        "validation_cider": round(float(cider), 4),
    }
