import importlib
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent.parent / "benchmarks"
SCRIPTS = sorted(path.stem for path in FOLDER.glob("*.py") if "def main(" in path.read_text())


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_benchmark_script_still_imports(name):
    assert callable(importlib.import_module(f"benchmarks.{name}").main)
