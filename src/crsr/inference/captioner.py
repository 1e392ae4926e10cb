"""The public face of a model: images in, captions or vectors out."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import fields, replace
from functools import cached_property, partial
from itertools import count, islice
from typing import Any

import numpy as np

from crsr.config import with_settings
from crsr.errors import InputError, UsageError, needs_extra
from crsr.imagery.picture import ImageSource, Picture, fit_square
from crsr.imagery.reading import read_image
from crsr.imagery.tensors import each_image
from crsr.inference.clip_tokens import ClipTokenizer
from crsr.inference.encoder import Encoder, OnnxEncoder
from crsr.inference.engine import Floats
from crsr.inference.folder import BUNDLED_MODELS, ModelFolder
from crsr.inference.heads.base import Findings, Head
from crsr.inference.heads.tags import TagsHead
from crsr.inference.pipeline import Pipeline
from crsr.parallel import Item, Result, allowed_cores, ordered_map
from crsr.records import Caption

CPU_BATCH, GPU_BATCH = 8, 128
_RECORD_FIELDS = {entry.name for entry in fields(Caption)}

Images = ImageSource | Iterable[ImageSource]
Numbered = Sequence[tuple[int, ImageSource]]


class Captioner:
    """A loaded model. One instance can serve many threads."""

    def __init__(self, pipeline: Pipeline, threads: int, batch: int) -> None:
        folder, kinds = pipeline.folder, pipeline.kinds
        self.name, self.fingerprint = folder.name, folder.fingerprint
        self.encoder_fingerprint = folder.encoder_fingerprint
        self.beams, self.rerank = pipeline.decoding.beams, pipeline.decoding.rerank
        self.image_size = folder.manifest.image_size
        self.heads = tuple(kinds)
        # The last head to run has the most to say, so its columns come first.
        self.columns = tuple(c for kind in reversed(kinds.values()) for c in kind.columns)
        self.array_notes = {
            name: {key: folder.manifest.parts[name].get(key) for key in kind.array_notes}
            for name, kind in kinds.items()
            if kind.array_notes
        }
        self.pipeline, self._threads, self._batch = pipeline, threads, batch

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] | ModelFolder | None = None,
        *,
        device: str = "cpu",
        beams: int | None = None,
        rerank: bool = True,
        threads: int | None = None,
        exact: bool = False,
    ) -> "Captioner":
        """Load a model.

        Args:
            model: "default", "benchmark", a model folder, or a model on the Hugging Face hub.
            device: Where the encoder runs: "cpu", "cuda" or "cuda:N". Heads run on the CPU.
            beams: The beam width, in place of the model's own.
            rerank: False takes the likeliest beam, in a model that would re-rank them.
            threads: How many batches run side by side; by default, one for each core.
            exact: Run the encoder in float32, not in int8 (CPU) or half precision (GPU).

        Raises:
            InputError: The model is missing or damaged.
            UsageError: The device cannot be used, or `beams` is out of range.
        """
        folder = model if isinstance(model, ModelFolder) else ModelFolder.open(model)
        own = folder.manifest.config.decoding
        changes = {"beams": own.beams if beams is None else beams, "rerank": rerank and own.rerank}
        encoder: Encoder
        if device == "cpu":
            encoder, batch = OnnxEncoder(folder, exact=exact), CPU_BATCH
        else:
            with needs_extra("train", f"the device {device!r}"):
                from crsr.networks.devices import device_named
                from crsr.networks.encoder import TorchEncoder

                encoder, batch = TorchEncoder(folder, device_named(device), exact=exact), GPU_BATCH
        pipeline = Pipeline(folder, encoder, with_settings(own, changes))
        return cls(pipeline, threads or allowed_cores(), batch)

    @property
    def trained_on(self) -> dict[str, str]:
        """The name of each caption file that this model or a parent learned from, by SHA-256."""
        files, record = dict[str, str](), self.pipeline.folder.manifest.training
        while record:
            files |= {dataset["sha256"]: dataset["file"] for dataset in record.get("datasets", ())}
            record = record.get("started_from") or {}
        return files

    @classmethod
    def for_encoder(cls, fingerprint: str, **options: Any) -> "Captioner | None":
        """The bundled model whose encoder this is, loaded with `options`; None if there is none."""
        for folder in map(ModelFolder.open, BUNDLED_MODELS):
            if folder.shares_encoder(fingerprint):
                return cls.load(folder, **options)
        return None

    def shares_encoder(self, fingerprint: str) -> bool:
        """Whether this model's vectors compare with those that a layer records as `fingerprint`."""
        return self.pipeline.folder.shares_encoder(fingerprint)

    def caption(
        self, images: Images, *, bands: Sequence[int] | None = None, explain: bool = False
    ) -> list[Caption]:
        """One record for each path, PIL image or array. An unreadable one raises InputError."""
        return list(_raising(self.stream(images, bands=bands, explain=explain)))

    def stream(
        self,
        images: Images,
        *,
        bands: Sequence[int] | None = None,
        explain: bool = False,
        heads: Collection[str] | None = None,
    ) -> Iterator[Caption | InputError]:
        """Each image's record or its error, in order, holding only a few images at a time.

        With `heads`, only those run, and the record's other fields keep their defaults.
        """
        work = partial(self._run, bands=bands, explain=explain, heads=self.pipeline.load(heads))
        yield from self.in_batches(work, each_image(images))

    def in_batches(
        self, work: Callable[[Sequence[tuple[int, Item]]], list[Result]], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Run `work` on numbered batches that suit the device, side by side, and keep the order."""
        for results in ordered_map(work, self._batches(items), self._threads):
            yield from results

    def embed_images(self, images: Images, *, bands: Sequence[int] | None = None) -> Floats:
        """A unit row for each image. No head runs. An unreadable image raises InputError."""
        records = _raising(self.stream(images, bands=bands, heads=()))
        return np.array([record.embedding for record in records], np.float32)

    def embed_text(self, texts: str | Sequence[str]) -> Floats:
        """Unit rows, to compare with those of images by dot product."""
        tokens = self._tokenizer([texts] if isinstance(texts, str) else texts)
        return np.array([self.pipeline.encoder.encode_text(row) for row in tokens], np.float32)

    def tag_embeddings(self, embeddings: Floats) -> tuple[list[str], Floats]:
        """The tags' names, and their probabilities [vectors, tags], from stored vectors alone.

        Raises UsageError unless the model has a tags head that reads nothing else.
        """
        head = self.pipeline.head("tags") if "tags" in self.heads else None
        if not isinstance(head, TagsHead) or head.reads != ["embeddings"]:
            raise UsageError(f"the model {self.name} cannot tell tags from stored vectors")
        return head.names, head.judge(embeddings.astype(np.float32, copy=False)).present

    @cached_property
    def _tokenizer(self) -> ClipTokenizer:
        return ClipTokenizer(self.pipeline.folder.manifest.backbone)

    def _batches(self, images: Iterable[Item]) -> Iterator[Sequence[tuple[int, Item]]]:
        """Small at first, so that a few images still use every core and the first comes soon."""
        numbered = enumerate(images)
        for index in count():
            doublings = min(index // self._threads, 3)
            if not (batch := list(islice(numbered, self._batch * 2**doublings // 8))):
                return
            yield batch

    def _run(
        self, batch: Numbered, bands: Sequence[int] | None, explain: bool, heads: Sequence[Head]
    ) -> list[Caption | InputError]:
        read = [self._read(number, source, bands) for number, source in batch]
        pictures = [item for item in read if isinstance(item, Picture)]
        records: Iterator[Caption] = iter(())
        if pictures:
            images, found = self.pipeline(pictures, heads)
            records = map(partial(_record, explain=explain), pictures, images.embeddings, found)
        return [next(records) if isinstance(item, Picture) else item for item in read]

    def _read(
        self, number: int, source: ImageSource, bands: Sequence[int] | None
    ) -> Picture | InputError:
        try:
            picture = read_image(source, bands=bands, name=f"<image {number}>")
        except InputError as error:
            return error
        return replace(picture, pixels=fit_square(picture.pixels, self.image_size))


def _record(picture: Picture, embedding: Floats, findings: Findings, explain: bool) -> Caption:
    values = {"caption": "", "confidence": 0.0, "concepts": (), "in_domain": picture.describable}
    values |= findings.values | ({} if explain else {"explanation": None})
    known: dict[str, Any] = {name: values.pop(name) for name in _RECORD_FIELDS & values.keys()}
    return Caption(
        picture.name,
        embedding=embedding,
        pixels=picture.pixels,
        arrays=findings.arrays,
        extra=values,
        **known,
    )


def _raising(results: Iterable[Caption | InputError]) -> Iterator[Caption]:
    for result in results:
        if isinstance(result, InputError):
            raise result
        yield result
