"""Putting a trained model in its folder, and harming no other file."""

import json
import os
import shutil
from pathlib import Path

from crsr.errors import UsageError
from crsr.files import atomic_path, refuse_to_replace
from crsr.inference.folder import ModelFolder
from crsr.inference.manifest import MANIFEST
from crsr.training.stages import History

LOG = "training_log.jsonl"


def check_output(output: Path, overwrite: bool) -> None:
    # `Path.is_mount` raises on Windows before Python 3.12.
    is_special = output.is_symlink() or output.is_file() or os.path.ismount(output)
    if is_special or output.resolve() == Path.cwd():
        raise UsageError(f"{output} is a file, a link, a mount or this folder; name a new folder")
    names = {path.name for path in output.iterdir()} if output.exists() else set()
    if names - {MANIFEST, LOG, *_listed_files(output)}:
        raise UsageError(f"{output} holds files that are not a model's; name a new folder")
    if names:
        refuse_to_replace(output, overwrite)
    nearest = next(folder for folder in output.absolute().parents if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise UsageError(f"{output} cannot be written: {nearest} is not a writable folder")


def write_model(model: ModelFolder, history: History, output: Path, overwrite: bool) -> None:
    with atomic_path(output.absolute()) as partial:
        model.write(partial)
        (partial / LOG).write_text("".join(json.dumps(record) + "\n" for record in history))
        check_output(output, overwrite)  # Training takes time.
        if replacing := output.exists():  # The old model is kept until the new one is in place.
            old = output.rename(output.with_name(f".{output.name}.replaced-{os.getpid()}"))
    if replacing:
        shutil.rmtree(old)


def _listed_files(folder: Path) -> set[str]:
    try:
        return set(json.loads((folder / MANIFEST).read_bytes())["sha256"])
    except (OSError, ValueError, LookupError, TypeError):
        return set()
