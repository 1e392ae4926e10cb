"""Jobs that are cut short, and what the next run makes of them."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import rasterio.shutil

from crsr.errors import CrsrError
from crsr.maps import planning
from crsr.maps.layer import Layer
from tests.fakes import FakeCaptioner
from tests.maps.scenes import FORMATS, colours_of, names_in, read_frame, run_map, write_scene

ROWS = ["red green", "blue yellow", "green red", "yellow blue"]
KILLED_JOB = """
import os, signal, sys
from crsr.maps import planning, writing
from tests.fakes import FakeCaptioner
from tests.maps.scenes import run_map

def die(*args, **options):
    os.kill(os.getpid(), signal.SIGKILL)

class Dies(FakeCaptioner):
    def describe(self, *args):
        return die() if self.captioned == int(sys.argv[3]) else super().describe(*args)

planning.CHUNK_TILES, writing._hand_down = 2, die
run_map(sys.argv[1], sys.argv[2], captioner=Dies())
"""


class Interrupted(FakeCaptioner):
    def describe(self, *args):
        if self.captioned == 5:
            raise KeyboardInterrupt
        return super().describe(*args)


@pytest.fixture
def scene(tmp_path, monkeypatch):
    monkeypatch.setattr(planning, "CHUNK_TILES", 2)
    return write_scene(tmp_path / "a.tif", ROWS)


def interrupt(scene, output):
    with pytest.raises(KeyboardInterrupt):
        run_map(scene, output, captioner=Interrupted())
    assert not output.exists()


def finish(scene, output, model=None, **options):
    """Resume, check the layer against one made in one go, and count the tiles captioned."""
    model = model or FakeCaptioner()
    run_map(scene, output, captioner=model, **options)
    captioned = model.captioned
    run_map(scene, output.with_stem("clean"), captioner=model, **options)
    resumed, clean = Layer.open(output), Layer.open(output.with_stem("clean"))
    assert resumed.tiles.equals(clean.tiles)
    assert (resumed.embeddings.codes == clean.embeddings.codes).all()
    assert not list(output.parent.glob("*partial")) + list(output.parent.glob(".*"))
    return captioned


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
@pytest.mark.parametrize(("dies_after", "left"), [(5, 4), (99, 0)], ids=["captioning", "writing"])
def test_a_killed_job_resumes(scene, tmp_path, dies_after, left):
    command = [sys.executable, "-c", KILLED_JOB, scene, tmp_path / "t.gpkg", str(dies_after)]
    assert subprocess.run(command, cwd=Path(__file__).parents[2]).returncode == -signal.SIGKILL
    assert names_in(tmp_path) == ["a.tif", "t.gpkg.crsr-partial"]
    assert finish(scene, tmp_path / "t.gpkg") == left


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_job_resumes_wherever_the_disk_fills(scene, tmp_path, suffix):
    resource = pytest.importorskip("resource")
    output, model = tmp_path / f"t.{suffix}", FakeCaptioner("f" * 2000)
    limits, failures = resource.getrlimit(resource.RLIMIT_FSIZE), 0
    for room in [1000, *range(5000, 12_000, 500), 50_000, 100_000]:
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            run_map(scene, output, captioner=model)
            break
        except CrsrError as error:
            failures += "the same command resumes" in str(error)
            assert not output.exists()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert failures > 2
    if not output.exists():
        run_map(scene, output, captioner=model)
    assert colours_of(read_frame(output)) == " ".join(ROWS).split()
    assert model.captioned == 2 + 8  # Only the chunk that could not be saved is done twice.


def test_a_damaged_part_is_made_again(scene, tmp_path):
    interrupt(scene, tmp_path / "t.gpkg")
    part = next(tmp_path.glob("*partial/*.part"))
    part.write_bytes(part.read_bytes()[:500])
    assert finish(scene, tmp_path / "t.gpkg") == 6


def test_a_job_resumes_after_its_folder_moves(scene, tmp_path):
    interrupt(write_scene(tmp_path / "old" / "a.tif", ROWS), tmp_path / "old" / "t.gpkg")
    new = (tmp_path / "old").rename(tmp_path / "new")
    assert finish(new / "a.tif", new / "t.gpkg") == 4


@pytest.mark.parametrize(
    "change",
    [{"model": FakeCaptioner("other")}, {"model": FakeCaptioner(beams=1)}, {"bands": (3, 2, 1)}],
)
def test_other_settings_and_models_start_afresh(scene, tmp_path, change):
    interrupt(scene, tmp_path / "t.gpkg")
    assert finish(scene, tmp_path / "t.gpkg", **change) == 8


def test_a_changed_scene_starts_afresh(scene, tmp_path):
    interrupt(scene, tmp_path / "t.gpkg")
    write_scene(scene, ROWS[::-1])
    assert finish(scene, tmp_path / "t.gpkg") == 8


def test_a_mosaic_is_checked_by_its_pixels(scene, tmp_path):
    rasterio.shutil.copy(scene, tmp_path / "mosaic.vrt", driver="VRT")
    interrupt(tmp_path / "mosaic.vrt", tmp_path / "t.gpkg")
    write_scene(scene, ["blue blue", *ROWS[1:]])
    assert finish(tmp_path / "mosaic.vrt", tmp_path / "t.gpkg") == 6


def test_a_scene_that_fails_midway_goes_on_from_there(scene, tmp_path):
    rasterio.shutil.copy(scene, mosaic := tmp_path / "mosaic.vrt", driver="VRT")
    scene.write_bytes(scene.read_bytes()[:-10_000])
    with pytest.raises(CrsrError, match="no layer was written"):
        run_map(mosaic, tmp_path / "t.gpkg")
    write_scene(scene, ROWS)
    assert finish(mosaic, tmp_path / "t.gpkg") == 2


def test_a_scene_that_changes_during_the_job_is_left_out(scene, tmp_path):
    def load():
        write_scene(scene, ROWS[:3] * 2)
        return FakeCaptioner()

    scenes = [scene, write_scene(tmp_path / "b.tif", ["purple"])]
    summary = run_map(scenes, tmp_path / "t.gpkg", captioner=load)
    assert "changed while" in str(summary.failures[0])
    assert colours_of(read_frame(tmp_path / "t.gpkg")) == ["purple"]


def test_what_a_gis_leaves_beside_a_scene_costs_no_work(scene, tmp_path):
    def load():
        with rasterio.open(scene) as file:
            file.stats()
        with (
            rasterio.Env(TIFF_USE_OVR=True),
            rasterio.open(shutil.copy(scene, tmp_path / "b"), "r+") as copy,
        ):
            copy.build_overviews([2])
        (tmp_path / "b.ovr").rename(tmp_path / "a.tif.ovr")
        return model

    interrupt(scene, tmp_path / "t.gpkg")
    model = FakeCaptioner()
    assert run_map(scene, tmp_path / "t.gpkg", captioner=load).tiles == 8
    assert (tmp_path / "a.tif.aux.xml").exists()
    assert model.captioned == 4


def test_a_sidecar_that_masks_pixels_starts_afresh(scene, tmp_path):
    interrupt(scene, tmp_path / "t.gpkg")
    nodata = '<PAMRasterBand band="1"><NoDataValue>7</NoDataValue></PAMRasterBand>'
    (tmp_path / "a.tif.aux.xml").write_text(f"<PAMDataset>{nodata}</PAMDataset>")
    assert finish(scene, tmp_path / "t.gpkg") == 8


def test_a_second_run_on_one_output_is_turned_away(scene, tmp_path):
    def load():
        with pytest.raises(CrsrError, match="another crsr job is writing"):
            run_map(scene, tmp_path / "t.gpkg")
        return FakeCaptioner()

    assert run_map(scene, tmp_path / "t.gpkg", captioner=load).tiles == 8
