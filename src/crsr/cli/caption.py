"""`crsr caption`: describe images in words."""

import argparse
import logging
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from crsr.cli import options
from crsr.errors import InputError, UsageError
from crsr.files import protect_inputs, refuse_to_replace
from crsr.reports.listing import FORMATS, Listing, format_of, open_listing, printable

if TYPE_CHECKING:
    from crsr.records import Caption

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("images", metavar="IMAGE_OR_FOLDER", nargs="+", help="files, URLs, or folders to walk")
    add("--format", choices=FORMATS, help="default: text, or what the name after -o implies")
    add("-o", "--output", metavar="FILE", type=Path, help="write the captions here, not to stdout")
    add("--overwrite", action="store_true", help="replace that file if it exists")
    add("--explain", metavar="REPORT.html", type=Path, help="write a page of each caption's steps")
    add(
        "--n-best",
        metavar="N",
        type=options.positive_int,
        default=0,
        help="also give the N likeliest captions, with their log-probabilities",
    )
    options.add_bands_option(parser)
    options.add_model_options(parser)


def run(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from crsr.imagery.finding import find_images

    _check_destinations(args)
    captioner = options.load_captioner(args)
    if args.n_best > captioner.beams:
        if args.beams:
            raise UsageError(f"--n-best {args.n_best} needs at least as many --beams")
        log.info("Searching with %d beams, to find as many captions", args.n_best)
        args.beams = args.n_best
        captioner = options.load_captioner(args)
    failures = 0

    def reported(results: Iterable["Caption | InputError"]) -> Iterator["Caption | InputError"]:
        nonlocal failures
        for result in results:
            if isinstance(result, InputError):
                failures += 1
                with tqdm.external_write_mode(file=sys.stderr):
                    log.error("crsr: %s", printable(str(result)))
            yield result

    # Captions that scroll past are their own progress report.
    is_quiet = not sys.stderr.isatty() or (args.output is None and sys.stdout.isatty())
    images = list(find_images(args.images))
    results = captioner.stream(images, bands=args.bands, explain=args.explain is not None)
    with tqdm(results, total=len(images), unit="image", leave=False, disable=is_quiet) as progress:
        _write(reported(progress), args)
    return 1 if failures else 0


def _check_destinations(args: argparse.Namespace) -> None:
    from crsr.imagery.finding import IMAGE_SUFFIXES, find_scenes

    if args.output and args.output.is_dir():
        raise UsageError(f"{args.output} is a folder; -o takes the name of a file")
    if args.output and args.output.is_file():
        from crsr.maps.sources import input_files

        scenes = [scene for scene in find_scenes(args.images) if not isinstance(scene, InputError)]
        protect_inputs(args.output, [args.model, *input_files(args.images, scenes)])
        # It may be a part of a mosaic, or the first of the files that `-o *.tif` stood for.
        if args.output.suffix.lower() in IMAGE_SUFFIXES:
            raise UsageError(f"{args.output} is an image; write the captions to another name")
        refuse_to_replace(args.output, args.overwrite)
    if args.explain:
        from crsr.reports.html import check_report_path

        check_report_path(args.explain)
        if args.output and args.output.resolve() == args.explain.resolve():
            raise UsageError(f"-o and --explain both name {args.output}")


def _write(results: Iterator["Caption | InputError"], args: argparse.Namespace) -> None:
    first = []
    for result in results:
        first.append(result)
        if not isinstance(result, InputError):
            break
    else:  # A run with no caption leaves no file, and replaces none.
        return
    with open_listing(args.output) if args.output else nullcontext(sys.stdout) as file:
        listing = Listing(file, args.format or format_of(args.output), args.n_best)

        def listed() -> Iterator["Caption | InputError"]:
            for result in chain(first, results):
                if not isinstance(result, InputError):
                    listing.write(result)
                yield result

        if args.explain:
            from crsr.reports.explanation import write_explanations

            write_explanations(listed(), args.explain)
        else:
            deque(listed(), maxlen=0)
