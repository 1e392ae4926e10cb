"""A layer as one HTML file, for a colleague who has neither crsr nor the imagery."""

import json
import logging
import math
import os
import re
from collections import Counter
from typing import Any

import numpy as np
import shapely

from crsr.change.layers import BEFORE_SOURCE, is_change_layer, largest_first, style_of
from crsr.change.summary import ChangeSummary
from crsr.errors import InputError
from crsr.files import protect_inputs
from crsr.finding.measures import format_hectares
from crsr.finding.summary import summarise
from crsr.maps.colours import colour_of
from crsr.maps.formats.features import json_value
from crsr.maps.layer import Layer
from crsr.maps.schema import TILE_ID, declared_columns
from crsr.maps.styles import Style
from crsr.reports.html import check_report_path, write_page
from crsr.web.drawing import Painter
from crsr.web.earlier import Earlier
from crsr.web.plane import Plane, rings_of, sides_of
from crsr.web.snapshots import take_snapshots
from crsr.web.sources import Sources

log = logging.getLogger(__name__)

MAX_TILES = 100_000
PAGE_BYTES = 18_000_000
"""What the tiles and the imagery may take together, so that the page can be sent by email."""
_LEAST_IMAGERY_BYTES = 8_000_000


def write_report(
    layer: Layer | str | os.PathLike[str],
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    trust_sources: bool = False,
) -> None:
    """Write a page with a layer's imagery, tiles, captions and summary. It needs no network.

    It names scenes by their file names alone, and leaves out the columns that a user added.

    Args:
        layer: An open layer, or the path of one.
        path: The page. It replaces an earlier report, and no other kind of file.
        title: Its heading. By default, the layer's name.
        trust_sources: Read imagery from any file or URL that the layer names, VRTs included.

    Raises:
        UsageError: `path` holds something other than a report.
        InputError: The layer cannot be read, or has no tiles or more than `MAX_TILES`.
    """
    protect_inputs(path, [layer.path if isinstance(layer, Layer) else layer])
    check_report_path(path)
    if not isinstance(layer, Layer):
        layer = Layer.open(layer)
    if len(layer) > MAX_TILES:
        cause = (
            f"has {len(layer):,} tiles, and a report holds up to {MAX_TILES:,}; use `crsr serve`"
        )
        raise InputError(layer.path, cause)
    sources = Sources(layer, trusted=trust_sources)
    plane = Plane(layer, sources)
    style = style_of(layer)
    data = _describe_tiles(layer, plane, style) | {"scenes": _describe_scenes(sources, plane)}
    budget = max(PAGE_BYTES - len(_as_script(data)), _LEAST_IMAGERY_BYTES)
    budget -= 100 * len(sources.names)  # For each picture's box.
    earlier = Earlier(layer, trusted=trust_sources) if is_change_layer(layer) else None
    if earlier:
        budget = budget // 2 - 100 * len(earlier.sources.names)
        data["earlier"] = take_snapshots(earlier.plane, earlier.sources, earlier.painter, budget)
        data["order"] = largest_first(layer).tolist()
    data["pictures"] = take_snapshots(plane, sources, Painter(layer, sources, plane), budget)
    problems = [*sources.problems.values(), *(earlier.sources.problems.values() if earlier else ())]
    if problems:
        log.warning("no imagery for %d of the scenes, such as %r", len(problems), problems[0])
    counts = Counter(data["swatches"])
    write_page(
        "report.html",
        path,
        title=title or layer.path.stem,
        model=_file_name(layer.metadata["model"]["name"]),
        legend=[(n, swatch, counts[n]) for n, swatch in enumerate(style.legend) if counts[n]],
        has_two_dates=earlier is not None,
        scenes_not_shown=len(problems),
        data=_as_script(data),
        **_describe_summary(layer, len(sources.names)),
    )


def _describe_summary(layer: Layer, scenes: int) -> dict[str, Any]:
    if is_change_layer(layer):
        return _describe_change(layer)
    summary = summarise(layer)
    facts = {"Tiles": f"{len(layer):,}", "Scenes": f"{scenes:,}"}
    if summary.area_ha is not None:
        facts["Ground"] = format_hectares(summary.area_ha)
    facts |= _days(layer, "date", "Taken")
    covers = [
        (c.title, c.share, format_hectares(c.area_ha) if c.area_ha else "", colour_of(c.name))
        for c in summary.covers
        if c.share > 0
    ]
    return {"paragraph": str(summary), "facts": facts, "covers": covers}


def _describe_change(layer: Layer) -> dict[str, Any]:
    summary = ChangeSummary.of(layer)
    facts = {"Tiles": f"{len(layer):,}", "Changed": f"{summary.changed:,}"}
    facts |= _days(layer, "before_date", "Before") | _days(layer, "date", "After")
    return {"paragraph": summary.paragraph, "facts": facts, "covers": []}


def _days(layer: Layer, column: str, title: str) -> dict[str, str]:
    days = sorted({str(day) for day in layer.column(column).unique().drop_null().to_pylist()})
    return {title: days[0] if len(days) == 1 else f"{days[0]} to {days[-1]}"} if days else {}


def _describe_tiles(layer: Layer, plane: Plane, style: Style) -> dict[str, Any]:
    names = [c.name for c in declared_columns(layer.metadata) if c.name != TILE_ID.name]
    columns = {name: json_value(layer.tiles[name].to_pylist()) for name in names}
    for name in columns.keys() & {"source", BEFORE_SOURCE}:
        columns[name] = [source and _file_name(source) for source in columns[name]]
    sides = sides_of(plane.boxes)
    # To a thousandth of the smallest tile, which in a layer of the whole world is many digits.
    digits = 3 - math.floor(math.log10(sides[sides > 0].min(initial=1)))
    outlines = []
    for shape in plane.outlines(np.arange(len(layer))):
        rings = rings_of(np.array([shape])) or [shapely.get_coordinates(shape)]  # Or a point.
        outlines.append(
            [r[: max(1, len(r) - 1)].round(digits).ravel().tolist() for r in rings if len(r)]
        )
    return {
        "columns": columns,
        "outlines": json_value(outlines),
        "swatches": style.swatches_of(layer.tiles),
        "colours": [swatch.colour for swatch in style.legend],
        "opacity": style.opacity,
    }


def _describe_scenes(sources: Sources, plane: Plane) -> list[dict[str, Any]]:
    return [
        {"name": _file_name(name), "box": box.tolist()}
        for name, box in zip(sources.names, plane.scene_boxes, strict=True)
        if np.isfinite(box).all()
    ]


def _file_name(source: str) -> str:
    """Without the folders, which say who made it and where, and without any URL's query."""
    return re.split(r"[/\\]", source.partition("?")[0].rstrip("/\\"))[-1]


def _as_script(data: dict[str, Any]) -> str:
    """JSON that cannot end the element that holds it."""
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
