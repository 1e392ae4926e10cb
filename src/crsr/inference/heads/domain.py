"""Whether an image is one that the model can describe, and if not, why."""

from collections.abc import Sequence

from crsr.columns import Column
from crsr.config import DecodingConfig
from crsr.inference.encoder import Encoded
from crsr.inference.folder import ModelFolder
from crsr.inference.heads.base import Findings, Head
from crsr.inference.sessions import head_session

NOT_OVERHEAD = "not a photograph from above"


class DomainHead(Head):
    name = "domain"
    columns = (
        Column("in_domain", "boolean", "Whether the model can describe the tile"),
        Column("reason", "text", "Why it cannot"),
    )

    def __init__(self, folder: ModelFolder, decoding: DecodingConfig) -> None:
        self._judge = head_session(folder, self.name, "judge")

    def __call__(self, images: Encoded, found: Sequence[Findings]) -> None:
        (margins,) = self._judge(images.embeddings, images.summaries)
        for findings, least in zip(found, margins.min(axis=1), strict=True):
            # What the file itself showed, such as a palette, says more than the judges can.
            reason = findings.values.get("reason") or (None if least > 0 else NOT_OVERHEAD)
            findings.values |= {"in_domain": reason is None, "reason": reason}
