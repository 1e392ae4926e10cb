"""A batch of images through the whole method: retrieve, refine, decode and choose."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crsr.inference.beam_search import Beam, beam_search
from crsr.inference.confidence import evidence
from crsr.inference.engine import Engine, Floats, Ids
from crsr.inference.folder import ModelFolder
from crsr.inference.reranking import Neighbours
from crsr.inference.retrieval import retrieve_words
from crsr.records import Explanation
from crsr.text.vocabulary import NO_CONCEPT


class Description(NamedTuple):
    explanation: Explanation
    embedding: Floats
    evidence: list[float]
    in_domain: bool


class Describer:
    def __init__(self, folder: ModelFolder, engine: Engine, beams: int, rerank: bool) -> None:
        self.manifest, self.engine, self.beams, self.rerank = folder.manifest, engine, beams, rerank
        heads = folder.tensors("heads")
        self.pool_concepts = heads["pool_concepts"]
        self.neighbours = Neighbours(heads)

    def __call__(self, pixels: NDArray[np.uint8]) -> list[Description]:
        manifest = self.manifest
        images = self.engine.encode_images(pixels)
        retrieved = retrieve_words(
            images.similarities, self.pool_concepts, manifest.config.features
        )
        words, queries, memory = self.engine.prepare(images.features, retrieved)
        found = beam_search(self.engine, memory, self.beams, manifest.max_words)
        descriptions = []
        for i, beams in enumerate(found):
            beam, around = beams[0], self.neighbours.around(images.neighbours[i], images.cosines[i])
            if self.rerank:
                beam = beams[around.best([each.tokens for each in beams], manifest.vocabulary)]
            descriptions.append(
                Description(
                    self._explain(beam, retrieved[i], words[i], queries[i]),
                    images.embeddings[i],
                    evidence(beam, around, manifest.vocabulary),
                    bool((images.domain_margins[i] > 0).all()),
                )
            )
        return descriptions

    def _explain(self, beam: Beam, retrieved: Ids, words: Floats, queries: Floats) -> Explanation:
        names = self.manifest.vocabulary.concepts
        # A variant without a refiner never sees the retrieved words.
        seen = retrieved[retrieved != NO_CONCEPT][: len(words)].tolist()
        misleading = dict(zip(seen, words.argmax(-1) == NO_CONCEPT, strict=False))
        asked = dict.fromkeys(queries.argmax(-1).tolist())
        return Explanation(
            retrieved=tuple(names[c] for c in seen),
            kept=tuple(names[c] for c in seen if not misleading[c]),
            dropped=tuple(names[c] for c in seen if misleading[c]),
            added=tuple(names[c] for c in asked if c != NO_CONCEPT and c not in seen),
            words=self.manifest.vocabulary.decode(beam.tokens),
            attention=beam.attention[:, : len(seen)],
        )
