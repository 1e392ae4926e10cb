"""The chance that a caption is right, and what "right" means."""

from collections.abc import Iterable, Sequence

from crsr.inference.beam_search import Beam
from crsr.inference.heads.caption.reranking import Neighbourhood
from crsr.text.vocabulary import Vocabulary

RIGHT_SHARE = 0.75


def is_right(words: Sequence[str], references: Iterable[Sequence[str]], known: Vocabulary) -> bool:
    """At least three quarters of the caption's concept words are in the image's references."""
    used = {word for reference in references for word in reference}
    concepts = set(known.masked(words) or words)
    return len(concepts & used) >= RIGHT_SHARE * len(concepts)


def evidence(beam: Beam, around: Neighbourhood, known: Vocabulary) -> list[float]:
    """What confidence rests on. None of it depends on the beam width or on re-ranking."""
    words = known.decode(beam.tokens)
    support = [around.support(word) for word in set(known.encode(known.masked(words) or words))]
    expected = around.expected_cider(beam.tokens)
    return [expected, beam.log_probability, sum(support) / len(support), min(support)]
