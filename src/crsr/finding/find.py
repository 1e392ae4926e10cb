"""Every region of a layer that holds a thing."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from crsr.errors import CrsrError, UsageError
from crsr.finding.decision import THRESHOLD, probabilities_of
from crsr.finding.evidence import Covers, Tags, described_tiles
from crsr.finding.findings import Findings
from crsr.finding.ground import Ground
from crsr.finding.lesson import Lesson
from crsr.finding.marks import Examples, Marks, marks_of
from crsr.finding.outlines import covers_for, whole_tiles, within_tiles
from crsr.finding.query import UnknownThing, nearest_tags, parse_query
from crsr.finding.regions import Regions
from crsr.finding.teaching import teach
from crsr.maps.layer import Layer
from crsr.maps.search import captioner_for, check_words
from crsr.text.naming import TAGS

if TYPE_CHECKING:
    from crsr.inference.captioner import Captioner


def find(
    layer: Layer | str | os.PathLike[str],
    thing: str | None = None,
    *,
    examples: Examples | None = None,
    lesson: Lesson | str | os.PathLike[str] | None = None,
    threshold: float | None = None,
    captioner: "Captioner | None" = None,
) -> Findings:
    """Find every region that holds a thing, and measure it."""
    threshold = THRESHOLD if threshold is None else threshold
    if not isinstance(layer, Layer):
        layer = Layer.open(layer)
    inputs = (examples, lesson)
    if lesson is not None and not isinstance(lesson, Lesson):
        lesson = Lesson.load(lesson)
    thing = (thing or (lesson.name if lesson else "")).strip()
    if not thing:
        raise UsageError("name the thing to find")
    ground, query, chances, quality = Ground.of(layer), None, None, None
    marks = (
        marks_of(examples, layer) if examples else Marks(np.zeros(0, np.intp), np.zeros(0, bool))
    )
    words = lesson.tags if lesson else thing
    if (words and parse_query(words, TAGS)) or not (examples or lesson):
        tags = Tags.of(layer, captioner)
        if query := parse_query(words or "", tags.names):
            chances = probabilities_of(query, tags, ground)
        elif not examples:
            check_words(thing)
            with suppress(CrsrError):
                captioner = captioner or captioner_for(layer)
            raise UnknownThing(thing, nearest_tags(thing, tags.names, captioner))
    name = query.name if query else thing
    if len(marks.rows):
        taught = teach(layer, marks, chances)
        quality, encoder = taught.quality, layer.metadata["encoder"]
        lesson = Lesson(name, encoder, taught.weights, taught.bias, query and name, taught.trust)
    if lesson:
        odds = lesson.own_log_odds(layer)
        if chances is not None:
            chances = chances.clip(0.002, 0.998)
            odds += lesson.trust * np.log(chances / (1 - chances))
        chances = (1 + np.tanh(odds / 2)) / 2
    assert chances is not None
    chances *= described_tiles(layer)
    chances[marks.rows] = marks.matches
    found = chances >= threshold
    covers = Covers.of(layer) if query else None
    names = covers_for(query, covers) if query else []
    where = within_tiles(found, covers, names) if covers and names else whole_tiles(found)
    regions = Regions(name, ground, where, chances, threshold)
    notes = query.notes if query else ()
    return Findings(
        name,
        regions,
        threshold,
        bool(names),
        notes,
        quality,
        lesson,
        chances,
        layer,
        marks.rows,
        inputs,
    )
