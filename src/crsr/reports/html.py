"""What all HTML output shares: the templates, inline pictures, and writing a page safely."""

import base64
import io
import os
from functools import cache
from pathlib import Path

import jinja2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from crsr.errors import UsageError
from crsr.files import atomic_path
from crsr.records import LIKELY, Explanation

PICTURE_SIDE = 256
HEAT_LEVELS = 9
"""The strongest of the `crsr-heat-N` classes in card.css."""

_MARK = '<meta name="generator" content="crsr">'


def data_url(pixels: NDArray[np.uint8]) -> str:
    """A picture as a URL that needs no other file."""
    picture, encoded = Image.fromarray(pixels).convert("RGB"), io.BytesIO()
    picture.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    picture.save(encoded, "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()


def heat_levels(weights: NDArray[np.float32]) -> list[list[int]]:
    """Each weight's shade, in proportion to the largest."""
    largest = float(weights.max(initial=0)) or 1.0
    levels: list[list[int]] = np.rint(weights / largest * HEAT_LEVELS).astype(int).tolist()
    return levels


def dropped_yet_said(explanation: Explanation) -> list[str]:
    """What was dropped and is in the caption all the same, as some models' decoders allow."""
    return [word for word in explanation.dropped if word in explanation.words]


def readable(text: str) -> str:
    """`text` with the undecodable bytes that a file name may hold spelled out."""
    return text.encode(errors="backslashreplace").decode()


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("crsr.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(data_url=data_url, heat_levels=heat_levels, readable=readable)
    environment.filters.update(dropped_yet_said=dropped_yet_said)
    environment.globals.update(LIKELY=LIKELY)
    return environment


def check_report_path(path: str | os.PathLike[str]) -> None:
    """Refuse a path that holds anything but an earlier report, as in `--explain a.jpg b.jpg`."""
    path = Path(path)
    if path.is_file():
        with path.open("rb") as file:
            head = file.read(512)
        if not head or _MARK.encode() in head:
            return
    if path.exists():
        raise UsageError(f"{path} exists and is not a crsr report; give the report another name")


def write_page(template: str, path: str | os.PathLike[str], **values: object) -> None:
    """Render straight to disk, so that a page of any length takes little memory."""
    check_report_path(path)
    with atomic_path(Path(path)) as draft:
        templates().get_template(template).stream(values).dump(str(draft), encoding="utf-8")
