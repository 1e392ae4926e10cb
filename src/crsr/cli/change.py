"""`crsr change`: say what changed between two dates."""

import argparse

from crsr.cli.map import add_job_options, job_options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "before", metavar="BEFORE", help="the earlier imagery: anything that `crsr map` takes"
    )
    parser.add_argument("after", metavar="AFTER", help="the later imagery")
    parser.add_argument(
        "--before-dates",
        metavar="FROM/TO",
        help="take BEFORE's scenes from these days, and only AFTER's from those of --dates",
    )
    add_job_options(parser)


def run(args: argparse.Namespace) -> int:
    from crsr.change.compare import map_change

    summary = map_change(
        args.before, args.after, args.output, before_dates=args.before_dates, **job_options(args)
    )
    print(summary)
    return 1 if summary.failures else 0
