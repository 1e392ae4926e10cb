"""Running a model that is not yet written, as its users will, in order to fit its confidence."""

import logging
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from crsr.imagery.picture import Picture, Pixels, fit_square
from crsr.inference.captioner import CPU_BATCH, Captioner
from crsr.inference.folder import ModelFolder
from crsr.inference.heads.base import Findings
from crsr.parallel import allowed_cores, ordered_map
from crsr.training.logistic import fit_logistic
from crsr.training.loop import chunks

log = logging.getLogger(__name__)

ENOUGH_TO_CALIBRATE = 100

Reader = Callable[[], Pixels]


def findings_of(model: ModelFolder, images: Sequence[Reader]) -> list[Findings]:
    pipeline, size = Captioner.load(model).pipeline, model.manifest.image_size
    heads, batches = pipeline.load(), list(chunks(images, CPU_BATCH))

    def run(batch: Sequence[Reader]) -> list[Findings]:
        return pipeline([Picture("", fit_square(read(), size)) for read in batch], heads)[1]

    results = tqdm(
        ordered_map(run, batches, allowed_cores()), "Calibrating", len(batches), disable=None
    )
    return [findings for batch in results for findings in batch]


def fit_confidence(evidence: NDArray[np.floating], right: Sequence[bool]) -> list[float]:
    """The weights that `crsr.inference.heads.base.chance` takes."""
    if len(right) < ENOUGH_TO_CALIBRATE:
        log.warning("confidence is rough: it rests on %d validation images", len(right))
    weights, intercept = fit_logistic(evidence, np.array(right), penalty=3)
    return [*weights.tolist(), intercept]
