"""What only a model can be scored on, against tagged images: its tags, refusals and confidence."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from crsr.evaluation.results import Evaluation
from crsr.metrics.average_precision import average_precision
from crsr.metrics.calibration import calibration_error
from crsr.metrics.intervals import interval
from crsr.metrics.statistics import mean_of
from crsr.records import Caption
from crsr.text.tile_labels import Labels


def with_model_scores(
    result: Evaluation,
    records: Sequence[Caption],
    array_notes: Mapping[str, Mapping[str, Any]],
    labels: Sequence[Labels],
) -> Evaluation:
    """`result`, which is of these records' captions, with three more scores."""
    ranking = None
    if "tags" in array_notes:
        columns = np.stack([record.arrays["tags"] for record in records]).T
        probabilities = dict(zip(array_notes["tags"]["names"], columns, strict=True))
        ranking = average_precision(probabilities, labels)
    confidence = np.array([record.confidence for record in records])
    found = {
        "out_of_domain": mean_of(np.array([not record.in_domain for record in records], float)),
        "calibration_error": calibration_error(confidence, result.per_image("right")),
    }
    scores = {"tag_map": ranking.mean if ranking else None}
    intervals = {"tag_map": ranking.interval if ranking else None}
    return replace(
        result,
        scores=result.scores | scores | {key: each.score for key, each in found.items()},
        intervals=result.intervals | intervals | {key: interval(s) for key, s in found.items()},
        statistics=result.statistics | found,
        average_precisions=ranking.by_tag if ranking else None,
    )
