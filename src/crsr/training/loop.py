"""The training loop of both stages: seeded by epoch, so that a resumed run ends the same."""

import json
import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from crsr.errors import CrsrError, InputError
from crsr.files import atomic_path

log = logging.getLogger(__name__)

Batch = TypeVar("Batch")
Scores = dict[str, float]


@dataclass
class Progress:
    epoch: int = 0
    step: int = 0
    history: list[dict[str, Any]] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)
    best_score: float = -math.inf


@dataclass(frozen=True)
class Loop(Generic[Batch]):
    name: str
    module: nn.Module
    """Holds exactly what trains."""
    optimiser: torch.optim.Optimizer
    batches: Callable[[int, np.random.Generator], Sequence[Batch]]
    """An epoch's batches, given its number."""
    losses: Callable[[Batch, np.random.Generator], dict[str, Tensor]]
    """The weighted parts of a batch's loss."""
    validate: Callable[[], Scores]
    epochs: int
    warmup_steps: int
    cosine_decay: bool
    select_by: str | None = None
    """The validation score whose best epoch is kept; without one, the last is."""
    validate_every: int = 1

    def run(self, checkpoint: Path | None, seed: int) -> list[dict[str, Any]]:
        """Train, from `checkpoint` if it exists, and return one log record for each epoch."""
        progress, peaks = Progress(), [group["lr"] for group in self.optimiser.param_groups]
        if checkpoint and checkpoint.exists():
            try:
                saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
            except (RuntimeError, EOFError, UnpicklingError) as error:
                raise InputError(checkpoint, "damaged; delete it and run again") from error
            self.module.load_state_dict(saved["module"])
            self.optimiser.load_state_dict(saved["optimiser"])
            progress = Progress(**saved["progress"])
            log.info("%s: resuming after epoch %d", self.name, progress.epoch)
        while progress.epoch < self.epochs:
            started = time.perf_counter()
            scores = self._epoch(progress, peaks, seed)
            scores["seconds"] = time.perf_counter() - started
            progress.epoch += 1
            if (self.epochs - progress.epoch) % self.validate_every == 0:
                scores |= self._validate(progress)
            figures = {name: round(value, 4) for name, value in scores.items()}
            progress.history.append({"stage": self.name, "epoch": progress.epoch, **figures})
            log.info("%s %d/%d: %s", self.name, progress.epoch, self.epochs, json.dumps(figures))
            if checkpoint:
                self._save(progress, checkpoint)
        if progress.best:
            self.module.load_state_dict(progress.best)
        return progress.history

    def _epoch(self, progress: Progress, peaks: Sequence[float], seed: int) -> Scores:
        random = np.random.default_rng([seed, progress.epoch])
        torch.manual_seed(int(random.integers(2**63)))
        batches, totals = self.batches(progress.epoch, random), dict[str, Tensor]()
        parameters = list(self.module.parameters())
        warmup = self.warmup_steps
        if self.cosine_decay:  # Or a short run would be decaying before it had warmed up.
            warmup = min(warmup, self.epochs * len(batches) // 5)
        self.module.train()
        title = f"{self.name} {progress.epoch + 1}/{self.epochs}"
        for index, batch in enumerate(tqdm(batches, desc=title, leave=False, disable=None)):
            progress.step += 1
            rate = min(1, progress.step / max(1, warmup))
            if self.cosine_decay:
                done = (progress.epoch + index / len(batches)) / self.epochs
                rate *= (1 + math.cos(math.pi * done)) / 2
            for group, peak in zip(self.optimiser.param_groups, peaks, strict=True):
                group["lr"] = peak * rate
            losses = self.losses(batch, random)
            self.optimiser.zero_grad()
            torch.stack(list(losses.values())).sum().backward()
            nn.utils.clip_grad_norm_(parameters, 1.0)
            self.optimiser.step()
            totals = {name: totals.get(name, 0) + loss.detach() for name, loss in losses.items()}
        means = {f"{name}_loss": total.item() / len(batches) for name, total in totals.items()}
        if not all(map(math.isfinite, means.values())):
            raise CrsrError(f"the {self.name}'s loss diverged; lower its learning_rate")
        return means

    def _validate(self, progress: Progress) -> Scores:
        self.module.eval()
        with torch.no_grad():
            scores = self.validate()
        if self.select_by and scores[self.select_by] >= progress.best_score:
            progress.best_score = scores[self.select_by]
            progress.best = {name: t.clone() for name, t in self.module.state_dict().items()}
        return scores

    def _save(self, progress: Progress, checkpoint: Path) -> None:
        state = {"module": self.module.state_dict(), "optimiser": self.optimiser.state_dict()}
        with atomic_path(checkpoint) as partial:
            torch.save(state | {"progress": vars(progress)}, partial)


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 on a processor that has it: its range needs no loss scaling."""
    if device.type == "cuda":
        enabled = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        enabled = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled, cache_enabled=False)


def chunks(items: Sequence[Batch], size: int) -> Iterator[Sequence[Batch]]:
    return (items[start : start + size] for start in range(0, len(items), size))
