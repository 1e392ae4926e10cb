"""How layers look, down to the pixels that real QGIS draws."""

import json
import os
import re
import subprocess
from pathlib import Path

import pyarrow as pa
import pytest
import shapely
from PIL import Image, ImageColor
from pyproj import CRS

from crsr.maps.colours import ACCENT, LABELS, UNKNOWN, colour_of
from crsr.maps.styles import Style, Swatch
from crsr.maps.writing import write_features

SYSTEM_PYTHON = "/usr/bin/python3"
DRAW = """
import json, sys
from qgis.core import *
from qgis.PyQt.QtCore import QSize
app = QgsApplication([], False)
app.initQgis()
layer = QgsVectorLayer(sys.argv[1])
settings = QgsMapSettings()
settings.setLayers([layer])
settings.setExtent(layer.extent())
settings.setOutputSize(QSize(400, 100))
job = QgsMapRendererSequentialJob(settings)
job.start()
job.waitForFinished()
job.renderedImage().save(sys.argv[2])
context = QgsExpressionContext()
context.setFeature(next(layer.getFeatures()))
tip = QgsExpression.replaceExpressionText(layer.mapTipTemplate(), context)
print(json.dumps([[item.label() for item in layer.renderer().legendSymbolItems()], tip]))
"""
TILES = pa.table(
    {
        "caption": ["<b> & trees", "", "", ""],
        "label": ["Ann's \\ plot", "parking_lot", "parking_lot", None],
        "in_domain": [True, True, True, False],
        "change": [0.0, 0.5, 1.0, None],
        "geometry": shapely.to_wkb([shapely.box(x, 0, x + 1, 1) for x in range(4)]),
    }
)
RANGES = [Swatch((0.5, 1), "much", "#ff0000"), Swatch((0, 0.5), "little", "#0000ff")]
STYLES = {
    "labels": (
        Style.for_tiles([TILES]),
        ["parking lot", "Ann's \\ plot", "no label"],
        [colour_of("Ann's \\ plot"), LABELS["parking_lot"], LABELS["parking_lot"], UNKNOWN],
    ),
    "no labels": (
        Style.for_tiles([TILES.drop_columns("label")]),
        ["out of domain", "described"],
        [ACCENT, ACCENT, ACCENT, UNKNOWN],
    ),
    "ranges": (
        Style("change", [*RANGES, Swatch(None, "unknown", UNKNOWN)], tip="caption"),
        ["much", "little", "unknown"],
        ["#0000ff", "#ff0000", "#ff0000", UNKNOWN],
    ),
    "plain": (Style.plain("boats", tip="caption"), ["boats"], [ACCENT] * 4),
}


def test_every_tag_has_a_colour_of_its_own():
    guide = (Path(__file__).parents[2] / "tiles" / "guide.md").read_text()
    tags = re.findall(r"^\| ([a-z_]+) \|", guide, re.MULTILINE)
    assert set(tags) <= set(LABELS)
    assert len({colour_of(tag) for tag in tags}) == len(tags) > 60


@pytest.mark.parametrize(("style", "legend", "colours"), STYLES.values(), ids=STYLES)
def test_kml_is_coloured_and_see_through(tmp_path, style, legend, colours):
    write_features(tmp_path / "t.kml", TILES, CRS(4326), style=style)
    text = (tmp_path / "t.kml").read_text("utf-8")
    fills = re.findall(r"<PolyStyle>\s*<color>(..)(..)(..)(..)<", text)
    assert [f"#{red}{green}{blue}" for _, blue, green, red in fills] == colours
    assert {int(alpha, 16) for alpha, *_ in fills} == {round(255 * style.opacity)}


@pytest.mark.slow
@pytest.mark.parametrize(("style", "legend", "colours"), STYLES.values(), ids=STYLES)
def test_qgis_opens_a_geopackage_styled(tmp_path, style, legend, colours):
    environment = {"QT_QPA_PLATFORM": "offscreen", "HOME": str(tmp_path), "PATH": os.defpath}
    finding = [SYSTEM_PYTHON, "-c", "import qgis"]
    if not Path(SYSTEM_PYTHON).exists() or subprocess.run(finding, env=environment).returncode:
        pytest.skip("QGIS (python3-qgis) is not installed")
    write_features(tmp_path / "t.gpkg", TILES, CRS(32633), style=style)
    command = [SYSTEM_PYTHON, "-c", DRAW, tmp_path / "t.gpkg", tmp_path / "map.png"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert json.loads(result.stdout or "null") == [legend, "&lt;b> &amp; trees"], result.stderr
    picture = Image.open(tmp_path / "map.png").convert("RGB")
    for number, colour in enumerate(colours):
        over_white = [255 + (x - 255) * style.opacity for x in ImageColor.getrgb(colour)]
        assert picture.getpixel((100 * number + 50, 50)) == pytest.approx(over_white, abs=2)
