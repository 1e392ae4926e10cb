"""A stage's result on disk: tensors and a log, in one safetensors file named by its inputs.

A run that was killed therefore finds its own finished stages and checkpoints, and no other's.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from crsr.errors import InputError
from crsr.files import atomic_path, cache_folder, digest_of

# Part of every stage's key. Raise it when a stage would give another result.
STAGE_VERSION = 4

History = list[dict[str, Any]]
Result = tuple[dict[str, NDArray[Any]], History]


def stage(name: str, inputs: str, make: Callable[[Path], Result]) -> Result:
    """What `make(checkpoint)` gives, computed once for these inputs."""
    from filelock import FileLock  # Here, since a host that only trains the captioner may lack it.

    key = digest_of(STAGE_VERSION, inputs)
    path = cache_folder() / "stages" / f"{name}-{key}.safetensors"
    path.parent.mkdir(exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        return result_at(path, key, make)


def write_result(path: Path, result: Result, key: str) -> None:
    tensors = {name: np.ascontiguousarray(value) for name, value in result[0].items()}
    with atomic_path(path) as partial:
        save_file(tensors, partial, {"key": key, "history": json.dumps(result[1])})


def read_result(path: Path, key: str) -> Result:
    try:
        with safe_open(path, framework="numpy") as file:
            notes, names = file.metadata() or {}, file.keys()
            if notes.get("key") != key:
                raise InputError(path, "made from other data or settings; delete it and run again")
            return {name: file.get_tensor(name) for name in names}, json.loads(notes["history"])
    except SafetensorError as error:
        raise InputError(path, f"damaged ({error}); delete it and run again") from error


def result_at(path: Path, key: str, make: Callable[[Path], Result]) -> Result:
    """Read the result at `path`, first calling `make(checkpoint)` if there is none."""
    if not path.exists():
        checkpoint = path.with_name(f"{path.name}.{key[:8]}.checkpoint")
        write_result(path, make(checkpoint), key)
        checkpoint.unlink(missing_ok=True)
    return read_result(path, key)
