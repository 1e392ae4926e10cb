"""From a run's results to a model folder, calibrated as its users will run it."""

import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from crsr.imagery.picture import fit_square
from crsr.imagery.reading import read_image
from crsr.inference.confidence import is_right
from crsr.inference.describer import Describer, Description
from crsr.inference.folder import Manifest, ModelFolder, Tensors, write_folder
from crsr.inference.onnx_engine import OnnxEngine
from crsr.metrics.cider import cider_scores
from crsr.networks.heads import Heads
from crsr.parallel import allowed_cores, ordered_map
from crsr.training.caption.feature_file import FeatureFile
from crsr.training.caption.neighbours import without_borrowed
from crsr.training.caption.network import CaptionerStage
from crsr.training.corpus import Example
from crsr.training.export import export_graphs
from crsr.training.logistic import fit_logistic
from crsr.training.loop import chunks
from crsr.training.run import Run
from crsr.training.stages import History
from crsr.version import __version__

log = logging.getLogger(__name__)

LOG = "training_log.jsonl"
ENOUGH_TO_CALIBRATE = 100


def write_model(
    path: Path,
    run: Run,
    data: FeatureFile,
    tensors: dict[str, Tensors],
    history: History,
    command: str | None,
) -> None:
    shell = CaptionerStage(data, torch.device("cpu"))
    cache, text = run.tuned
    heads = Heads(tensors["heads"], run.config.features)
    graphs = export_graphs(cache.tower, text, heads, shell.network, run.config.features.words)
    manifest = Manifest(
        replace(run.config, network=shell.network.config),
        run.backbone,
        run.vocabulary,
        cache.tower.image_size,
        max(shell.max_words, run.init.manifest.max_words if run.init else 0),
        confidence=(),
        training={},
    )
    write_folder(path, manifest, tensors | {"heads": without_borrowed(tensors["heads"])}, graphs)

    examples = run.corpus.validation
    descriptions = _describe(ModelFolder.open(path), examples)
    written = [description.explanation.words for description in descriptions]
    training = {
        "crsr": __version__,
        "command": command,
        "seed": run.seed,
        "started_from": run.init and run.init.manifest.training,
        "datasets": [_dataset_record(run, index, written) for index in range(len(run.datasets))],
    }
    manifest = replace(manifest, confidence=_calibrated(run, descriptions), training=training)
    write_folder(path, manifest, tensors, graphs)
    (path / LOG).write_text("".join(json.dumps(record) + "\n" for record in history))


def _calibrated(run: Run, descriptions: list[Description]) -> tuple[float, ...]:
    if len(descriptions) < ENOUGH_TO_CALIBRATE:
        log.warning("confidence is rough: it rests on %d validation images", len(descriptions))
    right = [
        is_right(description.explanation.words, example.captions, run.vocabulary)
        for description, example in zip(descriptions, run.corpus.validation, strict=True)
    ]
    inputs = np.array([description.evidence for description in descriptions])
    weights, intercept = fit_logistic(inputs, np.array(right), penalty=3)
    return (*weights.tolist(), intercept)


def _describe(folder: ModelFolder, examples: list[Example]) -> list[Description]:
    decoding, size = folder.manifest.config.decoding, folder.manifest.image_size
    describer = Describer(folder, OnnxEngine(folder), decoding.beams, decoding.rerank)
    describer.engine.load()
    batches = list(chunks([example.entry.path for example in examples], 8))
    results = ordered_map(
        lambda paths: describer(np.stack([fit_square(read_image(p).pixels, size) for p in paths])),
        batches,
        allowed_cores(),
    )
    return [d for batch in tqdm(results, "Calibrating", len(batches), disable=None) for d in batch]


def _dataset_record(run: Run, index: int, written: list[tuple[str, ...]]) -> dict[str, Any]:
    dataset, validation = run.datasets[index], run.corpus.validation
    own = [i for i, example in enumerate(validation) if example.dataset == index]
    cider = cider_scores([written[i] for i in own], [validation[i].captions for i in own]).mean()
    log.info("%s: CIDEr %.3f on %d validation images", dataset.name, cider, len(own))
    return {
        "file": dataset.path.name,
        "sha256": dataset.checksum,
        "training_images": sum(example.dataset == index for example in run.corpus.train),
        "validation_images": len(own),
        "validation_images_added_as_neighbours": len({*own} & {*run.corpus.borrowed}),
        "validation_cider": round(float(cider), 4),
    }
