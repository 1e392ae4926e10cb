"""Choosing where PyTorch runs."""

import logging
import re

import torch

from crsr.errors import UsageError

log = logging.getLogger(__name__)


def device_named(name: str | None) -> torch.device:
    """The named device, checked; with no name, a GPU if there is one that works."""
    if name is None:
        try:
            return device_named("cuda" if torch.cuda.is_available() else "cpu")
        except UsageError as error:
            log.warning("%s; using the CPU", error)
            return torch.device("cpu")
    if not re.fullmatch(r"cpu|cuda(:\d{1,2})?", name):
        raise UsageError(f"there is no device {name!r}; choose cpu, cuda or cuda:N")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise UsageError(f"cannot use {name}: PyTorch sees {torch.cuda.device_count()} GPUs")
    try:  # A card can be counted and still be too old for this build, or lack a driver.
        torch.ones(2, 2, device=device).square().sum().item()
    except (RuntimeError, AssertionError) as error:
        cause = str(error).partition("\n")[0]
        raise UsageError(f"cannot use {name}: {cause}") from error
    return device
