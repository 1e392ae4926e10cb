"""The runs behind the paper's tables."""

import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from crsr.config import PRESETS, Config, with_settings
from crsr.files import digest_of

VARIANTS = ("bs", "bs+m", "bs+mq", "bs+sr", "bs+mq+sr")
LENGTHS = (5, 10, 15, 20)
SEEDS = (0, 1, 2)
# With nothing to tune, the cut between trunk and top only decides what runs in int8.
BACKBONES = {"ViT-B/32": 4, "ViT-B/16": 1, "RN50": 1}

PINNED = with_settings(Config(), tomllib.loads(Path(__file__).with_name("pinned.toml").read_text()))
# Merging patches lets it share the pinned runs' retriever, at a third of the cost.
PAPER = replace(PRESETS["paper"], tower=PINNED.tower)


@dataclass(frozen=True)
class GridRun:
    name: str
    dataset: str
    config: Config
    seed: int = 0
    """The captioner's. Runs that share a retriever share its seed, 0."""
    needs_gpu: bool = False

    @property
    def feature_file(self) -> str:
        inputs = self.config.tower, self.config.retriever, self.config.features
        return f"{self.dataset}-{digest_of(inputs)[:8]}.npz"


def pinned(dataset: str, label: str, seed: int, **settings: dict[str, Any]) -> GridRun:
    return GridRun(f"{dataset}-{label}-seed{seed}", dataset, with_settings(PINNED, settings), seed)


def backbone_label(name: str) -> str:
    return name.lower().replace("/", "")


RUNS = [
    GridRun("rsicd-paper", "rsicd", PAPER, needs_gpu=True),
    GridRun("ucm-paper", "ucm", PAPER),
    *(pinned("rsicd", variant, 0, network={"variant": variant}) for variant in VARIANTS),
    *(pinned("ucm", v, seed, network={"variant": v}) for v in VARIANTS for seed in SEEDS),
    *(pinned("ucm", "unmasked", seed, retriever={"semantic_mask": False}) for seed in SEEDS),
    *(
        pinned("ucm", f"length{length}", 0, network={"projection_length": length})
        for length in LENGTHS
        if length != PINNED.network.projection_length
    ),
    *(
        pinned(
            "ucm",
            backbone_label(name),
            0,
            tower={"backbone": name, "tuning": "frozen", "top_blocks": top, "merge_patches": False},
        )
        for name, top in BACKBONES.items()
    ),
]
