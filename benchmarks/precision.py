"""How much CIDEr int8 and half precision keep of float32's, on validation data.

    python -m benchmarks.precision DATA

Without a GPU, half precision is emulated: values are stored in float16 and summed in float32.
"""

import argparse
import json
from contextlib import nullcontext
from pathlib import Path

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.data import REPORTED, model_for_validation, validation_entries
from benchmarks.paired import compared, scored
from crsr import Captioner
from crsr.inference.folder import ModelFolder
from crsr.inference.pipeline import Pipeline
from crsr.networks.devices import device_named
from crsr.networks.encoder import TorchEncoder


class SumsInFloat32(TorchDispatchMode):
    """Matrix products as a GPU does them. Most CPUs are far too slow at them in float16."""

    PRODUCTS = (torch.ops.aten.mm, torch.ops.aten.addmm, torch.ops.aten.bmm)

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function.overloadpacket in self.PRODUCTS and args[0].dtype == torch.float16:
            return function(*(tensor.float() for tensor in args), **kwargs or {}).half()
        return function(*args, **kwargs or {})


class HalfEncoder(TorchEncoder):
    def __init__(self, folder: ModelFolder) -> None:
        super().__init__(folder, device_named(None))
        self.half = True

    def encode_images(self, pixels):
        with SumsInFloat32() if self.device.type == "cpu" else nullcontext():
            return super().encode_images(pixels)


def in_half_precision(model: ModelFolder) -> Captioner:
    pipeline = Pipeline(model, HalfEncoder(model), model.manifest.config.decoding)
    return Captioner(pipeline, threads=1, batch=32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    model = model_for_validation()
    exact = Captioner.load(model, exact=True)
    cheaper = {"int8": Captioner.load(model), "half": in_half_precision(model)}
    for name in REPORTED:
        entries = validation_entries(data, name)
        paths = [entry.path for entry in entries]
        base = scored(exact, entries, paths)
        for label, captioner in cheaper.items():
            result = compared(base, scored(captioner, entries, paths))
            print(name, label, json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
