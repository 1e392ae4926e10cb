"""Describe aerial and satellite images in words."""

import os
from contextlib import nullcontext
from importlib import import_module
from typing import TYPE_CHECKING, Any

from crsr import notebook
from crsr.errors import CrsrError, InputError, UsageError, needs_extra
from crsr.version import __version__

# Both libraries read their switch once, as they load, so it is set before any module imports them.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
notebook.renderers.append(
    lambda record: import_module("crsr.reports.explanation").caption_card(record)
)

if TYPE_CHECKING:
    from crsr.change.compare import map_change as map_change
    from crsr.datasets.auditing import audit as audit
    from crsr.datasets.reading import read_dataset as read_dataset
    from crsr.evaluation.evaluate import evaluate as evaluate
    from crsr.finding.find import find as find
    from crsr.finding.lesson import Lesson as Lesson
    from crsr.finding.query import UnknownThing as UnknownThing
    from crsr.finding.summary import summarise as summarise
    from crsr.imagery.finding import find_images as find_images
    from crsr.inference.captioner import Captioner as Captioner
    from crsr.maps.layer import Layer as Layer
    from crsr.maps.mapping import map_scenes as map_scenes
    from crsr.maps.search import search as search
    from crsr.maps.search import write_hits as write_hits
    from crsr.networks.backbones import add_backbone as add_backbone
    from crsr.records import Caption as Caption
    from crsr.records import Explanation as Explanation
    from crsr.reports.explanation import write_explanations as write_explanations
    from crsr.training.train import train as train
    from crsr.web.app import create_app as create_app
    from crsr.web.report import write_report as write_report
    from crsr.web.server import serve as serve

# Imported on first use, so that `crsr --help` waits for neither NumPy nor PyTorch.
_HOMES = {
    "Caption": "records",
    "Captioner": "inference.captioner",
    "Explanation": "records",
    "Layer": "maps.layer",
    "Lesson": "finding.lesson",
    "UnknownThing": "finding.query",
    "add_backbone": "networks.backbones",
    "audit": "datasets.auditing",
    "create_app": "web.app",
    "evaluate": "evaluation.evaluate",
    "find": "finding.find",
    "find_images": "imagery.finding",
    "map_change": "change.compare",
    "map_scenes": "maps.mapping",
    "read_dataset": "datasets.reading",
    "search": "maps.search",
    "serve": "web.server",
    "summarise": "finding.summary",
    "train": "training.train",
    "write_explanations": "reports.explanation",
    "write_hits": "maps.search",
    "write_report": "web.report",
}
_EXTRAS = {"add_backbone": "train", "create_app": "serve", "serve": "serve", "train": "train"}

__all__ = ["CrsrError", "InputError", "UsageError", "__version__"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'crsr' has no attribute {name!r}")
    with needs_extra(_EXTRAS[name], f"crsr.{name}") if name in _EXTRAS else nullcontext():
        return getattr(import_module(f"crsr.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    # Without those of the extras, since `help` looks up every name.
    return sorted({*__all__, *_HOMES} - {*_EXTRAS})
