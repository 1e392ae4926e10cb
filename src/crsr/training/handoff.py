"""The captioner's stage on its own, so that it can run on another machine:

    python -m crsr.training.handoff FOLDER

reads FOLDER/features.npz and writes FOLDER/captioner.safetensors.
"""

import argparse
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray

from crsr.networks.devices import device_named
from crsr.training.caption.feature_file import FeatureFile
from crsr.training.caption.network import CaptionerStage
from crsr.training.stages import Result, result_at

FEATURES, WEIGHTS = "features.npz", "captioner.safetensors"


def train_captioner(
    data: FeatureFile,
    device: torch.device,
    checkpoint: Path | None = None,
    init: Mapping[str, NDArray[Any]] | None = None,
) -> Result:
    stage = CaptionerStage(data, device)
    if init:
        own = stage.network.state_dict()
        stage.start_from({name: torch.tensor(value) for name, value in init.items() if name in own})
    history = stage.run(checkpoint)
    return {name: t.half().cpu().numpy() for name, t in stage.network.state_dict().items()}, history


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the captioner from a feature file.")
    parser.add_argument("folder", type=Path, help="as given to `crsr train --handoff`")
    folder = parser.parse_args().folder
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    data = FeatureFile.load(folder / FEATURES)
    device = device_named(None)
    result_at(folder / WEIGHTS, data.key, lambda saved: train_captioner(data, device, saved))


if __name__ == "__main__":
    main()
