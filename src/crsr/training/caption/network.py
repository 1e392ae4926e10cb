"""Training the captioner from a feature file. It needs only PyTorch, NumPy and SciPy."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from crsr.inference.beam_search import Beam, beam_search
from crsr.inference.engine import Ids
from crsr.metrics.cider import cider_scores
from crsr.networks.captioner import CaptionNetwork
from crsr.networks.decoding_engine import TorchDecodingEngine
from crsr.text.vocabulary import NO_CONCEPT
from crsr.training.caption.batches import Batches, Plan
from crsr.training.caption.cuda_graph import Forward, graphed
from crsr.training.caption.feature_file import FeatureFile
from crsr.training.caption.losses import caption_loss, query_loss, weighted_cross_entropy
from crsr.training.loop import Loop, Scores, mixed_precision

VALIDATION_BEAMS = 3
VALIDATIONS = 5
# On fewer validation images, chance makes some half-trained epoch look the best.
ENOUGH_TO_CHOOSE = 100


class CaptionerStage:
    def __init__(self, data: FeatureFile, device: torch.device) -> None:
        self.data, self.device, self.schedule = data, device, data.config.schedule
        self.batches = Batches(data, self.schedule)
        self.max_words = self.batches.longest_caption + 5
        settings = data.config.network
        settings = replace(settings, queries=settings.queries or self.batches.mean_omitted())
        torch.manual_seed(data.seed)
        self.network = CaptionNetwork(settings, data.codes.shape[1], data.vocabulary).to(device)
        self.forward: Forward = self.network

    def start_from(self, weights: Mapping[str, Tensor]) -> None:
        """Copy an earlier model's weights. Those for new words, concepts and styles stay fresh."""
        for name, tensor in self.network.state_dict().items():
            shared = tuple(map(slice, map(min, tensor.shape, weights[name].shape)))
            tensor[shared] = weights[name][shared]

    def run(self, checkpoint: Path | None = None) -> list[dict[str, Any]]:
        """Train, keep the epoch with the best validation CIDEr, and return the log."""
        schedule, parameters = self.schedule, list(self.network.parameters())
        groups: list[dict[str, Any]] = [
            {"params": [p for p in parameters if p.ndim > 1]},
            {"params": [p for p in parameters if p.ndim == 1], "weight_decay": 0},
        ]
        if self.device.type == "cuda":
            torch.cuda.set_device(self.network.decoder.word_bias.device)  # Capture happens there.
            self.forward = graphed(self.network, self.largest_inputs())
        return Loop(
            "captioner",
            self.network,
            torch.optim.AdamW(
                groups, schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
            ),
            self.batches.plan,
            self.losses,
            self.validate,
            schedule.epochs,
            schedule.warmup_steps,
            cosine_decay=schedule.decay == "cosine",
            select_by="cider" if len(self.data.split("validation")) >= ENOUGH_TO_CHOOSE else None,
            validate_every=max(1, schedule.epochs // VALIDATIONS),
        ).run(checkpoint, self.data.seed)

    def losses(self, plan: Plan, random: np.random.Generator) -> dict[str, Tensor]:
        batch = self.batches.build(plan, random)
        inputs, (word_targets, *predictions) = (
            [torch.as_tensor(array, device=self.device) for array in arrays]
            for arrays in (batch.inputs, (batch.word_targets, *batch.predictions))
        )
        with mixed_precision(self.device):
            words, queries, logits = self.forward(*inputs)
        losses = {"caption": caption_loss(logits, *predictions)}
        if words.shape[1]:
            refinement = weighted_cross_entropy(words, word_targets, inputs[1] != NO_CONCEPT)
            losses["refinement"] = self.schedule.refinement_loss * refinement  # Eq. 3
        if queries.shape[1]:
            losses["query"] = self.schedule.query_loss * query_loss(queries, batch.omitted)
        return losses

    def validate(self) -> Scores:
        """CIDEr with plain beam search, for each dataset and as their mean."""
        scores, validation = {}, self.data.split("validation")
        datasets = np.array([self.data.images[index].dataset for index in validation])
        for dataset in np.unique(datasets):
            images = validation[datasets == dataset]
            beams = self.predict(images, VALIDATION_BEAMS)
            written = [self.data.vocabulary.decode(found[0].tokens) for found in beams]
            references = [[text.split() for text in self.data.images[i].captions] for i in images]
            scores[f"cider_{dataset + 1}"] = float(cider_scores(written, references).mean())
        return {"cider": float(np.mean([*scores.values()]))} | (scores if len(scores) > 1 else {})

    def predict(self, images: Ids, width: int) -> list[list[Beam]]:
        engine, found = TorchDecodingEngine(self.network), []
        size = 32 if self.device.type == "cpu" else 512
        for start in range(0, len(images), size):
            inputs = self.data.inputs(self.data.first_rows[images[start : start + size]])
            found += beam_search(engine, engine.prepare(*inputs).memory, width, self.max_words)
        return found

    def largest_inputs(self) -> list[Tensor]:
        random = np.random.default_rng(0)
        rows = max(len(trees) for trees, _ in self.batches.plan(0, random))
        nodes, words = int(self.batches.sizes.max()), self.data.retrieved.shape[1]
        shapes = [self.data.codes.shape[1]], [words], [words], [nodes], [nodes], [nodes, words]
        first = np.zeros(1, np.int64)
        inputs: tuple[NDArray[Any], ...] = self.batches.build((first, first), random).inputs
        return [
            torch.as_tensor(np.zeros((rows, *shape), array.dtype), device=self.device)
            for array, shape in zip(inputs, shapes, strict=True)
        ]
