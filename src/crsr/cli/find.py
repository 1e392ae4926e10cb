"""`crsr find`: every region of a layer that holds a thing, and how much of it there is."""

import argparse
import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from crsr.errors import UsageError
from crsr.files import protect_inputs, refuse_to_replace
from crsr.reports.listing import csv_line, printable

if TYPE_CHECKING:
    from crsr.finding.findings import Findings

log = logging.getLogger(__name__)

LISTED = 20
"""The most regions that the text format lists."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("layer", metavar="LAYER", type=Path, help="a layer from `crsr map`")
    # With `nargs="?"`, argparse would not find a thing that comes after an option.
    parser.add_argument(
        "thing",
        metavar="[THING]",
        help='such as ponds or "houses near water"; with none, the whole layer is summarised',
    ).required = False
    parser.add_argument(
        "--examples",
        metavar="MARKS",
        type=Path,
        help="learn from a vector file of points or polygons, with yes or no in a `match` column",
    )
    parser.add_argument("--save", metavar="LESSON", type=Path, help="keep what the marks taught")
    parser.add_argument("--lesson", type=Path, help="use what --save kept, on this layer")
    parser.add_argument(
        "--threshold", metavar="P", type=float, help="the least probability (default: 0.5)"
    )
    parser.add_argument("--format", choices=("text", "jsonl", "csv"), default="text")
    parser.add_argument(
        "-o",
        "--output",
        metavar="REGIONS",
        type=Path,
        help="also write the regions, in any format of `crsr map`",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace files that exist")
    parser.add_argument("--model", help="the layer's model, if it is not a bundled one")


def run(args: argparse.Namespace) -> int:
    from crsr.finding.find import find
    from crsr.finding.summary import summarise
    from crsr.maps.layer import Layer
    from crsr.maps.search import captioner_for

    _check_files(args)
    layer = Layer.open(args.layer)
    captioner = captioner_for(layer, args.model) if args.model else None
    options = {name: getattr(args, name) for name in ("examples", "lesson", "threshold")}
    asked = [args.thing, args.output, *options.values()]
    if args.format == "text" and all(value is None for value in asked):
        print(summarise(layer, captioner=captioner))
        return 0

    found = find(layer, args.thing, captioner=captioner, **options)
    if args.output:
        found.write(args.output, overwrite=args.overwrite)
    if args.save and found.lesson:
        found.lesson.save(args.save, overwrite=args.overwrite)
    for line in _LINES[args.format](found):
        print(line)
    if args.format != "text" or not found.regions:
        log.info("%s", printable(str(found)))
    for note in found.notes:
        log.info("%s", printable(note))
    if found.quality:
        log.info("%s", found.quality)
        if places := [layer.place_of(shape) for shape in layer.polygons(found.mark_next)]:
            log.info("The best tiles to mark next are at: %s", "; ".join(places))
    return 0


def _check_files(args: argparse.Namespace) -> None:
    from crsr.maps.sidecar import sidecar_of
    from crsr.maps.writing import check_destination

    inputs = [args.layer, sidecar_of(args.layer), args.examples]
    if args.output:
        check_destination(args.output, overwrite=args.overwrite, inputs=[*inputs, args.lesson])
    if args.save:
        if not args.examples:
            raise UsageError("--save keeps what marks taught, so it needs --examples")
        if args.save.suffix.lower() != ".json":
            raise UsageError(f"{args.save}: a lesson's name ends in .json")
        protect_inputs(args.save, inputs)
        refuse_to_replace(args.save, args.overwrite)


def _text(found: "Findings") -> Iterator[str]:
    from crsr.finding.measures import format_hectares

    for region in found.regions[:LISTED]:
        area = "" if region.area_ha is None else f"  {format_hectares(region.area_ha):>10}"
        yield f"{region.probability:.2f}{area}  at {found.layer.place_of(region.polygon)}"
    if len(found.regions) > LISTED:
        yield f"and {len(found.regions) - LISTED:,} smaller, which -o and --format give too"
    if found.regions:
        yield printable(str(found))


def _jsonl(found: "Findings") -> Iterator[str]:
    return (json.dumps(region.to_dict()) for region in found.regions)


def _csv(found: "Findings") -> Iterator[str]:
    from crsr.finding.findings import COLUMNS

    names = [column.name for column in COLUMNS]
    yield csv_line([*names, "west", "south", "east", "north"]).rstrip()
    for region in found.regions:
        yield csv_line([*(getattr(region, name) for name in names), *region.bounds]).rstrip()


_LINES = {"text": _text, "jsonl": _jsonl, "csv": _csv}
