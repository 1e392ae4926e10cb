"""The paper's whole method, for a batch of images: retrieve, refine, decode and choose."""

from collections.abc import Sequence

from crsr.config import DecodingConfig
from crsr.inference.beam_search import Beam, beam_search
from crsr.inference.encoder import Encoded
from crsr.inference.engine import Floats, Ids
from crsr.inference.folder import ModelFolder
from crsr.inference.heads.base import CAPTION_COLUMNS, Findings, Head, chance
from crsr.inference.heads.caption.confidence import evidence
from crsr.inference.heads.caption.reranking import Neighbours
from crsr.inference.onnx_decoding import OnnxDecodingEngine
from crsr.inference.retrieval import retrieve_words
from crsr.inference.sessions import head_session
from crsr.records import Candidate, Explanation
from crsr.text.vocabulary import NO_CONCEPT, Vocabulary, as_sentence

LONGEST_CAPTION = 256


class CaptionHead(Head):
    name = "caption"
    columns = CAPTION_COLUMNS
    needs = ("domain",)

    def __init__(self, folder: ModelFolder, decoding: DecodingConfig) -> None:
        notes, tensors = folder.manifest.parts[self.name], folder.tensors(self.name)
        self._vocabulary = Vocabulary.of(notes["vocabulary"])
        self._max_words = min(int(notes["max_words"]), LONGEST_CAPTION)
        self._confidence = [*map(float, notes["confidence"])]
        self._decoding, self._features = decoding, folder.manifest.config.features
        self._pool_concepts, self._neighbours = tensors["pool_concepts"], Neighbours(tensors)
        self._retrieve = head_session(folder, self.name, "retrieve")
        self._engine = OnnxDecodingEngine(folder, self.name)

    def __call__(self, images: Encoded, found: Sequence[Findings]) -> None:
        vocabulary = self._vocabulary
        features, similarities, nearest, cosines = self._retrieve(
            images.embeddings, images.summaries
        )
        retrieved = retrieve_words(similarities, self._pool_concepts, self._features)
        words, queries, memory = self._engine.prepare(features, retrieved)
        searched = beam_search(self._engine, memory, self._decoding.beams, self._max_words)
        for i, (beams, findings) in enumerate(zip(searched, found, strict=True)):
            beam, around = beams[0], self._neighbours.around(nearest[i], cosines[i])
            if self._decoding.rerank:
                beam = beams[around.best([each.tokens for each in beams], vocabulary)]
            explanation = self._explain(beam, retrieved[i], words[i], queries[i])
            findings.evidence[self.name] = grounds = evidence(beam, around, vocabulary)
            # Calibration holds only inside the domain. Outside it, no caption can be right.
            in_domain = findings.values["in_domain"]
            findings.values |= {
                "caption": as_sentence(explanation.words),
                "confidence": chance(grounds, self._confidence) if in_domain else 0.0,
                "concepts": tuple(dict.fromkeys(vocabulary.masked(explanation.words))),
                "explanation": explanation,
                "candidates": tuple(
                    Candidate(as_sentence(vocabulary.decode(each.tokens)), each.log_probability)
                    for each in beams
                ),
            }

    def _explain(self, beam: Beam, retrieved: Ids, words: Floats, queries: Floats) -> Explanation:
        names = self._vocabulary.concepts
        # A variant without a refiner never sees the retrieved words.
        seen = retrieved[retrieved != NO_CONCEPT][: len(words)].tolist()
        misleading = dict(zip(seen, words.argmax(-1) == NO_CONCEPT, strict=False))
        asked = dict.fromkeys(queries.argmax(-1).tolist())
        return Explanation(
            retrieved=tuple(names[c] for c in seen),
            kept=tuple(names[c] for c in seen if not misleading[c]),
            dropped=tuple(names[c] for c in seen if misleading[c]),
            added=tuple(names[c] for c in asked if c != NO_CONCEPT and c not in seen),
            words=self._vocabulary.decode(beam.tokens),
            attention=beam.attention[:, : len(seen)],
        )
