"""How a record shows itself in a notebook, without its module depending on `reports`."""

from collections.abc import Callable
from typing import Any

renderers: list[Callable[[Any], str]] = []
"""The package's top level, which stands above every other module, puts one here."""


def show(record: object) -> str | None:
    return renderers[-1](record) if renderers else None
