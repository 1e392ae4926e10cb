"""What `find` says of a query, with its regions placed on the map."""

import threading
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from crsr.errors import InputError, UsageError
from crsr.finding.find import find
from crsr.finding.findings import Findings
from crsr.finding.query import UnknownThing, parse_query
from crsr.maps.geometry import Shapes
from crsr.maps.layer import Layer
from crsr.maps.search import check_words
from crsr.text.naming import TAGS
from crsr.web.plane import Box, Plane, Rows, enclose, overlapping

if TYPE_CHECKING:
    from crsr.inference.captioner import Captioner

_REMEMBERED = 4


def name_of(words: str) -> str:
    """The name under which a thing's marks are kept. "Ponds" and "a pond" have the same."""
    query = parse_query(words, TAGS)
    return (query.name if query else " ".join(words.casefold().split())).replace("_", " ")


class Answer:
    """Findings that threads may share."""

    def __init__(self, findings: Findings, plane: Plane, scene_of: Rows) -> None:
        self.findings, self._plane, self._scene_of = findings, plane, scene_of
        self._tracing, self._outlines = threading.Lock(), dict[int, object]()
        self.lit = findings.probabilities >= findings.threshold
        self.rows = findings.regions.rows()
        """Those of each region's tiles."""
        owners = np.repeat(np.arange(len(self.rows)), [len(rows) for rows in self.rows])
        members = np.concatenate([np.zeros(0, np.intp), *self.rows])
        self.boxes = enclose(plane.boxes[members], owners, len(self.rows))
        """Round each region's tiles."""

    def outlines_in(self, box: Box) -> Shapes:
        """The regions that may reach into a box of the plane."""
        return self.outlines(overlapping(self.boxes, box).tolist())

    def outlines(self, numbers: list[int]) -> Shapes:
        """Regions in the plane. Each is traced when it is first asked for."""
        with self._tracing:
            new = [number for number in numbers if number not in self._outlines]
            shapes = np.array([self.findings.regions[number].polygon for number in new], object)
            scenes = self._scene_of[[self.rows[number][0] for number in new]]
            self._outlines.update(zip(new, self._plane.place(shapes, scenes), strict=True))
            return np.array([self._outlines[number] for number in numbers], object)

    def write(self, path: Path) -> None:
        with self._tracing:
            self.findings.write(path)


class Unknown(NamedTuple):
    """The words name no tag, and no marks have taught them."""

    nearest: list[str]


class Answers:
    """Remembers the latest few, since every square of the map is drawn from one."""

    def __init__(self, layer: Layer, captioner: "Captioner", plane: Plane, scene_of: Rows) -> None:
        self._layer, self._captioner, self._plane = layer, captioner, plane
        self._scene_of = scene_of
        self._recent, self._finding = lru_cache(_REMEMBERED)(self._find), threading.Lock()

    def to(
        self, words: str, threshold: float | None, marks: Mapping[int, bool]
    ) -> Answer | Unknown:
        check_words(words)
        with self._finding:
            return self._recent(words, threshold, tuple(sorted(marks.items())))

    def _find(
        self, words: str, threshold: float | None, marks: tuple[tuple[int, bool], ...]
    ) -> Answer | Unknown:
        try:
            findings = find(
                self._layer,
                words,
                examples=dict(marks),
                threshold=threshold,
                captioner=self._captioner,
            )
        except UnknownThing as error:
            return Unknown([tag.replace("_", " ") for tag in error.nearest])
        except UsageError:
            if not marks or any(match for _, match in marks):
                raise
            return self._find(words, threshold, ())  # No alone cannot teach a new thing.
        except InputError:
            if "tags" in self._layer.array_notes:
                raise
            return Unknown([])  # Neither the layer nor the model has tags.
        return Answer(findings, self._plane, self._scene_of)
