import httpx
import pytest
import uvicorn

from crsr.cli import serve
from crsr.cli.main import main
from crsr.web.server import listen
from tests.fakes import FakeCaptioner
from tests.web.serving import running


@pytest.fixture(autouse=True)
def fake_model(monkeypatch):
    monkeypatch.setattr(serve, "load_captioner", lambda args: FakeCaptioner())
    monkeypatch.setattr("crsr.Captioner.for_encoder", FakeCaptioner.for_encoder)


def test_the_command_prints_a_loopback_address_that_answers(quilt, monkeypatch, capsys):
    started = []
    with monkeypatch.context() as patch:
        patch.setattr(uvicorn.Server, "run", lambda server, sockets: started.append(server.config))
        assert main(["serve", str(quilt), "--port", "0"]) == 0
    assert capsys.readouterr().out.startswith("http://127.0.0.1:")
    with running(started[0].app) as address:
        assert httpx.get(f"{address}api/layer", trust_env=False).json()["tiles"] == 5


def test_a_port_in_use_is_named(capsys):
    with listen("127.0.0.1", 0) as taken:
        port = taken.getsockname()[1]
        assert main(["serve", "--port", str(port)]) == 1
    assert f"cannot listen on 127.0.0.1, port {port}" in capsys.readouterr().err


@pytest.mark.parametrize("options", [["--port", "70000"], ["--host", ""]])
def test_an_impossible_address_is_a_wrong_call(options):
    assert main(["serve", *options]) == 2


def test_a_missing_layer_is_named(tmp_path, capsys):
    assert main(["serve", str(tmp_path / "none.gpkg"), "--port", "0"]) == 1
    assert "none.gpkg: no such file" in capsys.readouterr().err
