"""Every setting of a model and of its training, and the two presets.

docs/training.md says what each one does.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any, Literal, TypeVar, get_args, get_origin

from crsr.errors import UsageError

Section = TypeVar("Section")


def _number(default: float, low: float, high: float = math.inf) -> Any:
    return field(default=default, metadata={"range": (low, high)})


@dataclass(frozen=True)
class TowerConfig:
    """CLIP, and how much of it is fine-tuned."""

    backbone: str = "ViT-B/32"
    tuning: Literal["frozen", "low-rank", "whole"] = "low-rank"
    top_blocks: int = 4
    rank: int = 16
    merge_patches: bool = True


@dataclass(frozen=True)
class RetrieverConfig:
    """The contrastive fine-tuning of section 3.1."""

    views: int = 8
    epochs: int = 6
    batch_size: int = 32
    learning_rate: float = 1.4e-3
    semantic_mask: bool = True
    phrase_loss: float = _number(4.0, 0)
    anchor_loss: float = _number(8.0, 0)


@dataclass(frozen=True)
class FeatureConfig:
    """What the captioner is given for each image."""

    source: Literal["embedding", "summary"] = "summary"
    size: int = 256
    sentences: int = 7
    words: int = 12
    min_word_count: int = 4


@dataclass(frozen=True)
class NetworkConfig:
    variant: Literal["bs", "bs+m", "bs+mq", "bs+sr", "bs+m+sr", "bs+mq+sr"] = "bs+mq+sr"
    width: int = 128
    heads: int = 4
    feed_forward: int = 384
    mapper_layers: int = 1
    refiner_layers: int = 1
    decoder_layers: int = 2
    projection_length: int = 6
    queries: int = _number(0, 0)  # 0: the mean number of words that retrieval omits.
    refiner_attends_to: Literal["vector", "tokens"] = "tokens"
    dropout: float = _number(0.1, 0, 0.9)
    feature_dropout: float = _number(0.2, 0, 0.9)


@dataclass(frozen=True)
class ScheduleConfig:
    """How the captioner trains."""

    epochs: int = 12
    batch_size: int = 128
    learning_rate: float = 2e-3
    warmup_steps: int = _number(150, 0)
    decay: Literal["none", "cosine"] = "cosine"
    weight_decay: float = _number(0.1, 0)
    refinement_loss: float = _number(0.1, 0)
    query_loss: float = _number(1.0, 0)
    swap_words: float = _number(0.2, 0, 1)
    hide_words: float = _number(0.1, 0, 1)


@dataclass(frozen=True)
class DecodingConfig:
    beams: int = _number(8, 1, 256)
    rerank: bool = True


@dataclass(frozen=True)
class Config:
    tower: TowerConfig = TowerConfig()
    retriever: RetrieverConfig = RetrieverConfig()
    features: FeatureConfig = FeatureConfig()
    network: NetworkConfig = NetworkConfig()
    schedule: ScheduleConfig = ScheduleConfig()
    decoding: DecodingConfig = DecodingConfig()


PRESETS = {
    "default": Config(),
    "paper": Config(
        TowerConfig(merge_patches=False),
        RetrieverConfig(views=1, epochs=2, learning_rate=7e-4, phrase_loss=0.0, anchor_loss=0.0),
        FeatureConfig(source="embedding", size=1024, words=20),
        NetworkConfig(
            width=512,
            heads=8,
            feed_forward=2048,
            mapper_layers=6,
            refiner_layers=3,
            decoder_layers=6,
            projection_length=10,
            refiner_attends_to="vector",
            feature_dropout=0.0,
        ),
        ScheduleConfig(
            epochs=20,
            batch_size=16,
            learning_rate=4e-5,
            warmup_steps=20_000,
            decay="none",
            weight_decay=0.0,
        ),
        DecodingConfig(beams=3, rerank=False),
    ),
}


def with_settings(base: Section, settings: Mapping[str, Any], prefix: str = "") -> Section:
    """`base` with nested `settings`, as TOML or JSON gives them, checked and applied."""
    assert is_dataclass(base) and not isinstance(base, type)
    known, changes = {entry.name: entry for entry in fields(base)}, {}
    for name, value in settings.items():
        if name not in known:
            raise UsageError(f"there is no setting {prefix}{name}; choose from {', '.join(known)}")
        kind = known[name].type
        if is_dataclass(kind) and isinstance(value, Mapping):
            value = with_settings(getattr(base, name), value, f"{prefix}{name}.")
        elif expected := _unmet(value, kind, known[name].metadata.get("range")):
            raise UsageError(f"{prefix}{name} must be {expected}, not {value!r}")
        changes[name] = float(value) if kind is float else value
    return replace(base, **changes)


def _unmet(value: Any, kind: Any, limits: tuple[float, float] | None) -> str | None:
    """What was expected, if `value` is not that."""
    if get_origin(kind) is Literal:
        return None if value in get_args(kind) else f"one of {', '.join(get_args(kind))}"
    if kind not in (int, float):
        names = {bool: "true or false", str: "text"}
        return None if type(value) is kind else names.get(kind, "a table of settings")
    noun, is_number = "a whole number" if kind is int else "a number", type(value) in (int, kind)
    if limits is None:
        return None if is_number and 0 < value < math.inf else f"{noun} above 0"
    low, high = limits
    span = f"from {low} to {high}" if high < math.inf else f"of {low} or more"
    return None if is_number and low <= value <= high else f"{noun} {span}"
