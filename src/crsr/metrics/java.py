"""Find and run the Java programs behind METEOR and SPICE. Nothing is ever downloaded."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from crsr.errors import CrsrError, UsageError, needs_extra
from crsr.metrics.metric import Corpus

# One image's candidate and references, as the programs read them.
Item = tuple[str, tuple[str, ...]]

# Far more than a slow machine needs: only a hang runs into these.
STARTUP_SECONDS = 300.0
SECONDS_A_SENTENCE = 0.5

REMEDY = (
    "Install Java 8 (for example: conda create -n java8 -c conda-forge openjdk=8) "
    "and set CRSR_JAVA to its bin/java"
)

# METEOR parses its own numbers in the user's locale, and both read text in the user's encoding.
_NEUTRAL = "-Duser.language=en -Duser.country=US -Dfile.encoding=UTF-8"


@dataclass(frozen=True)
class Java:
    program: str
    version: int

    @classmethod
    def find(cls) -> "Java":
        """The Java that `CRSR_JAVA` names, or else that of `JAVA_HOME` or `PATH`."""
        if named := os.environ.get("CRSR_JAVA"):
            program = shutil.which(named) or shutil.which("java", path=Path(named, "bin"))
        else:
            home = os.environ.get("JAVA_HOME")
            program = (home and shutil.which("java", path=Path(home, "bin"))) or shutil.which(
                "java"
            )
        if not program:
            absent = f"CRSR_JAVA ({named}) is not a program" if named else "none was found"
            raise UsageError(f"METEOR and SPICE need Java, and {absent}. {REMEDY}")
        said = _run("Java", [program, "-version"], "", STARTUP_SECONDS, REMEDY).stderr
        if not (version := re.search(r'version "(?:1\.)?(\d+)', said)):
            raise UsageError(f"{program} does not report a Java version. {REMEDY}")
        return cls(program, int(version[1]))

    def run(
        self, name: str, arguments: Sequence[str], *, sentences: int, remedy: str, text: str = ""
    ) -> str:
        """Feed `text` to a program, wait in proportion to its work, and return what it printed."""
        seconds = STARTUP_SECONDS + SECONDS_A_SENTENCE * sentences
        return _run(name, [self.program, *arguments], text, seconds, remedy).stdout


def _run(
    name: str, command: list[str], text: str, seconds: float, remedy: str
) -> subprocess.CompletedProcess[str]:
    # This variable overrides the command line, so it is the one place where our settings win.
    options = f"{os.environ.get('_JAVA_OPTIONS', '')} {_NEUTRAL}".strip()
    try:
        return subprocess.run(
            command,
            input=text,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=os.environ | {"_JAVA_OPTIONS": options},
            timeout=seconds,
            check=True,
        )
    except subprocess.TimeoutExpired as error:
        raise CrsrError(
            f"{name} gave no answer in {seconds:.0f} seconds and was stopped. {remedy}"
        ) from error
    except subprocess.CalledProcessError as error:
        lines = (error.stdout + error.stderr).splitlines()
        said = [line for line in lines if line[:1].strip() and not line.startswith("Picked up")]
        raise CrsrError(
            "\n".join([f"{name} failed with status {error.returncode}:", *said[-3:], remedy])
        ) from error


def reference_file(*parts: str) -> Path:
    """A file of the pycocoevalcap package, whose Python wrappers are not used."""
    with needs_extra("java", "Scoring METEOR and SPICE"):
        import pycocoevalcap
    return Path(next(iter(pycocoevalcap.__path__)), *parts)


def as_items(corpus: Corpus) -> list[Item]:
    return [
        (" ".join(candidate), tuple(" ".join(reference) for reference in group))
        for candidate, group in zip(corpus.candidates, corpus.references, strict=True)
    ]
