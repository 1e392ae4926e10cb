"""Each scored image, as the report shows it."""

from collections.abc import Iterator, Sequence

from crsr.datasets.dataset import Entry
from crsr.errors import InputError
from crsr.evaluation.results import Evaluation
from crsr.evaluation.running import Bands, picture_of
from crsr.imagery.picture import Pixels, fit_square
from crsr.metrics.truth import judge
from crsr.records import Caption
from crsr.reports.evaluation import Case
from crsr.text.tile_labels import Labels
from crsr.text.words import split_words

THUMBNAIL_PIXELS = 224


def cases(
    result: Evaluation,
    entries: Sequence[Entry],
    captions: Sequence[str],
    records: Sequence[Caption],
    bands: Bands,
) -> Iterator[Case]:
    """`records` is empty for a predictions file."""
    ciders = result.per_image("cider") if "cider" in result.statistics else [0.0] * len(entries)
    for number, (entry, caption) in enumerate(zip(entries, captions, strict=True)):
        record = records[number] if records else None
        picture = record.pixels if record else _thumbnail(entry, bands)
        if entry.labels:
            score, notes = _judged(caption, entry.labels)
        else:
            score = float(ciders[number])
            notes = {"CIDEr-D": [f"{score:.2f}"], "References": list(entry.captions)}
        yield Case(entry.filename, picture, caption, notes, score, record)


def _judged(caption: str, labels: Labels) -> tuple[float, dict[str, list[str]]]:
    verdict = judge(split_words(caption), labels)
    groups = {
        "Named but absent": verdict.false,
        "Main": labels.main,
        "Other": labels.other,
        "Unsure": labels.unsure,
    }
    score = verdict.right - len(verdict.false)
    return score, {title: [", ".join(sorted(tags))] for title, tags in groups.items() if tags}


def _thumbnail(entry: Entry, bands: Bands) -> Pixels | None:
    try:
        return fit_square(picture_of(entry, bands).pixels, THUMBNAIL_PIXELS)
    except InputError:  # predictions are scored without images, and can be shown without them
        return None
