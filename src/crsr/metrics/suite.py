"""All nine metrics of the paper's section 4.2, for any number of systems."""

import os
from collections.abc import Sequence

from crsr.errors import UsageError
from crsr.metrics.bleu import Bleu
from crsr.metrics.cider import Cider
from crsr.metrics.java import Java
from crsr.metrics.meteor import Meteor
from crsr.metrics.metric import Corpus, Measured, Metric
from crsr.metrics.ngrams import Words
from crsr.metrics.rouge import Rouge
from crsr.metrics.spice import Spice, find_corenlp
from crsr.metrics.statistics import average

METRICS = {
    **Bleu.titles,
    **Meteor.titles,
    **Rouge.titles,
    **Cider.titles,
    **Spice.titles,
    "sm": "S_m",
}
SM_PARTS = ("bleu4", "meteor", "rouge_l", "cider", "spice")  # Eq. 17


class Suite:
    """Creating one checks for Java, so that a missing piece shows before any slow work."""

    def __init__(
        self, *, java: bool = False, corenlp: str | os.PathLike[str] | None = None
    ) -> None:
        self.metrics: list[Metric] = [Bleu(), Rouge(), Cider()]
        self.warnings: list[str] = []
        if java:
            found = Java.find()
            self.metrics.append(Meteor(found))
            if corenlp:  # A folder that the user names must be right.
                find_corenlp(corenlp)
            try:
                self.metrics.append(Spice(found, corenlp))
            except UsageError as error:
                self.warnings.append(f"No SPICE or S_m: {error}")

    def measure(
        self, systems: Sequence[Sequence[Words]], references: Sequence[Sequence[Words]]
    ) -> list[Measured]:
        """For each system (one candidate an image), the metrics that were computed."""
        corpora = [Corpus(candidates, references) for candidates in systems]
        results: list[Measured] = [{} for _ in systems]
        for metric in self.metrics:
            for result, measured in zip(results, metric.measure(corpora), strict=True):
                result |= measured
        for result in results:
            if all(name in result for name in SM_PARTS):
                result["sm"] = average([result[name] for name in SM_PARTS])
        return results
