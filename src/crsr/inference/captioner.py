"""The public face of a model: images in, captions out."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import count, islice
from typing import Any

import numpy as np
from PIL import Image

from crsr.columns import Column
from crsr.config import with_settings
from crsr.errors import InputError, needs_extra
from crsr.imagery.picture import ImageSource, Picture, fit_square
from crsr.imagery.reading import read_image
from crsr.inference.clip_tokens import ClipTokenizer
from crsr.inference.confidence import confidence
from crsr.inference.describer import Describer, Description
from crsr.inference.engine import Engine, Floats
from crsr.inference.folder import ModelFolder
from crsr.inference.onnx_engine import OnnxEngine
from crsr.parallel import allowed_cores, ordered_map
from crsr.records import Caption
from crsr.text.vocabulary import as_sentence

CPU_BATCH, GPU_BATCH = 8, 128
GPU_THREADS = 8  # Each holds a batch of beams on the card.

Numbered = Sequence[tuple[int, ImageSource]]


class Captioner:
    """A loaded model. One instance can serve many threads."""

    def __init__(self, folder: ModelFolder, describer: Describer, threads: int, batch: int) -> None:
        self.name, self.fingerprint = folder.name, folder.fingerprint
        self.beams, self.rerank = describer.beams, describer.rerank
        self.image_size = folder.manifest.image_size
        self._manifest, self._describer = folder.manifest, describer
        self._threads, self._batch = threads, batch
        self.encoder_fingerprint = folder.fingerprint
        self.array_notes: dict[str, dict[str, Any]] = {}
        self.columns = (
            Column("caption", "text", "One sentence about the tile"),
            Column("confidence", "number", "The chance that the caption is right"),
            Column("concepts", "text", "The things that the caption names"),
            Column("in_domain", "boolean", "Whether the model can describe the tile"),
        )

    @classmethod
    def for_encoder(cls, fingerprint: str, **options: Any) -> "Captioner | None":
        """The bundled model whose encoder this is, loaded with `options`; None if there is none."""
        captioner = cls.load(**options)
        return captioner if captioner.shares_encoder(fingerprint) else None

    def shares_encoder(self, fingerprint: str) -> bool:
        """Whether this model's vectors compare with those that a layer records as `fingerprint`."""
        return fingerprint == self.encoder_fingerprint

    def embed_images(
        self, images: ImageSource | Iterable[ImageSource], *, bands: Sequence[int] | None = None
    ) -> Floats:
        """A unit row for each image."""
        return np.stack([record.embedding for record in self.caption(images, bands=bands)])

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] | None = None,
        *,
        device: str = "cpu",
        beams: int | None = None,
        rerank: bool = True,
        threads: int | None = None,
        exact: bool = False,
    ) -> "Captioner":
        """Load the bundled model, a model folder, or a model on the Hugging Face hub.

        `beams` defaults to the model's own width, and `threads` to the cores allowed. `exact` runs
        CLIP in float32, not in int8 (on a CPU) or half precision (on a GPU).
        """
        folder = ModelFolder.open(model)
        decoding = folder.manifest.config.decoding
        if beams is not None:
            decoding = with_settings(decoding, {"beams": beams})
        engine: Engine
        if device == "cpu":
            engine, batch = OnnxEngine(folder, exact=exact), CPU_BATCH
        else:
            with needs_extra("train", f"the device {device!r}"):
                from crsr.networks.engine import TorchEngine, device_named

                engine, batch = TorchEngine(folder, device_named(device), exact=exact), GPU_BATCH
            threads = threads or min(allowed_cores(), GPU_THREADS)
        describer = Describer(folder, engine, decoding.beams, rerank and decoding.rerank)
        return cls(folder, describer, threads or allowed_cores(), batch)

    def caption(
        self,
        images: ImageSource | Iterable[ImageSource],
        *,
        bands: Sequence[int] | None = None,
        explain: bool = False,
    ) -> list[Caption]:
        """One record for each path, PIL image or array. An unreadable one raises InputError."""
        captions = []
        for result in self.stream(images, bands=bands, explain=explain):
            if isinstance(result, InputError):
                raise result
            captions.append(result)
        return captions

    def stream(
        self,
        images: ImageSource | Iterable[ImageSource],
        *,
        bands: Sequence[int] | None = None,
        explain: bool = False,
    ) -> Iterator[Caption | InputError]:
        """Each image's record or its error, in order, holding only a few images at a time."""
        self._describer.engine.load()  # On this thread, where Ctrl-C can stop it.
        work = partial(self._caption_batch, bands=bands, explain=explain)
        for results in ordered_map(work, self._batches(_each(images)), self._threads):
            yield from results

    def embed_text(self, texts: str | Sequence[str]) -> Floats:
        """Unit rows, to compare with `Caption.embedding` by dot product."""
        tokens = self._tokenizer([texts] if isinstance(texts, str) else texts)
        return np.array([self._describer.engine.encode_text(row) for row in tokens], np.float32)

    @cached_property
    def _tokenizer(self) -> ClipTokenizer:
        return ClipTokenizer(self._manifest.backbone)

    def _batches(self, images: Iterable[ImageSource]) -> Iterator[Numbered]:
        """Small at first, so that a few images still use every core and the first comes soon."""
        numbered = enumerate(images)
        for index in count():
            doublings = min(index // self._threads, 3)
            if not (batch := list(islice(numbered, self._batch * 2**doublings // 8))):
                return
            yield batch

    def _caption_batch(
        self, batch: Numbered, bands: Sequence[int] | None, explain: bool
    ) -> list[Caption | InputError]:
        read = [self._read(number, source, bands) for number, source in batch]
        squares = [item.pixels for item in read if isinstance(item, Picture)]
        descriptions = iter(self._describer(np.stack(squares)) if squares else ())
        return [
            self._record(item, next(descriptions), explain) if isinstance(item, Picture) else item
            for item in read
        ]

    def _read(
        self, number: int, source: ImageSource, bands: Sequence[int] | None
    ) -> Picture | InputError:
        try:
            picture = read_image(source, bands=bands, name=f"<image {number}>")
        except InputError as error:
            return error
        return replace(picture, pixels=fit_square(picture.pixels, self.image_size))

    def _record(self, picture: Picture, description: Description, explain: bool) -> Caption:
        words, in_domain = description.explanation.words, description.in_domain
        in_domain = in_domain and picture.describable
        # Calibration holds only inside the domain. Outside it, no caption can be right.
        chance = confidence(description.evidence, self._manifest.confidence) if in_domain else 0.0
        return Caption(
            image=picture.name,
            caption=as_sentence(words),
            confidence=round(chance, 3),
            concepts=tuple(dict.fromkeys(self._manifest.vocabulary.masked(words))),
            in_domain=in_domain,
            embedding=description.embedding,
            pixels=picture.pixels,
            explanation=description.explanation if explain else None,
        )


def _each(images: ImageSource | Iterable[ImageSource]) -> Iterable[ImageSource]:
    if isinstance(images, np.ndarray):
        return list(images) if images.ndim == 4 else [images]
    return [images] if isinstance(images, str | os.PathLike | Image.Image | Picture) else images
