"""`crsr evaluate`"""

import argparse
import json
import logging

from crsr.cli.options import add_bands_option, add_columns_option, add_model_options, load_captioner
from crsr.errors import UsageError

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("dataset", metavar="DATASET", help="a file of captioned images, or of tagged ones")
    add("--split", help="test, val, train or all (default: test, or all if it names no splits)")
    add("--images", metavar="FOLDER", help="where the images are (default: beside DATASET)")
    add("--predictions", metavar="FILE", help="score these captions; needs no model or image")
    add("--against", metavar="FILE", help="a second system's predictions, for a paired test")
    add("--java", action="store_true", help="also run METEOR and SPICE, which give S_m (slow)")
    add("--corenlp", metavar="FOLDER", help="CoreNLP 3.6.0's jars, for SPICE; implies --java")
    add("--format", choices=("text", "json"), default="text", help="text (default) or json")
    add("--report", metavar="FILE.html", help="write a page of the cases, the worst first")
    add("--save-predictions", metavar="FILE", help="write the captions as JSON Lines")
    add("--overwrite", action="store_true", help="replace that file if it exists")
    add_columns_option(parser)
    add_bands_option(parser)
    add_model_options(parser)


def run(args: argparse.Namespace) -> int:
    from crsr.datasets.tagged import read_references
    from crsr.evaluation.evaluate import evaluate, usual_model

    runs_model = args.predictions is None
    if not runs_model and (args.model or args.beams or not args.rerank):
        raise UsageError("--predictions runs no model: leave out --model, --beams and --no-rerank")
    java = args.java or bool(args.corenlp)
    dataset = read_references(args.dataset, images=args.images, columns=args.columns)
    if runs_model:
        args.model = args.model or usual_model(dataset)
    result = evaluate(
        dataset,
        split=args.split,
        predictions=args.predictions,
        captioner=load_captioner(args) if runs_model else None,
        columns=args.columns,
        bands=args.bands,
        against=args.against,
        java=java,
        corenlp=args.corenlp,
        report=args.report,
        save_predictions=args.save_predictions,
        overwrite=args.overwrite,
    )
    if args.format == "json":
        print(json.dumps(result.to_dict(), indent=2))
    else:
        print(result)
        if not (java or dataset.is_tagged):
            log.info("Add --java for METEOR, SPICE and S_m.")
    return 0
