"""Measuring in a new process, so that one figure does not colour the next."""

import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path


def in_own_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_megabytes(who: int = resource.RUSAGE_SELF) -> float:
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def run_crsr(*arguments: str | Path) -> tuple[float, float]:
    """A command's seconds and peak megabytes."""
    # A child starts with its parent's peak memory, so this file is run as a small go-between.
    printed = subprocess.check_output([sys.executable, __file__, *arguments])
    seconds, megabytes = map(float, printed.split())
    return seconds, megabytes


if __name__ == "__main__":
    started = time.perf_counter()
    command = [sys.executable, "-m", "crsr", *sys.argv[1:]]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    print(time.perf_counter() - started, peak_megabytes(resource.RUSAGE_CHILDREN))
