"""What is in an image: a calibrated probability for each tag, and the main one."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from crsr.columns import Column
from crsr.config import DecodingConfig
from crsr.inference.encoder import Encoded
from crsr.inference.engine import Floats
from crsr.inference.folder import ModelFolder
from crsr.inference.heads.base import Findings, Head
from crsr.inference.sessions import head_session
from crsr.odds import chance
from crsr.records import LIKELY
from crsr.text.naming import with_implied

LISTED = 0.05


class Tags(NamedTuple):
    """Probabilities, in the order of the head's names."""

    present: Floats
    main: Floats


class TagsHead(Head):
    name = "tags"
    columns = (
        Column("label", "text", "The tag of the tile's main thing"),
        Column("tags", "text", "The tags that are more likely than not"),
    )
    needs = ("domain",)
    array_notes = ("names",)

    def __init__(self, folder: ModelFolder, decoding: DecodingConfig) -> None:
        notes = folder.manifest.parts[self.name]
        self.names: list[str] = [*map(str, notes["names"])]
        self.reads: list[str] = [*map(str, notes["reads"])]
        self._logits = head_session(folder, self.name, "logits")

    def __call__(self, images: Encoded, found: Sequence[Findings]) -> None:
        tags = self.judge(*(images._asdict()[name] for name in self.reads))
        for findings, present, main in zip(found, *tags, strict=True):
            in_domain = findings.values["in_domain"]
            record_tags(findings, self.names, Tags(present * in_domain, main * in_domain))

    def judge(self, *inputs: Floats) -> Tags:
        """For a batch, from those fields of `Encoded` that `reads` names."""
        return probabilities(self._logits(*inputs)[0], self.names)


def probabilities(logits: Floats, names: Sequence[str]) -> Tags:
    """From a tagger's [B, 2, tags]. Water is at least as likely as a river, and so on."""
    present, main = np.moveaxis(chance(logits), 1, 0)
    for kind, wider in _implications(tuple(names)):
        present[:, wider] = np.maximum(present[:, wider], present[:, kind])
    return Tags(present, np.minimum(main, present))


def record_tags(findings: Findings, names: Sequence[str], tags: Tags) -> None:
    """Set one image's `tags` and `label`, its array, and the evidence for later heads."""
    order = np.argsort(-tags.present, kind="stable")[: (tags.present >= LISTED).sum()].tolist()
    label = int(np.argmax(tags.main + (tags.present >= LIKELY)))
    findings.values |= {
        "tags": {names[index]: round(float(tags.present[index]), 3) for index in order},
        "label": names[label] if order else None,
    }
    findings.arrays["tags"] = np.rint(255 * tags.present).astype(np.uint8)
    findings.evidence["tags"] = tags


@cache
def _implications(names: tuple[str, ...]) -> list[tuple[int, int]]:
    return [
        (kind, names.index(wider))
        for kind, name in enumerate(names)
        for wider in with_implied([name]) - {name}
        if wider in names
    ]
