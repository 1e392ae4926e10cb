"""Every stage from captioned images to a model that writes as they do, in order."""

import logging
from dataclasses import replace
from pathlib import Path

from crsr.files import digest_of
from crsr.inference.folder import ModelFolder
from crsr.inference.manifest import ENCODER, Manifest
from crsr.training.caption.feature_file import FeatureFile
from crsr.training.caption.features import feature_file
from crsr.training.caption.part import calibrated, caption_part
from crsr.training.domain import domain_part, widened
from crsr.training.encoder.retriever import tune_encoder
from crsr.training.handoff import FEATURES, WEIGHTS, train_captioner
from crsr.training.job import Job
from crsr.training.stages import History, Result, read_result, stage

log = logging.getLogger(__name__)


def model_from_captions(job: Job, handoff: Path | None) -> tuple[ModelFolder, History] | None:
    """The model and its log; None while its caption network waits on another machine."""
    clip, encoder_log = tune_encoder(job)
    data, retrieval = feature_file(job, clip)
    trained = _handed_off(data, handoff) if handoff else _network(job, data)
    if trained is None:
        return None
    network, network_log = trained
    caption, settings = caption_part(job, clip, data, retrieval, network)

    views, parent = clip.encode(job.corpus.training_views()), job.parent
    domain = widened(parent.part("domain"), views) if parent else domain_part(clip, views)
    # An encoder that did not change keeps its identity, and so can still search earlier layers.
    encoder = parent.part(ENCODER) if parent and not encoder_log else clip.part()

    config = replace(job.config, network=settings)
    model = ModelFolder(Manifest(config, job.backbone, clip.cache.tower.image_size, {}, {}))
    model = model.with_parts({ENCODER: encoder, "domain": domain, "caption": caption})
    caption, datasets = calibrated(job, model)
    model = model.with_parts({"caption": caption}, training={"datasets": datasets})
    return model, encoder_log + network_log


def _network(job: Job, data: FeatureFile) -> Result:
    weights = job.parent.tensors("caption") if job.parent else None
    key = digest_of(job.key, data.key)
    return stage("captioner", key, lambda saved: train_captioner(data, job.device, saved, weights))


def _handed_off(data: FeatureFile, folder: Path) -> Result | None:
    if (folder / WEIGHTS).exists():
        return read_result(folder / WEIGHTS, data.key)
    data.save(folder / FEATURES)
    log.info("Run `python -m crsr.training.handoff %s`, then this command again.", folder)
    return None
