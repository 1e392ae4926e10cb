from contextlib import ExitStack

import pytest

from crsr.web.app import create_app
from tests.fakes import FakeCaptioner
from tests.maps.scenes import run_map, write_scene
from tests.web.browsers import DESKTOP, Chromium, Firefox
from tests.web.serving import Site, running


@pytest.fixture(scope="session")
def quilt(tmp_path_factory):
    """A layer of five tiles: red, green and blue above yellow and purple."""
    folder = tmp_path_factory.mktemp("quilt")
    return run_map(write_scene(folder / "scene.tif"), folder / "quilt.gpkg").layer


# Not for the whole session: while Playwright runs, no other test can start an event loop.
@pytest.fixture(scope="module", params=[Chromium, Firefox], ids=["chromium", "firefox"])
def tab(request, tmp_path_factory):
    with request.param.started(tmp_path_factory.mktemp("downloads")) as tab:
        yield tab


@pytest.fixture
def visit(tab):
    """Starts a server and opens its page. A script error or a request elsewhere fails the test."""
    with ExitStack() as servers:

        def visit(layer=None, path="", *, size=DESKTOP, held=None, **options):
            site = Site(create_app(layer, **{"captioner": FakeCaptioner()} | options))
            site.address, site.held = servers.enter_context(running(site)), held
            servers.callback(setattr, site, "held", None)
            tab.resize(*size)
            tab.open(site.address + path)
            return site

        yield visit
        faults = tab.run("() => window.faults")
        tab.open("about:blank")
    assert faults == []
