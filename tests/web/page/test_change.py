"""A layer of changes on the map."""

import pytest

from tests.change.dates import run_change, write_dates
from tests.web.browsers import eventually

pytestmark = pytest.mark.slow

EARLIER_TILES = (
    "() => document.querySelectorAll('.leaflet-before-pane .leaflet-tile-loaded').length"
)


def test_both_dates_are_on_the_map_and_beside_a_listed_change(visit, tab, tmp_path):
    visit(run_change(*write_dates(tmp_path), tmp_path / "c.gpkg")[0].layer)
    eventually(lambda: tab.run(EARLIER_TILES))
    tab.click("#changes button", "Houses were built")
    tab.shows("#details figcaption", ["Before", "After"])
