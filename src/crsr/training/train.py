"""`crsr.train`: from caption files to a model folder."""

import logging
import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from crsr.config import PRESETS, Config, with_settings
from crsr.datasets.dataset import Dataset
from crsr.datasets.fields import Columns
from crsr.datasets.reading import read_datasets
from crsr.datasets.sources import Source
from crsr.errors import InputError, UsageError
from crsr.files import cache_folder, protect_inputs, prune_cache
from crsr.inference.folder import ModelFolder
from crsr.networks.devices import device_named
from crsr.training.from_captions import model_from_captions
from crsr.training.job import Job
from crsr.training.output import check_output, write_model
from crsr.training.stages import History
from crsr.training.taught import model_with_taught_words
from crsr.version import __version__

log = logging.getLogger(__name__)

File = str | os.PathLike[str]

ADAPTING_SCHEDULE = {"epochs": 10, "warmup_steps": 20}


def train(
    datasets: Source | Sequence[Source],
    output: File,
    *,
    preset: str | None = None,
    config: File | Mapping[str, Any] | None = None,
    init: File | None = None,
    seed: int = 0,
    images: Sequence[File] = (),
    columns: Columns | None = None,
    bands: Sequence[int] | None = None,
    reserve_val: Sequence[File] = (),
    device: str | None = None,
    handoff: File | None = None,
    overwrite: bool = False,
    command: str | None = None,
) -> Path | None:
    """Train on caption files and write a model folder. Called again after a kill, it resumes.

    Args:
        datasets: One or more caption files, image folders, DataFrames or lists of samples.
        output: The model folder to write.
        preset: "default", the compact network, or "paper", the published sizes.
        config: A TOML file, or a mapping, of settings that replace the preset's.
        init: A model to adapt: "default", "benchmark", a folder or a hub id.
        seed: The same seed, data and machine give the same model.
        images: Where the images are: one folder for all datasets, or one for each.
        columns: The names of the `image`, `caption` or `split` column, where they are unusual.
        bands: The bands to read as red, green and blue, counted from 1.
        reserve_val: Those of `datasets` whose `val` split is to be kept for testing. A tenth of
            their `train` validates in its place.
        device: "cpu", "cuda" or "cuda:N"; by default a GPU, if one works.
        handoff: A folder through which another machine trains the caption network.
        overwrite: Replace the model in `output`.
        command: The call, for the model's record of how it was made.

    Returns:
        `output`; or None from the first call with `handoff`, which only writes a feature file.

    Raises:
        UsageError: An option or a setting is wrong, or `output` holds something else.
        InputError: A caption file, an image or `init` cannot be used.
    """
    output = Path(output)
    protect_inputs(output, [config, init])
    check_output(output, overwrite)
    if init and (preset or handoff):
        raise UsageError("--init keeps that model's settings: leave out --preset and --handoff")
    if not 0 <= seed < 2**32:
        raise UsageError(f"the seed must be from 0 to {2**32 - 1}")
    parent = ModelFolder.open(init) if init else None
    settings = _settings(preset or "default", config, parent)
    read, where = read_datasets(datasets, images=images, columns=columns), device_named(device)
    protect_inputs(output, [dataset.path for dataset in read])
    reserved = _positions(reserve_val, read)

    if parent and "grounded" in parent.manifest.parts:
        if reserved:
            raise UsageError(
                f"adapting {parent.name} validates on nothing: leave out --reserve-val"
            )
        model, history = model_with_taught_words(parent, read, bands, where), History()
        model = model.with_parts(
            {}, config=replace(model.manifest.config, decoding=settings.decoding)
        )
    else:
        job = Job.of(read, settings, seed, where, parent, reserved=reserved, bands=bands)
        if not (trained := model_from_captions(job, Path(handoff) if handoff else None)):
            return None
        model, history = trained
    origin = parent and parent.manifest.training
    record = {"crsr": __version__, "command": command, "seed": seed, "started_from": origin}
    model = model.with_parts({}, training=record | model.manifest.training)
    write_model(model, history, output, overwrite)
    prune_cache()
    log.info("Encoded images stay in %s for later runs; it is safe to delete.", cache_folder())
    return output


def _positions(chosen: Sequence[File], datasets: Sequence[Dataset]) -> list[int]:
    resolved = [dataset.path.resolve() for dataset in datasets]
    for path in chosen:
        if Path(path).resolve() not in resolved:
            raise UsageError(f"--reserve-val names {path}, which is not one of the datasets")
    return [resolved.index(Path(path).resolve()) for path in chosen]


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
