"""Binding refinement: which things a caption names, and the evidence that they are right."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crsr.inference.heads.tags import Tags
from crsr.text.things import KINDS, REDUNDANT

# A main thing is worth a little risk: a caption without its subject is of no use.
SUBJECT = 0.5
# What being in a retrieved sentence adds to a thing's claim to a place, and being there at all.
RETRIEVED, PRESENT = 0.2, 0.5


@dataclass(frozen=True)
class Refinement:
    names: Sequence[str]
    sure: float
    """The probability that a thing needs."""
    sure_of_subject: float
    """The lower one that is enough for a main thing."""
    most: int

    def sure_things(self, tags: Tags) -> set[str]:
        """If no main thing is sure, the best guess at one counts: a caption needs a subject."""
        bars = np.where(tags.main >= SUBJECT, self.sure_of_subject, self.sure)
        chosen = tags.present >= bars
        best = int(np.argmax(tags.main + ~chosen.any() * tags.present))
        chosen[best] |= not chosen.any() or tags.main[chosen].sum() < tags.main[best]
        return {self.names[index] for index in np.flatnonzero(chosen).tolist()}

    def to_say(self, tags: Tags, retrieved: Sequence[str]) -> list[str]:
        """The sure things that are most worth naming, each by its most exact name."""
        sure, worths = self.sure_things(tags), tags.main + PRESENT * tags.present
        worth = {
            name: float(own) + RETRIEVED * (name in retrieved)
            for name, own in zip(self.names, worths, strict=True)
            if name in sure
        }
        for wider, kinds in KINDS.items():
            if wider in worth and (exact := [kind for kind in kinds if kind in worth]):
                best = max(exact, key=worth.__getitem__)
                worth[best] = max(worth[best], worth.pop(wider))
        for extra, others in REDUNDANT.items():
            if any(worth.get(other, -1) >= worth.get(extra, 0) for other in others):
                worth.pop(extra, None)
        return sorted(worth, key=worth.__getitem__, reverse=True)[: self.most]

    def evidence(self, tags: Tags, said: Sequence[str]) -> list[float]:
        """Log-odds that all are there, that their wider kinds are, and that one is a main thing."""
        wider = [next((w for w, kinds in KINDS.items() if n in kinds), n) for n in said]
        own, general = (
            [self.names.index(n) for n in part if n in self.names] for part in (said, wider)
        )
        is_main = 1 - np.prod(1 - tags.main[np.union1d(own, general).astype(int)])
        chances = np.clip(
            [tags.present[own].prod(), tags.present[general].prod(), is_main], 0.01, 0.99
        )
        return [*map(float, np.log(chances / (1 - chances)))]
