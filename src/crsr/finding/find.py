"""Every region of a layer that holds a thing."""

import os
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from crsr.errors import CrsrError, InputError, UsageError
from crsr.finding.decision import THRESHOLD, probabilities_of
from crsr.finding.evidence import Tags, described_tiles
from crsr.finding.findings import Findings
from crsr.finding.ground import Ground
from crsr.finding.learning import describe_quality, learn
from crsr.finding.lesson import Lesson
from crsr.finding.marks import Examples, marks_of
from crsr.finding.outlines import outline
from crsr.finding.painting import Values
from crsr.finding.query import UnknownThing, nearest_tags, parse_query, title_of
from crsr.finding.regions import Regions
from crsr.maps.layer import Layer
from crsr.maps.search import captioner_for, check_words
from crsr.odds import chance, log_odds

if TYPE_CHECKING:
    from crsr.inference.captioner import Captioner

MOST_CHARACTERS = 200

_WORTH_A_LOOK = 0.2


def find(
    layer: Layer | str | os.PathLike[str],
    thing: str | None = None,
    *,
    examples: Examples | None = None,
    lesson: Lesson | str | os.PathLike[str] | None = None,
    threshold: float | None = None,
    captioner: "Captioner | None" = None,
) -> Findings:
    """Find every region of a layer that holds a thing, and measure it.

    Args:
        layer: An open layer, or the path of one. Keep it open to ask it several questions.
        thing: A tag, a synonym or a plural; or several, joined by `and`, `or`, `without` or
            `near`. With `examples` it may be any name, and with `lesson` it may be left out.
        examples: Marks to learn from. Either a vector file of points or polygons, with yes or no
            in a column `match`, or a mapping from tiles' rows or ids to True or False.
        lesson: What earlier marks taught, or the file in which it was saved.
        threshold: The probability, above 0 and up to 1, from which a tile holds the thing. By
            default it is 0.5.
        captioner: A model with the layer's encoder, by default the bundled one. It is used only
            for a layer that stores no tags, and to suggest tags for unknown words.

    Raises:
        UnknownThing: The words are not known, and there are no examples.
        UsageError: There is no thing, the threshold is out of range, or no mark is a yes.
        InputError: The layer, the marks or the lesson cannot be used.
    """
    threshold = THRESHOLD if threshold is None else threshold
    if not 0 < threshold <= 1:
        raise UsageError(f"the threshold is a probability above 0 and up to 1, not {threshold}")
    inputs = (examples, lesson)
    if lesson is not None and not isinstance(lesson, Lesson):
        lesson = Lesson.load(lesson)
    words = _checked(thing or (lesson.name if lesson else ""))
    if not isinstance(layer, Layer):
        layer = Layer.open(layer)
    if lesson:
        lesson.check_reads(layer, captioner)
    marks = marks_of({} if examples is None else examples, layer)

    tags = _tags_of(layer, captioner, needed=bool(lesson.tags if lesson else not marks))
    query = parse_query(words, tags.names) if tags else None
    if tags and not (query or lesson or marks):
        raise _unknown(words, layer, tags, captioner)
    name, notes = (query.name, [*query.notes]) if query else (words, [])

    taught = None
    if marks:
        known = lesson or (replace(Lesson.blank(name, layer), tags=name) if query else None)
        start = (known, _odds_of(known, layer, tags)) if known else None
        taught = learn(layer, name, marks, tags, start)
        lesson = taught.lesson
        notes += _on_the_start(lesson, known)
    searched = described_tiles(layer) | bool(lesson and lesson.beyond_domain)
    if lesson:
        chances = chance(_odds_of(lesson, layer, tags)) * searched
    else:
        assert query and tags
        chances = probabilities_of(query, tags, Ground.of(layer)) * searched
    chances[marks.rows] = marks.matches
    notes += [*_not_searched(searched), *_near_misses(chances, threshold)]

    # A thing that was taught anew need not be made of the cover that its name suggests.
    shaped = query if lesson is None or lesson.tags == name else None
    where = outline(chances >= threshold, shaped, layer)
    regions = Regions(name, Ground.of(layer), where.field, chances, threshold)
    return Findings(
        name=name,
        regions=regions,
        threshold=threshold,
        outlined=where.is_within_tiles,
        notes=(*notes, *where.notes),
        quality=describe_quality(taught, marks) if taught else None,
        expected_f1=taught.expected_f1 if taught else None,
        lesson=lesson,
        probabilities=chances,
        layer=layer,
        _marked=marks.rows,
        _inputs=inputs,
    )


def _checked(words: str) -> str:
    if not (words := " ".join(words.split())):
        raise UsageError("name the thing to find, as in: crsr find LAYER ponds")
    if len(words) > MOST_CHARACTERS:
        raise UsageError(f"a thing's name has at most {MOST_CHARACTERS} characters")
    if not words.isprintable():
        raise UsageError(f"the name {words!r} is not plain text; check the terminal's encoding")
    return words


def _tags_of(layer: Layer, captioner: "Captioner | None", *, needed: bool) -> Tags | None:
    try:
        return Tags.of(layer, captioner)
    except InputError:
        if needed:
            raise
        return None


def _unknown(words: str, layer: Layer, tags: Tags, captioner: "Captioner | None") -> UnknownThing:
    check_words(words)
    with suppress(CrsrError):  # With no model at hand, spelling alone suggests tags.
        model = captioner or captioner_for(layer)
        return UnknownThing(words, nearest_tags(words, tags.names, model))
    return UnknownThing(words, nearest_tags(words, tags.names, None))


def _odds_of(lesson: Lesson, layer: Layer, tags: Tags | None) -> Values:
    odds = lesson.own_log_odds(layer)
    if lesson.tags is not None:
        query = parse_query(lesson.tags, tags.names) if tags else None
        if not (tags and query):
            raise InputError(
                layer.path, f"lacks the tag {lesson.tags!r}, which the lesson corrects"
            )
        odds += log_odds(probabilities_of(query, tags, Ground.of(layer)))
    return odds


def _not_searched(searched: NDArray[np.bool_]) -> list[str]:
    if searched.all():
        return []
    counts = f"{np.count_nonzero(~searched):,} of the {len(searched):,} tiles"
    return [f"Not searched: {counts}, as out of the model's domain."]


def _near_misses(chances: Values, threshold: float) -> list[str]:
    """An empty answer says if it was a close one."""
    if not _WORTH_A_LOOK <= (best := float(chances.max(initial=0))) < threshold:
        return []
    return [f"The likeliest tile has a probability of {best:.2f}; a lower --threshold shows it."]


def _on_the_start(lesson: Lesson, known: Lesson | None) -> list[str]:
    before = known.tags if known else None
    if lesson.tags == before:
        return []
    if lesson.tags:
        return [f"The marks fit the tag {title_of(lesson.tags)}, so they were used to correct it."]
    return [f"The marks do not fit the tag {title_of(before or '')}, so it was set aside."]
