"""Retrieve, refine and decode, where the decoder must name the refined things and no others."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from crsr.config import DecodingConfig
from crsr.inference.beam_search import Beam, beam_search
from crsr.inference.encoder import Encoded
from crsr.inference.folder import ModelFolder
from crsr.inference.heads.base import CAPTION_COLUMNS, Findings, Head, chance
from crsr.inference.heads.grounded.framing import FramedEngine
from crsr.inference.heads.grounded.refinement import Refinement
from crsr.inference.onnx_decoding import OnnxDecodingEngine
from crsr.inference.retrieval import retrieve_words
from crsr.inference.sessions import head_session
from crsr.records import Candidate, Explanation
from crsr.text.frames import MOST_THINGS, Frames
from crsr.text.things import sentence_of, things_in
from crsr.text.vocabulary import NO_CONCEPT, Vocabulary


class GroundedHead(Head):
    name = "grounded"
    columns = CAPTION_COLUMNS
    needs = ("domain", "tags")

    def __init__(self, folder: ModelFolder, decoding: DecodingConfig) -> None:
        notes = folder.manifest.parts[self.name]
        self._vocabulary = Vocabulary.of(notes["vocabulary"])
        self._refinement = Refinement(folder.manifest.parts["tags"]["names"], **notes["refinement"])
        self._confidence = [*map(float, notes["confidence"])]
        self._beams, self._features = decoding.beams, folder.manifest.config.features
        tensors = folder.tensors(self.name)
        self._pool_concepts = tensors["pool_concepts"]
        self._retrieve = head_session(folder, self.name, "retrieve")
        self._frames = Frames((tuple(text.split()) for text in notes["frames"]), self._vocabulary)
        self._engine = FramedEngine(
            OnnxDecodingEngine(folder, self.name), self._frames, tensors["pairs"]
        )

    def __call__(self, images: Encoded, found: Sequence[Findings]) -> None:
        features, similarities = self._retrieve(images.embeddings, images.summaries)
        retrieved = [
            [self._vocabulary.concepts[concept] for concept in row if concept != NO_CONCEPT]
            for row in retrieve_words(similarities, self._pool_concepts, self._features).tolist()
        ]
        things = np.full((len(found), MOST_THINGS), NO_CONCEPT)
        for row, findings, words in zip(things, found, retrieved, strict=True):
            said = self._refinement.to_say(findings.evidence["tags"], words)
            row[: len(said)] = self._vocabulary.concept_ids(said)
        memory = self._engine.prepare(features, things).memory
        searched = beam_search(self._engine, memory, self._beams, self._frames.longest)
        for findings, beams, words, row in zip(found, searched, retrieved, things, strict=True):
            if findings.values["in_domain"]:
                findings.values |= self._values(findings, beams, words, row.tolist())
            else:
                caption = f"Not described: {findings.values['reason']}."
                findings.values |= {"caption": caption, "confidence": 0.0, "concepts": ()}
                findings.values["explanation"] = Explanation.of_nothing(caption)

    def _values(
        self, findings: Findings, beams: Sequence[Beam], retrieved: list[str], given: list[int]
    ) -> dict[str, Any]:
        tags, written = (
            findings.evidence["tags"],
            [self._vocabulary.decode(b.tokens) for b in beams],
        )
        said, sure = things_in(written[0]), self._refinement.sure_things(tags)
        findings.evidence[self.name] = evidence = self._refinement.evidence(tags, said)
        words = [token.split("_") if token != "," else [] for token in written[0]]
        # The decoder attends only to the things that it was given. The rest keep a weight of 0.
        chosen = np.equal.outer(given, self._vocabulary.concept_ids(retrieved))
        attention = np.repeat(beams[0].attention @ chosen, [*map(len, words)], axis=0)
        return {
            "caption": sentence_of(written[0]),
            "confidence": chance(evidence, self._confidence),
            "concepts": tuple(said),
            "explanation": Explanation(
                retrieved=tuple(retrieved),
                kept=tuple(name for name in retrieved if name in sure),
                dropped=tuple(name for name in retrieved if name not in sure),
                added=tuple(name for name in said if name not in retrieved),
                words=tuple(word for phrase in words for word in phrase),
                attention=attention.astype(np.float32),
            ),
            "candidates": tuple(
                Candidate(sentence_of(tokens), beam.log_probability)
                for tokens, beam in zip(written, beams, strict=True)
            ),
        }
