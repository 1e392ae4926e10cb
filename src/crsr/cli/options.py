"""Options that mean the same on every command."""

import argparse
import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crsr.inference.captioner import Captioner


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number of 1 or more, got {text!r}")
    return int(text)


def band_numbers(text: str) -> tuple[int, ...]:
    bands = tuple(positive_int(part.strip()) for part in text.split(","))
    if len(bands) not in (1, 3):
        raise argparse.ArgumentTypeError("give three bands (red, green, blue) or one (grey)")
    return bands


def add_bands_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--bands",
        type=band_numbers,
        metavar="R,G,B",
        help="the bands to read as red, green and blue, counted from 1; or one band, for grey",
    )


class _NameColumns(argparse.Action):
    """Gathers `ROLE=NAME[,ROLE=NAME...]` as the `columns` argument. A name may hold a comma."""

    def __call__(self, _: Any, args: argparse.Namespace, text: Any, __: Any = None) -> None:
        args.columns = args.columns or {}
        for pair in re.split(r",\s*(?=\w+=)", text):
            role, equals, name = pair.partition("=")
            if not equals:
                raise argparse.ArgumentError(self, f"expected ROLE=NAME, got {pair!r}")
            args.columns.setdefault(role, []).append(name)


def add_columns_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--columns",
        action=_NameColumns,
        metavar="ROLE=NAME,...",
        help="name the image, caption or split column, as in caption=text_en,split=fold; "
        "`evaluate` also takes prediction and against",
    )


def add_model_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("model")
    group.add_argument("--model", help="default, benchmark, a model folder or a hub id")
    group.add_argument("--device", default="cpu", help="cpu (default), cuda or cuda:N")
    group.add_argument("--beams", type=positive_int, help="beam width (default: the model's own)")
    group.add_argument(
        "--no-rerank",
        dest="rerank",
        action="store_false",
        help="take the likeliest beam, not the one with the best expected score",
    )


def model_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments of `Captioner.load`."""
    return {name: getattr(args, name) for name in ("model", "device", "beams", "rerank")}


def load_captioner(args: argparse.Namespace) -> "Captioner":
    from crsr.inference.captioner import Captioner

    return Captioner.load(**model_options(args))
