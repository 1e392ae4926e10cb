"""Why the model said what it said: one card an image, for reports, notebooks and the browser."""

import os
from collections.abc import Iterable

from crsr.errors import InputError
from crsr.records import Caption
from crsr.reports.html import templates, write_page


def card_styles() -> str:
    """The cards' stylesheet. It touches nothing outside a card."""
    return templates().get_template("card.css").render()


def caption_card(caption: Caption, *, styled: bool = True) -> str:
    """An HTML fragment with the image, its caption and, if it has one, its explanation.

    A page that already has `card_styles()` passes `styled=False`.
    """
    return templates().get_template("fragment.html").render(record=caption, styled=styled)


def write_explanations(
    captions: Iterable[Caption | InputError], path: str | os.PathLike[str]
) -> None:
    """Write one self-contained page with a card for each caption, taking them one at a time.

    Args:
        captions: As `Captioner.stream` gives them. The files that failed are listed at the top.
        path: The page. It replaces an earlier report, and no other kind of file.

    Raises:
        UsageError: `path` holds something other than a report.
    """
    write_page("explanations.html", path, records=captions)
