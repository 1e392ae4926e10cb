"""What a labeller saw in one image, by the rules of `tiles/guide.md`."""

from dataclasses import dataclass, field
from functools import cached_property

from crsr.text.naming import TAGS, with_implied


@dataclass(frozen=True)
class Labels:
    main: frozenset[str]
    other: frozenset[str] = frozenset()
    unsure: frozenset[str] = frozenset()
    known: frozenset[str] = field(default=frozenset(TAGS), repr=False)
    """The tags that the labeller looked for. Leaving out any other says nothing."""

    @cached_property
    def present(self) -> frozenset[str]:
        return with_implied(self.main | self.other)

    @cached_property
    def absent(self) -> frozenset[str]:
        """Tags that were looked for and not seen, and their kinds: no railway means no trains."""
        unseen = self.known - self.present - with_implied(self.unsure)
        return frozenset(tag for tag in TAGS if not unseen.isdisjoint(_WIDER[tag]))


_WIDER = {tag: with_implied([tag]) for tag in TAGS}
