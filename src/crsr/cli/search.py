"""`crsr search`: find a layer's tiles by describing them."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from crsr.cli import options
from crsr.reports.listing import marked, printable

if TYPE_CHECKING:
    from crsr.maps.layer import Layer
    from crsr.maps.search import Hit


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("layer", metavar="LAYER", type=Path, help="a layer from `crsr map`")
    # With `nargs="?"`, argparse would not find a query that comes after an option.
    parser.add_argument("query", metavar="[QUERY]", help="words, in quotes").required = False
    parser.add_argument("--like", metavar="IMAGE", help="find tiles that resemble this image")
    options.add_bands_option(parser)
    parser.add_argument(
        "--top", type=options.positive_int, default=10, metavar="N", help="hits (default: 10)"
    )
    parser.add_argument("--format", choices=("text", "jsonl"), default="text")
    parser.add_argument(
        "-o", "--output", metavar="LAYER", type=Path, help="also write them in any of map's formats"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace that layer if it exists")
    options.add_model_options(parser)


def run(args: argparse.Namespace) -> int:
    from crsr.maps.layer import Layer
    from crsr.maps.search import captioner_for, check_query, search, write_hits
    from crsr.maps.writing import check_destination

    check_query(args.query, args.like)
    if args.output:
        check_destination(args.output, overwrite=args.overwrite, inputs=[args.layer, args.like])
    layer = Layer.open(args.layer)
    captioner = captioner_for(layer, **options.model_options(args))
    hits = search(
        layer, args.query, like=args.like, top=args.top, bands=args.bands, captioner=captioner
    )
    if args.output:
        write_hits(layer, hits, args.output, overwrite=args.overwrite)
    for hit in hits:
        print(
            json.dumps(hit.to_dict()) if args.format == "jsonl" else printable(describe(hit, layer))
        )
    return 0


def describe(hit: "Hit", layer: "Layer") -> str:
    caption = marked(hit.values.get("caption") or "", hit.values.get("in_domain"))
    line = f"{hit.score:.3f}  {caption}  {hit.values.get('source') or ''}"
    if hit.bounds is None:
        return line
    return f"{line} at {layer.place_of(layer.polygons([hit.row])[0])}"
