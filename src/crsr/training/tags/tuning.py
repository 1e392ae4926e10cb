"""Tuning the encoder's top blocks and a tagger together, on labelled tiles."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crsr.files import digest_of
from crsr.metrics.average_precision import average_precision
from crsr.networks.image_tower import VisionTransformerTower
from crsr.networks.tagger import Tagger, WideTagger
from crsr.text.naming import TAGS
from crsr.training.encoder.retriever import contrastive_loss
from crsr.training.encoder.trunk_cache import TrunkCache, View
from crsr.training.encoder.tuned import TunedClip, stacked
from crsr.training.grounded.sentences import as_words, named_things
from crsr.training.loop import Loop, Scores, chunks, mixed_precision
from crsr.training.stages import History, Result, stage
from crsr.training.tags.fitting import start_at_priors
from crsr.training.tags.targets import PRESENT, tag_loss
from crsr.training.tags.tiles import Tile

Batch = Sequence[tuple[int, int]]  # Tiles and their view numbers.


@dataclass(frozen=True)
class Recipe:
    views: int = 4
    """Of each labelled tile. One with only a public class is seen as it is."""
    epochs: int = 8
    partial_share: float = 0.25
    """How many tiles with only a public class an epoch draws, for each labelled one."""
    rare_share: float = 0.025
    """Tiles with a tag that is rarer than this are drawn more often."""
    batch_size: int = 64
    rank: int = 32
    learning_rate: float = 1.5e-3
    contrastive_loss: float = 0.5
    anchor_loss: float = 12.0
    """Holds the embedding near the starting encoder's, so that search keeps what it knew."""


def tune_on_tiles(
    start: TunedClip,
    tiles: Sequence[Tile],
    targets: Tensor,
    validation: Sequence[Tile],
    recipe: Recipe,
    seed: int,
) -> tuple[TunedClip, Tagger, History]:
    """The tuned encoder, its tagger (not yet calibrated), and the log."""
    seen = [(tile.view().digest, named_things(tile)) for tile in tiles]
    key = digest_of(start.key, seen, targets.nan_to_num(-1).sum(0).tolist(), recipe, seed)
    tensors, history = stage(
        "tuning",
        key,
        lambda saved: _Tuning(start, tiles, targets, validation, recipe).run(saved, seed),
    )
    delta = {name: tensors.pop(name) for name in [*tensors] if name.startswith("visual.")}
    clip = replace(start, delta=stacked(start.delta, delta), key=key)
    tagger = _tagger_for(clip.cache, tiles[0].view())
    tagger.load_state_dict({name: torch.tensor(value) for name, value in tensors.items()})
    return clip, tagger.eval().requires_grad_(False), history


def tower_outputs(cache: TrunkCache, views: Sequence[View]) -> tuple[Tensor, Tensor, Tensor]:
    """Embeddings, and then what the tagger reads."""
    hidden = cache.read(views).float()
    return *cache.tower.top(hidden), hidden[:, 1:]


@torch.no_grad()
def tag_logits(cache: TrunkCache, tagger: Tagger, tiles: Sequence[Tile]) -> Tensor:
    views = [tile.view() for tile in tiles]
    cache.add(views)
    with mixed_precision(cache.device):
        return torch.cat(
            [tagger(*tower_outputs(cache, part)[1:]).cpu() for part in chunks(views, 64)]
        )


def _tagger_for(cache: TrunkCache, view: View) -> Tagger:
    _, summary, patch = (x.shape[-1] for x in tower_outputs(cache, [view]))
    return WideTagger(summary, patch, len(TAGS)).to(cache.device)


class _Tuning:
    def __init__(
        self,
        start: TunedClip,
        tiles: Sequence[Tile],
        targets: Tensor,
        validation: Sequence[Tile],
        recipe: Recipe,
    ) -> None:
        self.validation, self.recipe, self.targets = validation, recipe, targets.to(start.device)
        self.views = [
            [tile.view(n) for n in range(recipe.views if tile.labels.known else 1)]
            for tile in tiles
        ]
        self.is_labelled = np.array([bool(tile.labels.known) for tile in tiles])
        present = (targets[:, PRESENT] == 1).numpy()
        counts = present[self.is_labelled].sum(0).clip(1)
        self.rarity = (
            (present * np.sqrt(recipe.rare_share * self.is_labelled.sum() / counts))
            .max(1)
            .clip(1, 2.5)
        )
        self.origins = start.encode([views[0] for views in self.views])[0].to(start.device)
        masked = [named_things(tile) if tile.labels.known else () for tile in tiles]
        pool = [things for things, count in Counter(masked).items() if things and count > 1]
        self.sentences = start.embed([*map(as_words, pool)]).to(start.device)
        index = {things: number for number, things in enumerate(pool)}
        self.owned = torch.tensor([index.get(things, -1) for things in masked], device=start.device)
        self.cache, _ = replace(start, config=replace(start.config, rank=recipe.rank)).load()
        self.cache.add([view for views in self.views for view in views])

    def run(self, checkpoint: Path, seed: int) -> Result:
        tower = self.cache.tower
        assert isinstance(tower, VisionTransformerTower)
        torch.manual_seed(seed)
        self.tagger = start_at_priors(_tagger_for(self.cache, self.views[0][0]), self.targets)
        updates = tower.add_low_rank_updates()
        module = nn.ModuleList([*updates.values(), self.tagger]).to(self.cache.device)
        history = Loop(
            "tuning",
            module,
            torch.optim.AdamW(
                module.parameters(), self.recipe.learning_rate, weight_decay=0.05, fused=True
            ),
            self._batches,
            self._losses,
            self._validate,
            self.recipe.epochs,
            warmup_steps=60,
            cosine_decay=True,
        ).run(checkpoint, seed)
        state = self.tagger.state_dict()
        for name, update in updates.items():
            state |= update.state_dict(prefix=f"{name}.")
        return {name: value.half().cpu().numpy() for name, value in state.items()}, history

    def _batches(self, epoch: int, random: np.random.Generator) -> list[Batch]:
        labelled, others = np.flatnonzero(self.is_labelled), np.flatnonzero(~self.is_labelled)
        repeats = (self.rarity[labelled] + random.random(len(labelled))).astype(int)
        count = min(len(others), round(self.recipe.partial_share * len(labelled)))
        drawn = others[np.argsort(random.random(len(others)) / self.rarity[others] ** 2)[:count]]
        tiles = np.r_[labelled.repeat(repeats), drawn]
        # A tile that is drawn twice gives two of its views.
        turns = np.arange(len(tiles)) + epoch
        pairs = [
            (int(tiles[i]), int(turns[i] % len(self.views[tiles[i]])))
            for i in random.permutation(len(tiles))
        ]
        return list(chunks(pairs, self.recipe.batch_size))

    def _losses(self, batch: Batch, _: np.random.Generator) -> dict[str, Tensor]:
        tiles = [tile for tile, _ in batch]
        self.cache.tower.train()
        with mixed_precision(self.cache.device):
            embeddings, *inputs = tower_outputs(
                self.cache, [self.views[tile][view] for tile, view in batch]
            )
            logits = self.tagger(*inputs)
        embeddings, owned = embeddings.float(), self.owned[tiles]
        drift = 1 - (embeddings * self.origins[tiles]).sum(-1).mean()
        losses = {
            "tags": tag_loss(logits, self.targets[tiles]),
            "anchor": self.recipe.anchor_loss * drift,
        }
        if (pooled := owned >= 0).any():
            shares = F.one_hot(owned[pooled], len(self.sentences)).float()
            contrast = contrastive_loss(embeddings[pooled], self.sentences, shares)
            losses["contrastive"] = self.recipe.contrastive_loss * contrast
        return losses

    def _validate(self) -> Scores:
        self.cache.tower.eval()
        logits = tag_logits(self.cache, self.tagger, self.validation)[:, PRESENT].numpy()
        labels = [tile.labels for tile in self.validation]
        found = average_precision(dict(zip(TAGS, logits.T, strict=True)), labels)
        return {"mean_average_precision": found.mean if found else 0.0}
