"""`crsr serve`: the browser page and its JSON API."""

import argparse
import logging

from crsr.cli.options import add_model_options, load_captioner, model_options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "layer", nargs="?", metavar="LAYER", help="a layer to browse, query and mark"
    )
    parser.add_argument(
        "--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)"
    )
    parser.add_argument(
        "--port", type=int, default=8000, help="0 takes any free port (default: %(default)s)"
    )
    parser.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="a host name to answer to, besides localhost and IP addresses; may be repeated",
    )
    parser.add_argument(
        "--trust-sources",
        action="store_true",
        help="show imagery from any file or URL that the layer names, VRTs included",
    )
    parser.add_argument(
        "--basemap",
        metavar="NAME_OR_URL",
        help="a web map to show under the layer, such as OpenStreetMap.Mapnik or an address with "
        "{z}, {x} and {y}; its server learns where you look (default: none)",
    )
    add_model_options(parser)


def run(args: argparse.Namespace) -> int:
    from crsr.maps.layer import Layer
    from crsr.maps.search import captioner_for
    from crsr.web.server import serve

    # Notes on how each upload and scene was read would fill the terminal.
    logging.getLogger("crsr.imagery").setLevel(logging.ERROR)
    layer = None if args.layer is None else Layer.open(args.layer)
    serve(
        layer,
        host=args.host,
        port=args.port,
        captioner=load_captioner(args)
        if layer is None
        else captioner_for(layer, **model_options(args)),
        allow_hosts=args.allow_host,
        trust_sources=args.trust_sources,
        basemap=args.basemap,
    )
    return 0
