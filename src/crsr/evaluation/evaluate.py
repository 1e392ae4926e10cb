"""Evaluate a model or a predictions file, from the dataset to the report."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from crsr.datasets.dataset import Dataset
from crsr.datasets.fields import Columns, Wanted
from crsr.datasets.sources import Source
from crsr.datasets.tagged import read_references
from crsr.errors import UsageError
from crsr.evaluation.cases import cases
from crsr.evaluation.model_scores import with_model_scores
from crsr.evaluation.predictions import Predictions, source_of, write_predictions
from crsr.evaluation.results import TITLES, Evaluation
from crsr.evaluation.running import check_images, run_model
from crsr.evaluation.scoring import Scorer
from crsr.files import protect_inputs, refuse_to_replace
from crsr.records import Caption
from crsr.reports.evaluation import write_evaluation
from crsr.reports.html import check_report_path

if TYPE_CHECKING:
    from crsr.inference.captioner import Captioner

log = logging.getLogger(__name__)

File = str | os.PathLike[str]


def evaluate(
    dataset: Dataset | Source,
    *,
    split: str | None = None,
    predictions: Predictions | None = None,
    captioner: "Captioner | None" = None,
    images: File | None = None,
    columns: Columns | None = None,
    bands: Sequence[int] | None = None,
    against: Predictions | None = None,
    java: bool = False,
    corenlp: File | None = None,
    report: File | None = None,
    save_predictions: File | None = None,
    overwrite: bool = False,
) -> Evaluation:
    """Score one system's captions against reference captions, or against tags.

    Args:
        dataset: A dataset, anything that `read_dataset` takes, or a table of tagged images.
        split: `train`, `val`, `test` or `all`. By default it is `test`. A file that names no
            splits is scored whole, unless the model was trained on it.
        predictions: The captions to score: a file or a DataFrame, a dictionary by image, a list in
            the dataset's order, or a captioner's records. No model or image is then needed.
        captioner: The model to score. With neither, it is the bundled `benchmark` for captions,
            and `default` for tags.
        images: The folder of the images, if they are not beside the dataset's file.
        columns: Names for the dataset's `image`, `caption` and `split` columns, and for those
            that hold the `prediction` and the captions to test it `against`.
        bands: The bands to read as red, green and blue, counted from 1.
        against: A second system's predictions, for a paired test.
        java: Also compute METEOR, SPICE and S_m.
        corenlp: The folder of the CoreNLP jars that SPICE needs.
        report: An HTML page to write, with every image, the worst first.
        save_predictions: A JSON Lines file to write the captions to.
        overwrite: Let `save_predictions` replace a file.

    Raises:
        InputError: A file or an image cannot be read, or there is not one caption for each image.
        UsageError: The arguments conflict, an output exists, or `java` finds no Java.
    """
    if predictions is not None and captioner is not None:
        raise UsageError("give predictions or a model to evaluate, not both")
    if not isinstance(dataset, Dataset):
        dataset = read_references(dataset, images=images, columns=columns)
    # All that can be refused is refused before the model runs.
    inputs = [dataset.path, predictions, against, *(entry.path for entry in dataset.entries)]
    _check_outputs(report, save_predictions, overwrite, inputs)
    if predictions is None and captioner is None:
        from crsr.inference.captioner import Captioner

        captioner = Captioner.load(usual_model(dataset))
    scorer = Scorer(dataset, split or _usual_split(dataset, captioner), java=java, corenlp=corenlp)
    rivals = []
    if against is not None:
        rivals = [(source_of(against), scorer.read(against, wanted=Wanted(columns, "against")))]

    records: list[Caption] = []
    if captioner is None:
        system = source_of(predictions)
        captions = scorer.read(predictions, wanted=Wanted(columns, "prediction"))
    else:
        check_images(dataset, scorer.entries)
        records = run_model(captioner, dataset, scorer.entries, bands, explain=bool(report))
        system, captions = _describe(captioner), [record.caption for record in records]
    if save_predictions:
        write_predictions(Path(save_predictions), scorer.entries, captions)

    result, *others = scorer.score_captions([(system, captions), *rivals])
    if captioner and dataset.is_tagged:
        result = with_model_scores(result, records, captioner.array_notes, scorer.truth.labels)
    if report:
        shown = cases(result, scorer.entries, captions, records, bands)
        write_evaluation(shown, result.scores, result.intervals, TITLES, result.signature, report)
    return replace(result, against=result.compare(others[0])) if others else result


def usual_model(dataset: Dataset) -> str:
    """The bundled model that is scored unless another is named. The choice is logged."""
    if dataset.is_tagged:
        log.info("Scoring the `default` model; --model names another.")
        return "default"
    log.info(
        "Scoring the `benchmark` model, which writes in the style of RSICD and UCM. "
        "The other commands use `default`; --model names it, or another."
    )
    return "benchmark"


def _usual_split(dataset: Dataset, captioner: "Captioner | None") -> str:
    if dataset.has_splits:
        return "test"
    trained_on = captioner.trained_on if captioner else {}
    if dataset.checksum in trained_on:
        log.info("%s: the model was trained on it, so only its test split counts.", dataset.path)
        return "test"
    if dataset.path.name in trained_on.values():
        message = "%s: the model was trained on another file of this name, and may know its images."
        log.warning(message, dataset.path)
    log.info("%s names no splits, so all %d images count.", dataset.path, len(dataset.entries))
    return "all"


def _check_outputs(
    report: File | None, saved: File | None, overwrite: bool, inputs: Sequence[object]
) -> None:
    if report:
        check_report_path(report)
    if saved:
        if Path(saved).is_dir() or (report and Path(saved).resolve() == Path(report).resolve()):
            raise UsageError(f"{saved} is a folder or is named twice; save predictions elsewhere")
        protect_inputs(saved, inputs)
        refuse_to_replace(Path(saved), overwrite)


def _describe(captioner: "Captioner") -> str:
    decoding = f"{captioner.beams} beams" + (", re-ranked" if captioner.rerank else "")
    return f"{captioner.name} ({captioner.fingerprint[:12]}, {decoding})"
