"""Where the model runs: the interface, and this process as the only worker."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeAlias

from crsr.columns import Column
from crsr.maps.captioning import ChunkCaptioner, Part
from crsr.maps.planning import Chunk

if TYPE_CHECKING:
    from crsr.inference.captioner import Captioner

Loader: TypeAlias = "Callable[..., Captioner]"
"""Takes the keyword arguments of `Captioner.load`."""


def load_captioner(**options: Any) -> "Captioner":
    from crsr.inference.captioner import Captioner

    return Captioner.load(**options)


@dataclass(frozen=True)
class ModelFacts:
    """What a layer records about the model that made it."""

    name: str
    fingerprint: str
    beams: int
    rerank: bool
    encoder: str
    columns: tuple[Column, ...]
    array_notes: dict[str, dict[str, Any]]

    @classmethod
    def of(cls, captioner: "Captioner", kind: type[ChunkCaptioner]) -> Self:
        return cls(
            captioner.name,
            captioner.fingerprint,
            captioner.beams,
            captioner.rerank,
            captioner.encoder_fingerprint,
            kind.columns_for(captioner),
            captioner.array_notes,
        )


class Workers(Protocol):
    model: ModelFacts

    def parts(self, chunks: Sequence[Chunk]) -> Generator[Part, None, None]:
        """A part for each chunk, in any order."""


class ThisProcess:
    def __init__(self, captioner: "Captioner", kind: type[ChunkCaptioner]) -> None:
        self.model = ModelFacts.of(captioner, kind)
        self._worker = kind(captioner)

    def parts(self, chunks: Sequence[Chunk]) -> Generator[Part, None, None]:
        try:
            yield from self._worker.parts(chunks)
        finally:
            self._worker.close()
