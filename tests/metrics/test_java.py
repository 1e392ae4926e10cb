import sys

import pytest

from crsr.errors import CrsrError, UsageError
from crsr.metrics import java
from crsr.metrics.java import Java
from crsr.metrics.meteor import Meteor
from crsr.metrics.metric import Corpus
from crsr.metrics.spice import CORENLP_JARS
from crsr.metrics.suite import Suite

SYSTEMS = [Corpus([["a", "road"]], [[["a", "road"]]])]


@pytest.mark.parametrize(("text", "number"), [("1.8.0_412", 8), ("11.0.2", 11), ("21", 21)])
def test_versions_are_read_in_both_styles(fake_java, text, number):
    fake_java(text)
    assert Java.find().version == number


@pytest.mark.parametrize("variable", ["CRSR_JAVA", "JAVA_HOME"])
def test_a_java_home_can_be_named(fake_java, monkeypatch, variable):
    program = fake_java()
    monkeypatch.delenv("CRSR_JAVA")
    monkeypatch.setenv(variable, str(program.parents[1]))
    assert Java.find().program == str(program)


def test_no_java_names_the_remedy(monkeypatch, tmp_path):
    monkeypatch.delenv("CRSR_JAVA", raising=False)
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UsageError, match=r"none was found.*openjdk=8.*CRSR_JAVA"):
        Suite(java=True)


@pytest.mark.parametrize(
    ("jars", "cause"), [((), "SPICE needs stanford-corenlp"), (CORENLP_JARS, "Java 17 lacks")]
)
def test_meteor_runs_without_what_spice_needs(fake_java, tmp_path, monkeypatch, jars, cause):
    fake_java("17.0.15")
    monkeypatch.setenv("CRSR_CORENLP", str(tmp_path))
    for jar in jars:
        (tmp_path / jar).touch()
    suite = Suite(java=True)
    assert isinstance(suite.metrics[-1], Meteor)
    assert cause in suite.warnings[0]


def test_missing_corenlp_names_the_remedy(fake_java, tmp_path):
    fake_java()
    with pytest.raises(UsageError, match=r"does not hold.*Maven Central.*--corenlp"):
        Suite(java=True, corenlp=tmp_path)


def test_the_missing_extra_is_named(fake_java, monkeypatch):
    fake_java()
    monkeypatch.setitem(sys.modules, "pycocoevalcap", None)
    with pytest.raises(UsageError, match="'java' extra"):
        Suite(java=True)


def test_a_hang_is_stopped(fake_java, monkeypatch):
    fake_java(body="exec sleep 60")
    meteor = Meteor(Java.find())
    monkeypatch.setattr(java, "STARTUP_SECONDS", 0.0)
    with pytest.raises(CrsrError, match="METEOR gave no answer"):
        meteor.measure(SYSTEMS)


def test_a_crash_shows_its_cause_without_the_stack(fake_java):
    fake_java(body=r"printf 'java.lang.OutOfMemoryError\n\tat Meteor.main\n' >&2; exit 1")
    with pytest.raises(CrsrError, match=r"OutOfMemoryError\nMETEOR needs 2 GB"):
        Meteor(Java.find()).measure(SYSTEMS)


def test_a_short_answer_is_never_a_score(fake_java):
    fake_java(body="echo 1.0 2.0")
    with pytest.raises(CrsrError, match="unexpected answer"):
        Meteor(Java.find()).measure(SYSTEMS)
