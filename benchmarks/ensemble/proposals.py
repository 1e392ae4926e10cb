"""What the benchmark model makes of an image: its features, and a wide beam of captions."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crsr.datasets.dataset import Entry
from crsr.files import checksum, digest_of
from crsr.imagery.picture import fit_square
from crsr.imagery.reading import read_image
from crsr.inference.beam_search import beam_search
from crsr.inference.encoder import OnnxEncoder
from crsr.inference.folder import ModelFolder
from crsr.inference.onnx_decoding import OnnxDecodingEngine
from crsr.inference.retrieval import retrieve_words
from crsr.inference.sessions import head_session
from crsr.text.vocabulary import Vocabulary
from crsr.training.loop import chunks
from crsr.training.stages import Result, stage

BEAMS = 24
IMAGES_IN_A_STAGE, BATCH = 250, 10


class Proposals(NamedTuple):
    features: np.ndarray
    """[images, size]"""
    beams: list[dict[str, float]]
    """For each image, the log-probability of each caption."""


@cache
def model() -> ModelFolder:
    return ModelFolder.open("benchmark")


def proposals(entries: Sequence[Entry]) -> Proposals:
    results = []
    for batch in chunks(entries, IMAGES_IN_A_STAGE):
        key = digest_of(model().fingerprint, BEAMS, [checksum(entry.path) for entry in batch])
        results.append(stage("proposals", key, partial(_propose, batch)))
    features = np.concatenate([tensors["features"] for tensors, _ in results])
    return Proposals(features, [beams for _, images in results for beams in images])


def _propose(entries: Sequence[Entry], _: Path) -> Result:
    folder = model()
    notes, settings = folder.manifest.parts["caption"], folder.manifest.config.features
    vocabulary, concepts = (
        Vocabulary.of(notes["vocabulary"]),
        folder.tensors("caption")["pool_concepts"],
    )
    encoder, engine = OnnxEncoder(folder), OnnxDecodingEngine(folder, "caption")
    retrieve, rows, beams = head_session(folder, "caption", "retrieve"), [], []
    for batch in chunks(entries, BATCH):
        pixels = [fit_square(read_image(e.path).pixels, folder.manifest.image_size) for e in batch]
        images = encoder.encode_images(np.stack(pixels))
        features, similarities, *_ = retrieve(images.embeddings, images.summaries)
        memory = engine.prepare(features, retrieve_words(similarities, concepts, settings)).memory
        rows.append(features[:, : settings.size])  # Those after them flag the style.
        beams += [
            {" ".join(vocabulary.decode(beam.tokens)): beam.log_probability for beam in found}
            for found in beam_search(engine, memory, BEAMS, notes["max_words"])
        ]
    return {"features": np.concatenate(rows)}, beams
