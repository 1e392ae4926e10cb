"""`crsr train`"""

import argparse
import shlex
from pathlib import Path

from crsr.cli import options
from crsr.config import PRESETS
from crsr.errors import needs_extra


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("datasets", nargs="+", metavar="DATASET", help="caption files")
    add("-o", "--output", required=True, metavar="MODEL", help="the model folder to write")
    add("--preset", choices=PRESETS, help="default (compact) or paper (the published sizes)")
    add("--config", metavar="FILE.toml", help="settings that replace the preset's")
    add("--init", metavar="MODEL", help="adapt this model; `default` and `benchmark` are bundled")
    add("--seed", type=int, default=0, help="default: 0")
    add("--images", action="append", default=[], metavar="FOLDER", help="once, or once a dataset")
    add(
        "--reserve-val",
        action="append",
        default=[],
        metavar="DATASET",
        help="keep this dataset's val split for testing, and validate on a tenth of its train",
    )
    options.add_columns_option(parser)
    options.add_bands_option(parser)
    add("--device", help="cpu, cuda or cuda:N (default: a GPU if there is one)")
    add("--handoff", metavar="FOLDER", help="leave the captioner's stage to another machine")
    add("--overwrite", action="store_true", help="replace the model in MODEL")


def run(args: argparse.Namespace) -> int:
    with needs_extra("train", "crsr train"):
        from crsr.training.train import train

    given = {name: value for name, value in vars(args).items() if name != "run"}
    if model := train(**given, command=_command(args)):
        print(model)
    return 0


def _command(args: argparse.Namespace) -> str:
    """The call, for the model's record. Models are shared, so it names no folders."""
    words = ["crsr", "train", *(Path(dataset).name for dataset in args.datasets)]
    for option in ("output", "preset", "config", "init", "seed", "handoff"):
        if (value := getattr(args, option)) is not None:
            words += [f"--{option}", Path(str(value)).name]
    words += [w for path in args.reserve_val for w in ("--reserve-val", Path(path).name)]
    words += ["--bands", ",".join(map(str, args.bands))] if args.bands else []
    return shlex.join(words)
