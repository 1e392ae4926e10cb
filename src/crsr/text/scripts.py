"""Which writing systems crsr can take words from."""

import os
import re
from collections.abc import Iterable, Sequence

from crsr.errors import InputError

_LETTER = re.compile(r"[^\W\d_]")
_LATIN = re.compile(r"[A-Za-z\u00c0-\u024f\u1e00-\u1eff]")
# Thai and Lao, Tibetan, Burmese, Khmer, kana and Han: the scripts with no spaces between words.
_UNSPACED = re.compile(
    r"[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]"
)
# Thai does put spaces between phrases, which are longer than this.
_LONGEST_MEAN_WORD = 8
# So few captions move no score, and are no reason to refuse the rest.
_STRAY_SHARE = 0.005


def is_latin(texts: Iterable[str]) -> bool:
    """Whether at least half of the letters are of the Latin alphabet, as English's are."""
    text = "".join(texts)
    return text.isascii() or 2 * len(_LATIN.findall(text)) >= len(_LETTER.findall(text))


def check_spaced(captions: Sequence[str], source: str | os.PathLike[str]) -> None:
    """Raise `InputError` if captions do not part their words, as Chinese ones do not.

    Each would count as one word, so a caption one character from its reference would score 0.
    """
    unspaced = [
        caption
        for caption in captions
        if not caption.isascii()
        and 2 * len(_UNSPACED.findall(caption)) > len(_LETTER.findall(caption))
    ]
    run_together = [
        caption
        for caption in unspaced
        if " " not in caption or len(caption) > _LONGEST_MEAN_WORD * len(caption.split())
    ]
    if len(run_together) > max(len(unspaced) / 2, _STRAY_SHARE * len(captions)):
        cause = f"text with no spaces between its words is not supported: {run_together[0][:40]!r}"
        raise InputError(source, f"{cause}. Put spaces between the words, or translate it")
