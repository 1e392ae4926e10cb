import json

import pytest

from tests.imagery.range_server import serving


class Server:
    def __init__(self, host, folder):
        self.host, self.folder = host, folder

    def url(self, path, query=""):
        return f"http://{self.host}/{path}?{query}{'&' * bool(query)}token=secret"

    def misbehave(self, **faults):
        (self.folder / "faults.json").write_text(json.dumps(faults))
        (self.folder / "requests.log").write_text("")

    def requests(self):
        """For each: how many were then open, the method and the path."""
        return [line.split() for line in (self.folder / "requests.log").read_text().splitlines()]


@pytest.fixture(scope="session")
def running_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    with serving(folder, "tests.imagery.service_server") as host:
        yield Server(host, folder)


@pytest.fixture
def online(running_server, tmp_path, monkeypatch):
    """A well-behaved server on loopback, an empty cache, and short waits between tries."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("CRSR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("GDAL_HTTP_RETRY_DELAY", "0.01")
    monkeypatch.setattr("crsr.imagery.remote.RETRY_DELAY", 0.01)
    running_server.misbehave()
    return running_server
