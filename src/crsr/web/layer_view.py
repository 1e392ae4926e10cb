"""A layer made ready for the page."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow.compute as pc

from crsr.maps.formats.features import json_value
from crsr.maps.formats.writers import FORMATS
from crsr.maps.geometry import is_on_earth
from crsr.maps.layer import Layer
from crsr.maps.schema import split_list
from crsr.reports.html import readable
from crsr.web import schemas
from crsr.web.drawing import Painter
from crsr.web.plane import Plane, rings_of
from crsr.web.sources import Sources

_LISTED_CONCEPTS = 16
_LISTED_PROBLEMS = 20


class LayerView:
    def __init__(self, layer: Layer, *, trust_sources: bool) -> None:
        self.layer = layer
        self.sources = Sources(layer, trusted=trust_sources)
        self.plane = Plane(layer, self.sources)
        self.painter = Painter(layer, self.sources, self.plane)
        self.formats = [
            ending[1:]
            for ending, format in FORMATS.items()
            if format.media_type and (is_on_earth(layer.crs) or not format.only_degrees)
        ]
        self._concepts = _commonest_concepts(layer)

    def facts(self) -> schemas.LayerFacts:
        layer, problems = self.layer, list(self.sources.problems.values())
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

    def tiles(self, rows: list[int]) -> list[dict[str, Any]]:
        """The values of `schemas.Tile` for some rows."""
        chosen = np.array(rows, np.intp)
        records, outlines = self.layer.records(chosen), self.plane.outlines(chosen)
        return [
            json_value(record)
            | {"row": row, "outline": [ring.tolist() for ring in rings_of(np.array([outline]))]}
            for row, record, outline in zip(rows, records, outlines, strict=True)
        ]


def _commonest_concepts(layer: Layer) -> list[str]:
    counts = Counter[str]()
    described = layer.column("concepts").filter(layer.column("in_domain", "boolean"))
    for text in described[:: len(described) // 20_000 + 1].to_pylist():
        counts.update(split_list(text))
    return [concept for concept, _ in counts.most_common(_LISTED_CONCEPTS)]
