"""The `crsr` command: parses, dispatches, and turns errors into exit statuses."""

import argparse
import glob
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from crsr.errors import CrsrError, UsageError
from crsr.version import __version__

# Each is a module of this package with `configure(parser)` and `run(args) -> int`.
COMMANDS = {
    "caption": "describe images in words",
    "map": "turn whole scenes into a layer of captioned tiles",
    "search": "find a layer's tiles by describing them",
    "report": "write a layer as one page to send to a colleague",
    "find": "find every region that holds a thing, and measure it",
    "change": "say what changed between two dates",
    "serve": "open the browser page and its JSON API",
    "train": "train a model on captioned images",
    "evaluate": "score a model or a predictions file",
    "audit": "check datasets for damage, repeats and leaks",
}
PATH_LISTS = {"images", "scenes", "datasets"}
"""The arguments, of any command, that take several paths."""


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="crsr", description="Describe aerial and satellite images in words."
    )
    parser.add_argument("--version", action="version", version=f"crsr {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        if argv and argv[0] == name:
            module = import_module(f"crsr.cli.{name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    if sys.platform == "win32":  # Its shells leave wildcards to the program.
        for name in PATH_LISTS & vars(args).keys():
            if isinstance(paths := getattr(args, name), list):
                setattr(args, name, [match for path in paths for match in _matches(path)])
    return args


def _matches(pattern: str) -> list[str]:
    """On Windows, brackets are ordinary letters of a name."""
    return sorted(glob.glob(pattern.replace("[", "[[]"))) or [pattern]  # noqa: PTH207


def main(argv: Sequence[str] | None = None) -> int:
    args = parse(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Files and pipes get UTF-8 on every system. A terminal that lacks a letter is no error.
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    log, to_stderr = logging.getLogger("crsr"), logging.StreamHandler()
    log.addHandler(to_stderr)
    log.setLevel(logging.INFO)
    try:
        status: int = args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes stdout again on exit, which would print a second error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        log.error("crsr: interrupted")
        return 130
    except (CrsrError, OSError) as error:
        log.error("crsr: %s", error)
        return 2 if isinstance(error, UsageError) else 1
    finally:
        log.removeHandler(to_stderr)
    return status
