"""A model at work: a batch of pictures through the encoder, and then through the heads."""

import threading
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from crsr.config import DecodingConfig
from crsr.errors import InputError, UsageError
from crsr.imagery.picture import Picture
from crsr.inference.encoder import Encoded, Encoder
from crsr.inference.folder import ModelFolder
from crsr.inference.heads import HEADS
from crsr.inference.heads.base import Findings, Head
from crsr.inference.manifest import ENCODER, MANIFEST, blaming


class Pipeline:
    """A head is loaded when it is first asked for, and run only then."""

    def __init__(self, folder: ModelFolder, encoder: Encoder, decoding: DecodingConfig) -> None:
        self.folder, self.encoder, self.decoding = folder, encoder, decoding
        self.kinds = {kind.name: kind for kind in HEADS if kind.name in folder.manifest.parts}
        if unknown := folder.manifest.parts.keys() - {ENCODER, *self.kinds}:
            cause = f"this crsr does not know its {', '.join(sorted(unknown))} head; upgrade crsr"
            raise InputError(folder.path / MANIFEST, cause)
        self._loaded: dict[str, Head] = {}
        self._loading = threading.Lock()

    def load(self, names: Collection[str] | None = None) -> list[Head]:
        """Get the encoder ready, with the named heads and those that they need; or with all."""
        wanted = set(self.kinds if names is None else names)
        for name, kind in reversed(self.kinds.items()):
            wanted.update(kind.needs if name in wanted else ())
        if missing := wanted - self.kinds.keys():
            raise UsageError(
                f"the model {self.folder.name} has no {', '.join(sorted(missing))} head; "
                f"it has {', '.join(self.kinds)}"
            )
        ordered = [name for name in self.kinds if name in wanted]
        with ThreadPoolExecutor(1) as beside:
            beside.map(self.head, [name for name in ordered if name not in self._loaded])
            self.encoder.load()  # It may mean a download, which Ctrl-C can stop on this thread.
        return [*map(self.head, ordered)]

    def head(self, name: str) -> Head:
        with self._loading, blaming(self.folder.path / MANIFEST):
            if name not in self._loaded:
                self._loaded[name] = self.kinds[name](self.folder, self.decoding)
            return self._loaded[name]

    def __call__(
        self, pictures: Sequence[Picture], heads: Sequence[Head]
    ) -> tuple[Encoded, list[Findings]]:
        """`pictures` are squares of the encoder's size, and `heads` are what `load` gave."""
        images = self.encoder.encode_images(np.stack([picture.pixels for picture in pictures]))
        found = [Findings({"reason": picture.reason}) for picture in pictures]
        for head in heads:
            head(images, found)
        return images, found
