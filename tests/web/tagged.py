"""A stand-in for a model with tags and covers, to which each colour is a kind of ground."""

from dataclasses import replace

import numpy as np

from crsr.columns import Column
from tests.fakes import FakeCaptioner
from tests.maps.scenes import run_map

TAGS = ["houses", "grass", "water", "cropland", "airplanes", "trees"]
COVERS = ["buildings", "grass", "water", "cropland"]
GROUND = {
    "red": {"houses": 0.98, "trees": 0.3},
    "green": {"grass": 0.98, "trees": 0.85},
    "blue": {"water": 0.98},
    "yellow": {"cropland": 0.98, "airplanes": 0.04},
    "purple": {},
}


class TaggedCaptioner(FakeCaptioner):
    """The water of a blue tile lies in its left half."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        names = [column.name for column in self.columns]
        added = (Column(name, "text", name) for name in ("reason", "label", "tags"))
        self.columns = (*self.columns, *(column for column in added if column.name not in names))
        self.array_notes = {"tags": {"names": TAGS}, "cover": {"names": COVERS, "side": 2}}

    def describe(self, picture, explain):
        record = super().describe(picture, explain)
        colour = record.concepts[0]
        tags, cover = GROUND[colour], np.full((2, 2), list(GROUND).index(colour) % len(COVERS))
        if colour == "blue":
            cover[:, 1] = COVERS.index("grass")
        arrays = {
            "tags": np.array([round(255 * tags.get(tag, 0)) for tag in TAGS], np.uint8),
            "cover": (255 * np.eye(len(COVERS), dtype=np.uint8)[cover]).ravel(),
        }
        reason = None if record.in_domain else "not a photograph from above"
        return replace(
            record, tags=tags, label=next(iter(tags), None), reason=reason, arrays=arrays
        )


def map_tagged(scenes, output, **options):
    return run_map(scenes, output, **{"captioner": TaggedCaptioner()} | options).layer
