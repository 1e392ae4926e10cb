"""A layer made ready for the page."""

import hashlib
from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow.compute as pc

from crsr.change.layers import is_change_layer, style_of
from crsr.errors import UsageError
from crsr.files import digest_of
from crsr.maps.formats.features import json_value
from crsr.maps.formats.writers import FORMATS
from crsr.maps.geometry import is_on_earth
from crsr.maps.layer import Layer
from crsr.maps.schema import split_list
from crsr.reports.html import readable
from crsr.web import schemas
from crsr.web.answers import Answer, Answers, Unknown, name_of
from crsr.web.drawing import Painter
from crsr.web.earlier import Earlier
from crsr.web.notes import Notes
from crsr.web.overlays import Colouring
from crsr.web.plane import Plane, rings_of
from crsr.web.sources import Sources
from crsr.web.stack import Stack

if TYPE_CHECKING:
    from crsr.inference.captioner import Captioner

_LISTED_CONCEPTS = 16
_LISTED_PROBLEMS = 20
_LEAST_LISTED_TAG = 0.15


class LayerView:
    def __init__(self, layer: Layer, captioner: "Captioner", *, trust_sources: bool) -> None:
        self.layer, self.captioner = layer, captioner
        self.sources = Sources(layer, trusted=trust_sources)
        self.plane = Plane(layer, self.sources)
        self.stack = Stack(layer, self.sources, self.plane)
        self.painter = Painter(layer, self.sources, self.plane)
        self.colouring = Colouring(layer, style_of(layer), self.plane, self.stack)
        self.earlier = Earlier(layer, trusted=trust_sources) if is_change_layer(layer) else None
        self.notes = Notes(layer)
        self.formats = [
            ending[1:]
            for ending, format in FORMATS.items()
            if format.media_type and (is_on_earth(layer.crs) or not format.only_degrees)
        ]
        ids = layer.tiles["tile_id"].combine_chunks().buffers()[-1]
        self.key = digest_of(str(layer.path.resolve()), hashlib.sha256(ids).hexdigest())[:12]
        """The same for every server of this layer, and for no other."""
        self._answers = Answers(layer, captioner, self.plane, self.sources.of_tile.astype(np.intp))
        self._concepts = _commonest_concepts(layer)

    def facts(self) -> schemas.LayerFacts:
        layer, problems = self.layer, list(self.sources.problems.values())
        problems += self.earlier.sources.problems.values() if self.earlier else ()
        return schemas.LayerFacts(
            name=readable(layer.path.name),
            tiles=len(layer),
            out_of_domain=pc.sum(
                pc.invert(layer.column("in_domain", "boolean")), min_count=0
            ).as_py(),
            crs=layer.crs.name if layer.crs else None,
            concepts=self._concepts,
            formats=self.formats,
            scenes=len(self.sources.names),
            scenes_not_shown=len(problems),
            problems=[readable(problem) for problem in problems[:_LISTED_PROBLEMS]],
        )

    def answer(self, words: str, threshold: float | None) -> Answer | Unknown:
        """What the words find, as the marks that the user has made for them correct it."""
        return self._answers.to(words, threshold, self.notes.marks(name_of(words)))

    def checked_format(self, format: str) -> str:
        if format not in self.formats:
            raise UsageError(f"this layer can be downloaded as {', '.join(self.formats)}")
        return format

    def outline(self, row: int) -> list[list[list[float]]]:
        return [ring.tolist() for ring in rings_of(self.plane.outlines(np.array([row])))]

    def place(self, row: int) -> dict[str, Any]:
        """What the page needs in order to list a tile, and to go to it."""
        box = self.plane.boxes[row]
        return {
            "row": row,
            "id": self.layer.tiles["tile_id"][row].as_py(),
            "box": box.tolist() if np.isfinite(box).all() else None,
            "scene": (scene := int(self.sources.of_tile[row])),
            "scene_name": self.stack.names[scene],
            "caption": json_value(self.layer.column("caption")[row].as_py()),
        }

    def details(self, row: int) -> dict[str, Any]:
        """What the page shows of the selected tile."""
        (values,) = self.layer.records([row])
        return self.place(row) | {
            "values": json_value(values),
            "tags": self._tags(row, values),
            "outline": self.outline(row),
        }

    def _tags(self, row: int, values: dict[str, Any]) -> list[tuple[str, float | None]]:
        """The likeliest first. A layer with no array of them may still name some."""
        if "tags" not in self.layer.array_notes:
            named = split_list(str(values.get("tags") or "")) or values.get("concepts") or ()
            return [(name, None) for name in named]
        names, levels = self.layer.array_notes["tags"]["names"], self.layer.array("tags")[row] / 255
        order = np.argsort(-levels, kind="stable")[: np.count_nonzero(levels >= _LEAST_LISTED_TAG)]
        return [(names[index], round(float(levels[index]), 2)) for index in order]


def _commonest_concepts(layer: Layer) -> list[str]:
    counts = Counter[str]()
    described = layer.column("concepts").filter(layer.column("in_domain", "boolean"))
    for text in described[:: len(described) // 20_000 + 1].to_pylist():
        counts.update(split_list(text))
    return [concept for concept, _ in counts.most_common(_LISTED_CONCEPTS)]
