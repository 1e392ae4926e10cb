"""Jobs on a real Ray cluster of two workers, which listens on loopback only."""

import importlib.util
import os
import shutil
import signal
import socketserver
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from crsr.errors import InputError, UsageError
from crsr.maps import jobs, planning
from crsr.maps.cluster import local_cluster
from crsr.maps.layer import Layer
from crsr.maps.search import search
from tests.change.dates import FakeComparer, run_change, write_dates
from tests.fakes import FakeCaptioner
from tests.maps.scenes import read_frame, run_map, save_frame, write_scene

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def requests_made():
    """What Ray's processes ask of the web. A proxy on loopback takes it, and passes nothing on."""
    asked = []

    class Proxy(socketserver.StreamRequestHandler):
        def handle(self):
            asked.append(self.rfile.readline())

    with (
        socketserver.TCPServer(("127.0.0.1", 0), Proxy) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for case in (str.lower, str.upper):
            patch.setenv(case("no_proxy"), "127.0.0.1,localhost")
            for name in ("http_proxy", "https_proxy"):
                patch.setenv(case(name), f"http://127.0.0.1:{server.server_address[1]}")
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
        yield asked
        server.shutdown()


@pytest.fixture(scope="module", autouse=True)
def cluster(requests_made):
    if not importlib.util.find_spec("ray"):
        pytest.skip("needs the ray extra")
    with local_cluster(num_cpus=2, object_store_memory=100_000_000):
        yield importlib.import_module("ray")


@pytest.fixture
def scenes(tmp_path, monkeypatch):
    monkeypatch.setattr(planning, "CHUNK_TILES", 3)
    monkeypatch.setattr(jobs, "BATCH_ROWS", 6)
    write_scene(tmp_path / "in" / "a.tif", ["red green blue", "black black black"] * 3)
    write_scene(tmp_path / "in" / "b.tif", crs="EPSG:32634")
    cut = write_scene(tmp_path / "in" / "cut.tif")
    cut.write_bytes(cut.read_bytes()[:-9000])
    return tmp_path / "in"


def load_noting_each_load(folder, *, one_dies=False, **options):
    class Mortal(FakeCaptioner):
        def describe(self, *args):
            if one_dies and self.captioned == 4 and not (folder / "died").exists():
                (folder / "died").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return super().describe(*args)

    with (folder / "loads").open("a") as loads:
        print(os.getpid(), file=loads)
    return Mortal()


def refuse_to_load(**options):
    raise InputError("my-model", "is damaged")


@pytest.mark.parametrize("one_dies", [False, True])
def test_ray_makes_the_layer_that_one_process_does(scenes, tmp_path, one_dies):
    alone = run_map(scenes, tmp_path / "alone.parquet")
    output, options = tmp_path / "ray.parquet", {"folder": tmp_path, "one_dies": one_dies}
    summary = run_map(
        scenes, output, captioner=load_noting_each_load, model_options=options, ray=True
    )
    assert (tmp_path / "died").exists() == one_dies
    loads = (tmp_path / "loads").read_text().split()
    assert len(loads) == len(set(loads)) <= 3 + one_dies
    assert (summary.tiles, summary.skipped) == (alone.tiles, alone.skipped) == (14, 10)
    assert list(map(str, summary.failures)) == list(map(str, alone.failures))
    assert len(list(output.glob("part-*.parquet"))) == 3
    layer, expected = Layer.open(output), Layer.open(alone.layer)
    assert layer.tiles.equals(expected.tiles)
    assert (layer.embeddings.codes == expected.embeddings.codes).all()

    frame = read_frame(output)
    assert frame.equals(read_frame(alone.layer))
    shutil.rmtree(output)
    save_frame(frame.iloc[3:].assign(note="seen"), output)
    assert search(output, "yellow", captioner=FakeCaptioner())[0].caption == "a yellow field"


def test_a_model_that_does_not_load_is_the_error(scenes, tmp_path):
    with pytest.raises(InputError, match=r"^my-model: is damaged$"):
        run_map(scenes, tmp_path / "t.parquet", captioner=refuse_to_load, ray=True)


def test_a_loaded_model_cannot_be_sent(scenes, tmp_path):
    with pytest.raises(UsageError, match="cannot go to Ray"):
        run_map(scenes, tmp_path / "t.parquet", ray=True)


def test_a_new_clusters_workers_have_the_users_home(scenes, tmp_path):
    program = """
import sys
from pathlib import Path
from crsr import map_scenes
from tests.change.dates import FakeComparer, run_change, write_dates
from tests.fakes import FakeCaptioner

def load(**options):
    Path("~/loaded").expanduser().touch()
    return FakeCaptioner()

print(map_scenes(sys.argv[1], sys.argv[2], captioner=load, ray=True).tiles)
"""
    (home := tmp_path / "home").mkdir()
    call = [sys.executable, "-c", program, scenes / "b.tif", tmp_path / "t.gpkg"]
    printed = subprocess.check_output(call, env=os.environ | {"HOME": str(home)}, text=True)
    assert int(printed.split()[-1]) > 0
    assert (home / "loaded").exists()


def test_ray_is_not_started_where_it_would_face_the_network(cluster, monkeypatch):
    monkeypatch.setattr(cluster.util, "get_node_ip_address", lambda: "192.0.2.1")
    with pytest.raises(UsageError, match="imported before"), local_cluster():
        pass


def test_the_cluster_is_private_and_has_contacted_nobody(cluster, requests_made):
    assert [node["NodeManagerAddress"] for node in cluster.nodes()] == ["127.0.0.1"]
    assert requests_made == []


def test_two_dates_are_compared_as_in_one_process(tmp_path):
    dates = write_dates(tmp_path)
    _, records = run_change(*dates, tmp_path / "ray.gpkg", captioner=FakeComparer, ray=True)
    assert records == run_change(*dates, tmp_path / "here.gpkg")[1]
