"""A run's answer in sentences. Reading a stored answer imports nothing that computes or draws."""

from __future__ import annotations

from typing import NamedTuple

from bench._analysis.stored import StoredRun
from bench._home import Home
from bench._report.sentences import choice, circumstances, factors, reasons
from bench._report.sentences import warnings as warning_sentences
from bench._store.result_rows import Sentence
from bench._store.run_tables import write_rows


class Finding(NamedTuple):
    topic: str
    text: str
    is_warning: bool = False


def findings(stored: StoredRun) -> list[Finding]:
    """The whole answer, in the order in which a reader needs it. What makes it doubtful stands before it."""
    comparison = stored.comparison()
    if comparison is None:
        warnings = {
            "Best": warning_sentences.no_answer(stored),
            "Alarms": warning_sentences.alarms(stored),
            "Incomplete": warning_sentences.gaps(stored),
        }
        return [Finding(topic, text, True) for topic, texts in warnings.items() for text in texts]
    warnings = {
        "Alarms": warning_sentences.alarms(stored),
        "No skill": warning_sentences.no_skill(stored),
        "Unproven": warning_sentences.unproven(stored),
        "Rare class": warning_sentences.rare_class(stored),
        "Doubtful data": warning_sentences.data(stored),
        "Incomplete": warning_sentences.gaps(stored),
    }
    topics = {
        "Best": choice.best(stored, comparison),
        "Ruled out": choice.ruled_out(stored, comparison),
        "Control": factors.control(stored),
        "Decision": reasons.decision(stored),
        "Ensemble": reasons.ensemble(stored),
        "Why": reasons.why(stored),
        "How sure": circumstances.certainty(stored, comparison),
        "Pre-processing": factors.preprocessing(stored),
        "Data": circumstances.data(stored),
        "Failures": circumstances.failures(stored),
        "Warnings": circumstances.warnings(stored),
        "Budget": circumstances.budget(stored),
        "Scope": circumstances.scope(stored, comparison),
        "Since last run": circumstances.since_last_run(stored),
    }
    return [
        Finding(topic, text, topic in warnings)
        for topic, texts in (warnings | topics).items()
        for text in texts
    ]


def answer(home: Home, run_id: str) -> list[Finding]:
    """The sentences that the report opens with, each with its topic."""
    if rows := StoredRun(home, run_id).rows(Sentence):
        return [Finding(row.topic, row.text, row.is_warning) for row in rows]
    from bench._analysis_stages import analysed_run

    return findings(analysed_run(home, run_id))


def store_answer(stored: StoredRun, found: list[Finding]) -> None:
    rows = [Sentence(**finding._asdict(), position=place) for place, finding in enumerate(found)]
    if rows != stored.rows(Sentence):
        write_rows(stored.home, stored.run_id, Sentence, rows)


def summary(home: Home, run_id: str) -> list[str]:
    return [finding.text for finding in answer(home, run_id)]
