import os

import pytest

from crsr import files
from crsr.errors import UsageError
from crsr.parallel import ordered_map


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    target = tmp_path / "result.txt"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), files.atomic_path(target) as partial:
        partial.write_text("new")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_cache_that_cannot_be_made_moves_to_a_private_folder(tmp_path, monkeypatch):
    (tmp_path / "home").write_text("a file, so nothing can be made in it")
    monkeypatch.setenv("CRSR_CACHE", str(tmp_path / "home" / "cache"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    folder = files.cache_folder()
    assert (folder.name, folder.stat().st_mode & 0o777) == (f"crsr-{os.getuid()}", 0o700)


def test_ordered_map_keeps_order_and_reads_only_a_little_ahead():
    numbers = iter(range(1000))
    results = ordered_map(str, numbers, threads=2)
    assert [next(results) for _ in range(3)] == ["0", "1", "2"]
    assert next(numbers) < 10


def test_pruning_takes_only_our_own_stale_files(tmp_path, monkeypatch):
    monkeypatch.setenv("CRSR_CACHE", str(tmp_path))
    key = "0a" * 16
    stale = [f"views/{key[:16]}/0a/{key}-3.npy", f"stages/features-{key}.safetensors"]
    kept = ["views/holiday.npy", "stages/notes.txt", f"stages/features-{key}.lock"]
    fresh = [f"graphs/{key}-{key[:16]}.onnx"]
    for name in stale + kept + fresh:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
        if name not in fresh:
            os.utime(tmp_path / name, (0, 0))
    files.prune_cache()
    left = {path for path in tmp_path.rglob("*") if path.is_file()}
    assert left == {tmp_path / name for name in kept + fresh}


@pytest.mark.parametrize(
    "output", ["a.tif", "link", "hard", "a.tfw", "a.tif.aux.xml", "model/model.json", "."]
)
def test_no_name_of_an_input_or_of_its_parts_is_an_output(tmp_path, monkeypatch, output):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model").mkdir()
    for name in ("a.tif", "a.tfw", "a.tif.aux.xml", "a.csv", "b.tfw", "model/model.json"):
        (tmp_path / name).touch()
    (tmp_path / "link").symlink_to("a.tif")
    (tmp_path / "hard").hardlink_to("a.tif")
    inputs = [None, (1, 2, 3, 4), "https://example.com/a.tif", tmp_path / "a.tif", "model"]
    with pytest.raises(UsageError, match="the input"):
        files.protect_inputs(output, inputs)
    for unrelated in ("a.csv", "b.tfw", "new.tif"):
        files.protect_inputs(unrelated, inputs)


def test_a_private_file_stays_private_when_it_is_replaced(tmp_path):
    (target := tmp_path / "result.txt").touch(0o600)
    with files.atomic_path(target) as partial:
        partial.write_text("new")
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o600)
