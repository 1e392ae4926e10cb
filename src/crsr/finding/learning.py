"""Teaching a layer: what its marks may mean, and what to tell the user of the result."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from crsr.errors import UsageError
from crsr.finding.arrays import Ints
from crsr.finding.evidence import Tags, described_tiles, vectors_of
from crsr.finding.lesson import Lesson
from crsr.finding.marks import Marks
from crsr.finding.painting import Values
from crsr.finding.query import tags_within
from crsr.finding.teaching import Start, Taught, most_useful, teach
from crsr.maps.layer import Layer
from crsr.odds import log_odds

_SAMPLE = 2048  # unmarked tiles, which stand for the layer
_MOST_MARKS = 200  # of each answer; a polygon may cover thousands of tiles that are much alike
_FEWEST_TO_JUDGE = 3  # of each answer
# How much likelier a tag is to be meant than a new thing, as a log: when the name is that tag, when
# it holds the tag's word ("fish ponds"), and when only the marks suggest it.
_NAMED, _MENTIONED, _UNNAMED = 6.0, 1.0, -2.0
_UNNAMED_PER_MARK = -0.2  # The more marks there are, the less a guess at a tag adds to them.
_SUGGESTED, _SHORTLIST = 5, 40


def learn(
    layer: Layer,
    name: str,
    marks: Marks,
    tags: Tags | None,
    known: tuple[Lesson, Values] | None,
) -> Taught:
    """Learn the thing `name` from marks.

    Args:
        layer: The layer that was marked.
        name: The user's words for the thing.
        marks: At least one.
        tags: The layer's, if it has any.
        known: What the name already means, and its log-odds in every tile.

    Raises:
        UsageError: The thing is new, and no mark is a yes.
    """
    if known is None and not marks.matches.any():
        raise UsageError(f"every mark is a no; mark some tiles that do hold {name!r}")
    yes, no = (_spaced(marks.rows[marks.matches == kind], _MOST_MARKS) for kind in (True, False))
    # Marks can teach ground that the model cannot describe, such as a coarse scene.
    described = described_tiles(layer)
    beyond = not described[yes].all() or bool(known and known[0].beyond_domain)
    unmarked = described | beyond
    unmarked[marks.rows] = False
    rows = np.r_[yes, no, _spaced(np.flatnonzero(unmarked), _SAMPLE)]
    blank = Lesson.blank(name, layer)
    if known is not None:
        starts = [Start(known[0], known[1][rows], _NAMED)]
    else:
        starts = list(_tag_starts(blank, tags, rows, len(marks))) if tags else []
    marked, sample = np.split(vectors_of(layer, rows), [len(yes) + len(no)])
    taught = teach(blank, marked, np.arange(len(marked)) < len(yes), sample, starts)
    return replace(taught, lesson=replace(taught.lesson, beyond_domain=beyond))


def describe_quality(taught: Taught, marks: Marks) -> str:
    """A sentence on how good the result is likely to be."""
    yes, no = (min(int((marks.matches == kind).sum()), _MOST_MARKS) for kind in (True, False))
    counts = f"{yes} yes and {no} no"
    if min(yes, no) < _FEWEST_TO_JUDGE:
        return (
            f"The marked tiles, {counts}, are too few to say how good this is: "
            f"mark {_FEWEST_TO_JUDGE} or more of each."
        )
    score = round(taught.expected_f1, 1)
    verdict = "good" if score >= 0.8 else "fair" if score >= 0.6 else "poor"
    return (
        f"This is likely to be {verdict}, with an F1 of about {min(score, 0.9):.1f}. Of the marked "
        f"tiles, {counts}, {taught.agreeing} are judged rightly by the others."
    )


def tiles_to_mark(layer: Layer, chances: Values, marked: Ints) -> Ints:
    """The rows of the few tiles whose marks would teach the most, best first."""
    doubts = chances * (1 - chances)
    doubts[marked] = 0
    rows = np.flatnonzero(doubts)
    if len(rows) > _SHORTLIST:
        rows = rows[np.argpartition(-doubts[rows], _SHORTLIST)[:_SHORTLIST]]
    seen = vectors_of(layer, _spaced(marked, _MOST_MARKS))
    return rows[most_useful(doubts[rows], vectors_of(layer, rows), seen, _SUGGESTED)]


def _tag_starts(blank: Lesson, tags: Tags, rows: Ints, marks: int) -> Iterator[Start]:
    unnamed = _UNNAMED + _UNNAMED_PER_MARK * max(0, marks - 10)
    mentioned = tags_within(blank.name)
    for tag, levels in zip(tags.names, tags.levels[rows].T, strict=True):
        favour = _MENTIONED if tag in mentioned else unnamed
        yield Start(replace(blank, tags=tag), log_odds(levels / np.float32(255)), favour)


def _spaced(rows: Ints, most: int) -> Ints:
    """At most `most` of them, drawn the same way each time."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]
