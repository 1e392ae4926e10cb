"""SPICE (Anderson et al. 2016), by the reference program."""

import json
import logging
import os
import platform
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np

from crsr.errors import UsageError
from crsr.files import cache_folder
from crsr.metrics.java import REMEDY, Item, Java, as_items, reference_file
from crsr.metrics.metric import Corpus, Measured
from crsr.metrics.statistics import mean_of

log = logging.getLogger(__name__)

CORENLP_JARS = ("stanford-corenlp-3.6.0.jar", "stanford-corenlp-3.6.0-models.jar")

# SPICE writes its results with Nashorn, the JavaScript engine that Java 15 removed. It lives on as
# a library, which needs ASM.
FIRST_WITHOUT_NASHORN = 15
_NASHORN_JARS = (
    "nashorn-core-*.jar",
    "asm-[0-9]*.jar",
    "asm-commons-*.jar",
    "asm-util-*.jar",
    "asm-tree-*.jar",
)
# Its cache serialises the fields of Java's own classes, which Java 16 closed.
_OPENED = ("lang", "math", "util", "util.concurrent", "net", "text")

# Parsing about this many sentences takes as long as starting the program.
_SENTENCES_A_START = 300


class Spice:
    titles: ClassVar[Mapping[str, str]] = {"spice": "SPICE"}

    def __init__(self, java: Java, corenlp: str | os.PathLike[str] | None = None) -> None:
        """Raises a `UsageError` that says what is missing."""
        self.java = java
        self.jars = [*find_corenlp(corenlp), reference_file("spice", "spice-1.0.jar")]
        self.options = ["-Xmx8G"]
        if java.version >= FIRST_WITHOUT_NASHORN:
            self.jars += _find_nashorn(self.jars[0].parent, java)
            self.options += [f"--add-opens=java.base/java.{name}=ALL-UNNAMED" for name in _OPENED]
        # The cache's native library exists only for x86, and on Windows it reserves 100 GB.
        can_cache = sys.platform != "win32" and platform.machine() == "x86_64"
        self.cache = cache_folder() / "spice-1.0-corenlp-3.6.0" if can_cache else None

    def measure(self, corpora: Sequence[Corpus]) -> list[Measured]:
        """Each system's statistics. However many there are, a sentence is parsed about once."""
        systems = list(map(as_items, corpora))
        items = list(dict.fromkeys(item for system in systems for item in system))
        sentences = [sentence for said, group in items for sentence in (said, *group)]
        distinct = list(dict.fromkeys(sentences))
        log.info("SPICE: scoring %d captions; new sentences take minutes to parse", len(items))
        if self.cache and len(sentences) - len(distinct) > _SENTENCES_A_START:
            # The program parses every copy of a sentence that is not in its cache yet.
            self._score([(sentence, ()) for sentence in distinct])
        scores = dict(zip(items, self._score(items), strict=True))
        return [{"spice": mean_of(np.array([scores[item] for item in own]))} for own in systems]

    def _score(self, items: Sequence[Item]) -> list[float]:
        records = [
            {"image_id": number, "test": said, "refs": group}
            for number, (said, group) in enumerate(items)
        ]
        remedy = "SPICE needs up to 8 GB of free memory and a whole copy of CoreNLP 3.6.0."
        with tempfile.TemporaryDirectory(prefix="crsr-spice-") as folder:
            question, answer = Path(folder, "captions.json"), Path(folder, "scores.json")
            question.write_text(json.dumps(records), encoding="ascii")
            arguments = [
                *(*self.options, f"-Djava.io.tmpdir={folder}", f"-XX:ErrorFile={folder}/crash.log"),
                *("-cp", os.pathsep.join(map(str, self.jars)), "edu.anu.spice.SpiceScorer"),
                *(str(question), "-out", str(answer), "-silent"),
            ]
            if self.cache:
                self.cache.mkdir(exist_ok=True)
                arguments += ["-cache", str(self.cache)]
                remedy += f" If its cache is damaged, delete {self.cache}"
            sentences = sum(1 + len(group) for _, group in items)
            self.java.run("SPICE", arguments, sentences=sentences, remedy=remedy)
            results = json.loads(answer.read_bytes())
        scores = {result["image_id"]: result["scores"]["All"]["f"] for result in results}
        return [float(scores[number]) for number in range(len(items))]


def _find_nashorn(folder: Path, java: Java) -> list[Path]:
    jars = [jar for pattern in _NASHORN_JARS for jar in sorted(folder.glob(pattern))[-1:]]
    if len(jars) < len(_NASHORN_JARS):
        raise UsageError(
            f"SPICE needs the Nashorn engine, which Java {java.version} lacks. Put "
            "org.openjdk.nashorn:nashorn-core:15.4 from Maven Central, and the ASM jars that it "
            f"depends on, in {folder}. Or: {REMEDY}"
        )
    return jars


def find_corenlp(named: str | os.PathLike[str] | None) -> list[Path]:
    named = named or os.environ.get("CRSR_CORENLP")
    # The default is where pycocoevalcap keeps CoreNLP, for those who have run its SPICE.
    folder = Path(named).expanduser() if named else reference_file("spice", "lib")
    jars = [folder / name for name in CORENLP_JARS]
    if not all(jar.is_file() for jar in jars):
        raise UsageError(
            f"SPICE needs {' and '.join(CORENLP_JARS)}"
            + (f", which {folder} does not hold" if named else "")
            + ". Get them from Maven Central (edu.stanford.nlp:stanford-corenlp:3.6.0), "
            "and name their folder with --corenlp or CRSR_CORENLP"
        )
    return jars
