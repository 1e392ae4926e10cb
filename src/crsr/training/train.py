"""Every stage of training, from caption files to a model folder."""

import logging
import os
import shutil
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from crsr.config import PRESETS, Config, with_settings
from crsr.datasets.reading import read_datasets
from crsr.errors import InputError, UsageError
from crsr.files import (
    atomic_path,
    cache_folder,
    digest_of,
    protect_inputs,
    prune_cache,
    refuse_to_replace,
)
from crsr.inference.folder import FILES, MANIFEST, ModelFolder
from crsr.networks.engine import device_named
from crsr.training.caption.feature_file import FeatureFile
from crsr.training.caption.features import feature_file
from crsr.training.caption.neighbours import neighbour_tensors
from crsr.training.domain import domain_tensors
from crsr.training.handoff import FEATURES, WEIGHTS, train_captioner
from crsr.training.packaging import LOG, write_model
from crsr.training.run import Run, stage
from crsr.training.stages import Result, read_result

log = logging.getLogger(__name__)

File = str | os.PathLike[str]

ADAPTING_SCHEDULE = {"epochs": 10, "warmup_steps": 20}


def train(
    datasets: File | Sequence[File],
    output: File,
    *,
    preset: str | None = None,
    config: File | Mapping[str, Any] | None = None,
    init: File | None = None,
    seed: int = 0,
    images: Sequence[File] = (),
    device: str | None = None,
    handoff: File | None = None,
    overwrite: bool = False,
    command: str | None = None,
) -> Path | None:
    """Train on caption files and write a model folder. Called again after a kill, it resumes.

    `config` is a TOML file or a mapping of settings that replace the preset's. `init` is a model
    to adapt. With `handoff`, the first call only writes a feature file there and returns None.
    """
    output = Path(output)
    paths = [datasets] if isinstance(datasets, str | os.PathLike) else datasets
    _check_output(output, overwrite)
    protect_inputs(output, [init, config, *paths])
    if init and (preset or handoff):
        raise UsageError("--init keeps that model's settings: leave out --preset and --handoff")
    if not 0 <= seed < 2**32:
        raise UsageError(f"the seed must be from 0 to {2**32 - 1}")
    parent = ModelFolder.open(init) if init else None
    settings = _settings(preset or "default", config, parent)
    run = Run(read_datasets(paths, images=images), settings, seed, device_named(device), parent)

    data, heads = feature_file(run)
    captioner = _handed_off(data, Path(handoff)) if handoff else _captioner(run, data)
    if captioner is None:
        return None
    heads |= neighbour_tensors(run, data, heads["basis"].shape[1]) | domain_tensors(run)
    tensors = {"clip_delta": run.retriever[0], "heads": heads, "captioner": captioner[0]}
    history = run.retriever[1] + captioner[1]
    with atomic_path(output.absolute()) as partial:
        write_model(partial, run, data, tensors, history, command)
        _check_output(output, overwrite)
        if replacing := output.exists():  # The old model is kept until the new one is in place.
            old = output.rename(output.with_name(f".{output.name}.replaced-{os.getpid()}"))
    if replacing:
        shutil.rmtree(old)
    prune_cache()
    log.info("Encoded images stay in %s for later runs; it is safe to delete.", cache_folder())
    return output


def _captioner(run: Run, data: FeatureFile) -> Result:
    weights = run.init.tensors("captioner") if run.init else None
    key = digest_of(run.key, data.key)
    return stage("captioner", key, lambda saved: train_captioner(data, run.device, saved, weights))


def _handed_off(data: FeatureFile, folder: Path) -> Result | None:
    if (folder / WEIGHTS).exists():
        return read_result(folder / WEIGHTS, data.key)
    data.save(folder / FEATURES)
    log.info("Run `python -m crsr.training.handoff %s`, then this command again.", folder)
    return None


def _settings(
    preset: str, config: File | Mapping[str, Any] | None, parent: ModelFolder | None
) -> Config:
    if preset not in PRESETS:
        raise UsageError(f"there is no preset {preset!r}; choose from {', '.join(PRESETS)}")
    if isinstance(config, str | os.PathLike):
        try:
            config = tomllib.loads(Path(config).read_text(encoding="utf-8-sig"))
        except ValueError as error:
            raise InputError(str(config), f"not valid TOML in UTF-8: {error}") from error
    if parent is None:
        return with_settings(PRESETS[preset], config or {})
    base = with_settings(parent.manifest.config, {"schedule": ADAPTING_SCHEDULE})
    settings = with_settings(base, config or {})
    if replace(settings, schedule=base.schedule, decoding=base.decoding) != base:
        raise UsageError("with --init, only the [schedule] and [decoding] settings can change")
    return settings


def _check_output(output: Path, overwrite: bool) -> None:
    if (
        output.resolve() == Path.cwd()
        or output.is_symlink()
        or output.is_file()
        or output.is_mount()
    ):
        raise UsageError(f"{output} is a file, a link, a mount or this folder; name a new folder")
    names = {path.name for path in output.iterdir()} if output.exists() else set()
    if names - {MANIFEST, LOG, *FILES}:
        raise UsageError(f"{output} holds files that are not a model's; name a new folder")
    if names:
        refuse_to_replace(output, overwrite)
    nearest = next(folder for folder in output.absolute().parents if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise UsageError(f"{output} cannot be written: {nearest} is not a writable folder")
