"""`crsr audit`: check datasets for damage, repeats and leaks."""

import argparse
import json

from crsr.cli.options import add_columns_option


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("datasets", nargs="+", metavar="DATASET", help="a caption file or folder")
    parser.add_argument(
        "--images",
        action="append",
        metavar="FOLDER",
        help="where the images are: once for all datasets, or once for each (default: beside it)",
    )
    parser.add_argument(
        "--format",
        choices=("text", "json"),
        default="text",
        help="a summary (the default), or every finding as JSON",
    )
    add_columns_option(parser)


def run(args: argparse.Namespace) -> int:
    from crsr.datasets.auditing import audit

    report = audit(*args.datasets, images=args.images or (), columns=args.columns)
    print(json.dumps(report.to_dict(), indent=2) if args.format == "json" else report)
    return 0
