"""Scenes of two dates, and a stand-in model that sees each patch's mean colour."""

from types import SimpleNamespace

import numpy as np

from crsr.change.compare import map_change
from crsr.change.scoring import Scorer
from crsr.inference.captioner import Captioner
from crsr.inference.encoder import Encoded
from crsr.inference.heads.base import Findings
from crsr.maps.layer import Layer
from tests.fakes import COLOURS, FakeCaptioner, embed_colour
from tests.maps.scenes import TILE, write_scene

MEANINGS = {
    "red": ("buildings", ["houses", "buildings"]),
    "green": ("trees", ["trees"]),
    "blue": ("water", ["water"]),
    "yellow": ("bare_ground", ["bare_ground"]),
    "purple": ("other", ["cloud"]),
}
COVERS = ["buildings", "trees", "water", "bare_ground", "other", "grass", "cropland"]
# Tiles of 64 pixels are then the ground's squares of 150 m.
PLACE = {"west": 499_950, "north": 4_999_950, "pixel": 150 / TILE}
BEFORE = ("yellow green blue green green", "green red yellow blue red")
AFTER = ("red green blue green green", "green red yellow blue red")


class FakePipeline:
    def __init__(self, model):
        self._model, scorer = model, Scorer.bundled()
        checksum, blocks = scorer.trunk.split()
        config = SimpleNamespace(tower=SimpleNamespace(top_blocks=blocks))
        manifest = SimpleNamespace(backbone=SimpleNamespace(sha256=checksum), config=config)
        self.folder = SimpleNamespace(manifest=manifest)
        directions = np.random.default_rng(0).standard_normal((len(COLOURS), 64))
        tokens = directions @ scorer.space.axes.T
        self._tokens = (scorer.space.centre + scorer.space.spread * tokens).astype(np.float32)

    def load(self):
        pass

    def head(self, name):
        return self._caption

    def __call__(self, pictures, heads):
        self._model.look_at(len(pictures))
        pixels = np.stack([picture.pixels for picture in pictures])
        means = pixels.reshape(-1, 7, 32, 7, 32, 3).mean((2, 4)).reshape(-1, 49, 3)
        colours = np.abs(means[:, :, None] - list(COLOURS.values())).sum(-1).argmin(-1)
        found = []
        for picture, own in zip(pictures, colours, strict=True):
            tags = MEANINGS[list(COLOURS)[np.bincount(own).argmax()]][1]
            values = {"reason": picture.reason, "tags": dict.fromkeys(tags, 0.99), "label": tags[0]}
            cover = 255 * np.eye(len(COVERS), dtype=np.uint8)[own].ravel()
            found.append(Findings(values, {"cover": cover}))
        vectors = np.stack([embed_colour(mean.mean(0)) for mean in means])
        return Encoded(pixels, vectors, vectors, self._tokens[colours]), found

    def _caption(self, images, found):
        for findings in found:
            findings.values["caption"] = findings.values["label"]


class FakeComparer(FakeCaptioner):
    heads = ("domain", "tags", "cover", "grounded")
    _threads, _batch = 1, 8
    in_batches, _batches = Captioner.in_batches, Captioner._batches

    def __init__(self, most=None, **options):
        super().__init__()
        self.array_notes = {"cover": {"names": COVERS, "side": 7}}
        self.pipeline, self.looked_at, self._most = FakePipeline(self), 0, most

    def look_at(self, count):
        self.looked_at += count
        if self._most and self.looked_at > self._most:
            raise KeyboardInterrupt


def write_dates(folder, before=BEFORE, after=AFTER):
    rows = {"before": before, "after": after}
    return [write_scene(folder / f"{name}.tif", own, **PLACE) for name, own in rows.items()]


def run_change(before, after, output, **options):
    """The summary and the layer's records."""
    defaults = {"captioner": FakeComparer(), "tile_size": f"{TILE}px"}
    summary = map_change(before, after, output, **defaults | options)
    layer = Layer.open(output)
    return summary, layer.records(range(len(layer)))
