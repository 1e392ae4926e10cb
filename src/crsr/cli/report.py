"""`crsr report`: a layer as one page that a colleague can open."""

import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("layer", metavar="LAYER", help="a layer from `crsr map` or `crsr search`")
    add("-o", "--output", metavar="PAGE.html", required=True, help="the page to write")
    add("--title", help="its heading (default: the layer's name)")
    add(
        "--trust-sources",
        action="store_true",
        help="read imagery from any file or URL that the layer names, VRTs included",
    )


def run(args: argparse.Namespace) -> int:
    from crsr.web.report import write_report

    write_report(args.layer, args.output, title=args.title, trust_sources=args.trust_sources)
    return 0
