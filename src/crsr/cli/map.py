"""`crsr map`: turn whole scenes into a layer of captioned tiles."""

import argparse
import re
from typing import Any

from crsr.cli import options

MOST_SUMMARISED = 250_000
"""Tiles. A summary holds the whole layer in memory, which mapping never does."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "scenes",
        metavar="SCENE_OR_FOLDER",
        nargs="+",
        help="rasters, folders, archives, URLs, STAC items, catalogues or APIs, or map services",
    )
    add_job_options(parser)


def add_job_options(parser: argparse.ArgumentParser) -> None:
    """Those that `crsr change` has too."""
    # Before Python 3.14, argparse takes a western box such as `-115.3,36.1,...` for an option.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    parser.add_argument(
        "-o",
        "--output",
        metavar="LAYER",
        required=True,
        help="a .gpkg, .parquet, .geojson, .fgb, .kml, .csv or .shp file",
    )
    parser.add_argument(
        "--tile-size",
        metavar="SIZE",
        help="a tile's side, as 150m or 256px (default: chosen from the ground resolution)",
    )
    parser.add_argument(
        "--overlap",
        type=float,
        default=0.0,
        metavar="FRACTION",
        help="the share of its side that a tile has in common with the next (default: 0)",
    )
    options.add_bands_option(parser)
    parser.add_argument(
        "--aoi",
        metavar="FILE_OR_BOX",
        help="map only the tiles that meet a vector file's shapes, or WEST,SOUTH,EAST,NORTH",
    )
    parser.add_argument(
        "--grid",
        choices=("scene", "ground"),
        help="count tiles from each scene's corner, or fix them to the ground so that flights "
        "share them (default: scene, but ground for a world-wide service or for change)",
    )
    parser.add_argument(
        "--no-mosaic",
        dest="mosaic",
        action="store_false",
        help="tile adjoining files one by one, not as one scene",
    )
    parser.add_argument(
        "--dates",
        metavar="FROM/TO",
        help="take only scenes of these days, as 2020, 2020-06/2020-08 or 2020-06-15/..",
    )
    parser.add_argument(
        "--max-cloud", type=float, metavar="PERCENT", help="take only STAC items this clear"
    )
    parser.add_argument(
        "--max-requests",
        type=options.positive_int,
        metavar="N",
        help="refuse a job that would send map services more requests (default: 10,000)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the layer if it exists")
    parser.add_argument(
        "--ray",
        nargs="?",
        const=True,
        default=False,
        metavar="ADDRESS",
        help="run on the Ray cluster at ADDRESS, or on a new one on this machine",
    )
    options.add_model_options(parser)


def job_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments of `map_scenes`."""
    from crsr.maps.settings import MAX_REQUESTS

    names = "tile_size overlap bands aoi grid mosaic dates max_cloud overwrite ray"
    return {name: getattr(args, name) for name in names.split()} | {
        "max_requests": args.max_requests or MAX_REQUESTS,
        "model_options": options.model_options(args),
    }


def run(args: argparse.Namespace) -> int:
    from crsr.finding.summary import summarise
    from crsr.maps.mapping import map_scenes

    summary = map_scenes(args.scenes, args.output, **job_options(args))
    print(summary)
    if summary.tiles > MOST_SUMMARISED:
        print(f"For a summary of what it shows, run: crsr find {summary.layer}")
    elif paragraph := str(summarise(summary.layer)):
        print(paragraph)
    return 1 if summary.failures else 0
