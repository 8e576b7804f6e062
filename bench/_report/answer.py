"""A run's answer in sentences. Reading a stored answer imports nothing that computes or draws.

A *warning* says that the result may be wrong, and comes first. Every other sentence says what was found or
done. That includes learners' messages, such as that a fit did not converge.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from bench._analysis.stored import StoredRun
from bench._home import Home
from bench._report.sentences import (
    certainty,
    choice,
    control,
    decisions,
    explanations,
    external,
    jobs,
    preprocessing,
    scope,
    warnings,
)
from bench._store.result_rows import Sentence
from bench._store.run_tables import write_rows

# Stored sentences carry it, so it stays as it is.
ALARMS_TOPIC = "Alarms"


class Finding(NamedTuple):
    """One sentence of the answer, under its heading."""

    topic: str
    text: str
    is_warning: bool = False

    @property
    def is_about_alarms(self) -> bool:
        return self.topic == ALARMS_TOPIC


def findings(stored: StoredRun) -> list[Finding]:
    """Compose the whole answer, in the order in which a reader needs it."""
    comparison = stored.comparison()
    if comparison is None:
        why_none = {
            "Best": warnings.no_answer(stored),
            ALARMS_TOPIC: warnings.alarms(stored),
            "Incomplete": warnings.incomplete(stored),
        }
        return _as_findings(why_none, are_warnings=True)
    warning_topics = {
        ALARMS_TOPIC: warnings.alarms(stored),
        "No skill": warnings.no_skill(stored),
        "Unproven": warnings.unproven(stored),
        "Rare class": warnings.rare_class(stored),
        "Data warnings": warnings.data_warnings(stored),
        "Incomplete": warnings.incomplete(stored),
    }
    other_topics = {
        "Best": choice.best(stored, comparison),
        "Ruled out": choice.ruled_out(stored),
        "Control": control.against_control(stored),
        "Published": external.standing(stored),
        "Reproduction": external.reproduction(stored),
        "Decision": decisions.decision_rule(stored),
        "Ensemble": decisions.ensemble(stored),
        "Why": explanations.why(stored),
        "How sure": certainty.certainty(stored, comparison),
        "Pre-processing": preprocessing.preprocessing(stored),
        "Data notes": scope.data_notes(stored),
        "Failures": jobs.failures(stored),
        "Learner messages": jobs.learner_messages(stored),
        "Budget": scope.budget(stored),
        "Scope": scope.scope(stored, comparison),
        "Since last run": scope.since_last_run(stored),
    }
    return _as_findings(warning_topics, are_warnings=True) + _as_findings(other_topics, are_warnings=False)


def _as_findings(by_topic: Mapping[str, Iterable[str]], *, are_warnings: bool) -> list[Finding]:
    return [Finding(topic, text, are_warnings) for topic, texts in by_topic.items() for text in texts]


def answer(home: Home, run_id: str) -> list[Finding]:
    """Return the sentences that the report opens with: the stored ones, or else newly composed ones."""
    if rows := StoredRun(home, run_id).rows(Sentence):
        return [Finding(row.topic, row.text, row.is_warning) for row in rows]
    from bench._analysis_stages import analysed_run

    return findings(analysed_run(home, run_id))


def store_answer(stored: StoredRun, sentences: list[Finding]) -> None:
    rows = [Sentence(**finding._asdict(), position=position) for position, finding in enumerate(sentences)]
    if rows != stored.rows(Sentence):
        write_rows(stored.home, stored.run_id, Sentence, rows)


def summary(home: Home, run_id: str) -> list[str]:
    """Return the answer's sentences without their topics."""
    return [finding.text for finding in answer(home, run_id)]
