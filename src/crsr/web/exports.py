"""The files that the page downloads."""

import io
import tempfile
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
from fastapi import Response
from PIL import Image

from crsr.errors import UsageError
from crsr.imagery.picture import fill_gaps
from crsr.maps.formats.writers import FORMATS
from crsr.maps.layer import Layer
from crsr.maps.styles import Style, Swatch
from crsr.maps.writing import write_features
from crsr.reports.listing import csv_line
from crsr.web.drawing import Painter

_TRAINING_PIXELS = 512
_MARKS = Style("match", [Swatch(True, "yes", "#16a34a"), Swatch(None, "no", "#e11d48")])


def attachment(name: str, write: Callable[[Path], None]) -> Response:
    """The file that `write` makes, to be saved as `name`, which must be plain ASCII."""
    with tempfile.TemporaryDirectory(prefix="crsr-") as folder:
        write(path := Path(folder, name))
        format = FORMATS.get(path.suffix)
        headers = {"Content-Disposition": f'attachment; filename="{name}"'}
        media_type = format.media_type if format else "application/zip"
        return Response(path.read_bytes(), 200, headers, media_type)


def write_marks(layer: Layer, marks: Mapping[int, bool], path: Path) -> None:
    """The marked tiles, as `crsr find --examples` reads them."""
    if not marks:
        raise UsageError("no tile is marked")
    tiles = layer.tiles.select(["tile_id", "geometry"]).take(list(marks))
    table = tiles.add_column(1, "match", pa.array(list(marks.values()), pa.bool_()))
    write_features(path, table, layer.crs, style=_MARKS)


def write_corrections(
    layer: Layer, painter: Painter, captions: Mapping[int, str], path: Path
) -> None:
    """A zip of the corrected tiles' pictures and `captions.csv`, a dataset for `crsr train`."""
    if not captions:
        raise UsageError("no caption is corrected")
    # Without a split, `train` would hold some of these few back for testing.
    lines, left_out = [csv_line(["image", "caption", "split"])], [csv_line(["tile_id", "caption"])]
    with zipfile.ZipFile(path, "w") as archive:
        for row, caption in sorted(captions.items()):
            if (picture := painter.tile(row, _TRAINING_PIXELS)) is None:
                left_out.append(csv_line([layer.tiles["tile_id"][row].as_py(), caption]))
                continue
            pixels, encoded = np.asarray(picture), io.BytesIO()
            Image.fromarray(fill_gaps(pixels[..., :3], pixels[..., 3] > 0)).save(encoded, "PNG")
            archive.writestr(name := f"images/{row}.png", encoded.getvalue())
            lines.append(csv_line([name, caption, "train"]))
        if len(lines) == 1:
            raise UsageError("a dataset needs the tiles' pictures, and their imagery is not shown")
        archive.writestr("captions.csv", "".join(lines))
        if len(left_out) > 1:
            archive.writestr("left-out-for-lack-of-imagery.csv", "".join(left_out))
