"""The main commands, in an environment with the lowest versions that pyproject.toml allows."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx
import pytest

from tests import tiny

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("uv"), reason="needs uv")]

ROOT = Path(__file__).parent.parent
EXAMPLE = ROOT / "src" / "crsr" / "examples" / "example.tif"
EXTRAS = ("train", "serve", "geopandas")


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [need for extra in EXTRAS for need in project["optional-dependencies"][extra]]
    # Left to itself, uv raises a bound that cannot be installed, and the bound goes untested.
    pins = [
        re.sub(r"(\[.*\])?>=([\d.]+).*", r"==\2.*", n) for n in project["dependencies"] + extras
    ]
    folder = tmp_path_factory.mktemp("lowest")
    (folder / "pins.txt").write_text("\n".join(pins))
    subprocess.run(["uv", "venv", "-q", "--python", sys.executable, folder / "env"], check=True)
    install = ["uv", "pip", "install", "-q", "--python", folder / "env", "-c", folder / "pins.txt"]
    package = f"{ROOT}[{','.join(EXTRAS)}]"
    subprocess.run([*install, "--resolution", "lowest-direct", "--editable", package], check=True)
    yield folder / "env" / ("Scripts" if os.name == "nt" else "bin") / "python"
    shutil.rmtree(folder)


@pytest.fixture
def run(python, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The shared cache may hold graphs that newer libraries built.
    monkeypatch.setenv("CRSR_CACHE", str(python.parents[2] / "cache"))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # On a busy machine, more threads only wait.
    shutil.copy(EXAMPLE, tmp_path)

    def run(*arguments):
        result = subprocess.run([python, *arguments], capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


@pytest.fixture
def crsr(run):
    return lambda command: run("-m", "crsr", *command.split())


def test_an_analysts_commands(crsr, run):
    assert '"caption"' in crsr("caption example.tif --format jsonl --explain why.html")
    for layer in ("tiles.gpkg", "tiles.parquet", "tiles.geojson"):
        crsr(f"map example.tif -o {layer} --tile-size 256px")
        assert '"score"' in crsr(f"search {layer} trees --format jsonl")
    crsr("search tiles.gpkg trees --top 1 -o hit.kml")
    crsr("map example.tif -o part.gpkg --tile-size 256px --aoi hit.kml")
    assert int(run("-c", "import crsr; print(len(crsr.Layer.open('part.gpkg').to_geodataframe()))"))


def test_a_researchers_commands(crsr, tmp_path, monkeypatch):
    tiny.write_clip(tmp_path / "clip")
    tiny.write_dataset(tmp_path / "data")
    monkeypatch.setenv("CRSR_CLIP", str(tmp_path / "clip"))
    assert "6 test" in crsr("audit data/captions.csv")
    crsr("train data/captions.csv -o model --config data/settings.toml --device cpu")
    assert "CIDEr" in crsr("evaluate data/captions.csv --model model --report report.html")


def test_the_server(python, crsr):
    crsr("map example.tif -o tiles.gpkg --tile-size 256px")
    command = [python, "-m", "crsr", "serve", "tiles.gpkg", "--port", "0"]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, **output) as server:
        try:
            said = []
            for line in server.stdout:
                said.append(line)
                if address := re.search(r"http://127\.0\.0\.1:\d+", line):
                    break
            assert said and address, "".join(said)
            with httpx.Client(base_url=address[0], timeout=300, trust_env=False) as client:
                for path in ("/", "/docs", "/openapi.json", "/api/layer", "/api/search?q=trees"):
                    client.get(path).raise_for_status()
                upload = {"image": ("example.tif", EXAMPLE.read_bytes())}
                assert (
                    "caption" in client.post("/api/caption", files=upload).raise_for_status().text
                )
        finally:
            server.terminate()
