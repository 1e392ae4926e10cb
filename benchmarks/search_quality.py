"""Search on RSICD test, beside stock CLIP.

    python -m benchmarks.search_quality DATA SCENE_CLASSES.csv

The CSV has the columns dataset, filename and scene. Both systems share CLIP's text tower.
"""

import argparse
import csv
import json
from pathlib import Path

import numpy as np

from benchmarks.data import dataset
from benchmarks.stock_clip import StockClip
from crsr import Captioner
from crsr.inference.folder import ModelFolder
from crsr.maps.embeddings import Embeddings

SPELLED_OUT = {
    "bareland": "bare land",
    "baseballfield": "baseball field",
    "denseresidential": "dense residential",
    "mediumresidential": "medium residential",
    "sparseresidential": "sparse residential",
    "railwaystation": "railway station",
    "storagetanks": "storage tanks",
}
# Another name for a scene. Those with a word that the model can write are left out when run.
OTHER_NAMES = {
    "airport": "aerodrome",
    "baseballfield": "ballpark",
    "beach": "surf",
    "church": "cathedral",
    "commercial": "skyscrapers",
    "denseresidential": "suburbia",
    "desert": "sahara",
    "farmland": "agriculture",
    "forest": "rainforest",
    "industrial": "warehouses",
    "meadow": "prairie",
    "mountain": "himalayas",
    "parking": "carpark",
    "playground": "athletics",
    "pond": "lagoon",
    "port": "marina",
    "railwaystation": "railyard",
    "river": "meander",
    "sparseresidential": "farmhouse",
    "stadium": "arena",
    "storagetanks": "refinery",
    "viaduct": "cloverleaf",
}


def precision_at_10(queries: np.ndarray, wanted: list, images: np.ndarray, scenes: np.ndarray):
    top = np.argsort(-(queries @ images.T), axis=1)[:, :10]
    return (scenes[top] == np.array(wanted)[:, None]).mean(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scene_classes", type=Path)
    parser.add_argument("--model")
    args = parser.parse_args()
    entries, captioner = dataset(args.data, "rsicd").split("test"), Captioner.load(args.model)
    with args.scene_classes.open() as file:
        scene_of = {row["filename"]: row["scene"] for row in csv.DictReader(file)}
    scenes, paths = np.array([scene_of[e.filename] for e in entries]), [e.path for e in entries]
    stored = Embeddings.quantise(captioner.embed_images(paths))
    systems = {
        "crsr": stored.codes * stored.scales[:, None],
        "stock CLIP": StockClip().embed(paths),
    }
    known = set(ModelFolder.open("benchmark").manifest.parts["caption"]["vocabulary"]["words"])
    unknown = {scene: name for scene, name in OTHER_NAMES.items() if name not in known}
    names = {scene: SPELLED_OUT.get(scene, scene) for scene in sorted(set(scenes))}
    sentences = {text: None for entry in entries for text in entry.captions}
    embedded = dict(zip(sentences, captioner.embed_text(list(sentences)), strict=True))
    queries = np.stack([embedded[text] for entry in entries for text in entry.captions])
    owners = np.repeat(np.arange(len(entries)), [len(entry.captions) for entry in entries])

    report = {"scene names": len(names), "unknown words": len(unknown), "sentences": len(queries)}
    for system, images in systems.items():
        figures = report[system] = {}
        for label, table in {"scene names": names, "unknown words": unknown}.items():
            texts = captioner.embed_text(list(table.values()))
            precision = precision_at_10(texts, list(table), images, scenes)
            figures[f"precision at 10, {label}"] = precision.mean()
            figures[f"worst {label}"] = sorted(zip(precision, table.values(), strict=True))[:4]
        scores = queries @ images.T
        ranks = (scores > scores[np.arange(len(owners)), owners, None]).sum(1)
        figures |= {f"recall at {k}": (ranks < k).mean() for k in (1, 5, 10)}
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
