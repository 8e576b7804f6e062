"""The whole answer, in the order in which a reader needs it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from bench._analysis.stored import StoredRun
from bench._report.sentences import alarms, choice, circumstances, doubts, factors


class Finding(NamedTuple):
    topic: str
    text: str
    is_warning: bool = False


def findings(stored: StoredRun) -> list[Finding]:
    """What makes the answer doubtful stands before it."""
    comparison = stored.comparison("all")
    if comparison is None:
        return _under(
            {"Best": doubts.no_answer(stored), "Incomplete": doubts.gaps(stored)}, are_warnings=True
        )
    warnings = {
        "No skill": doubts.no_skill(stored),
        "Unproven": doubts.unproven(stored),
        "Rare class": doubts.rare_class(stored),
        "Doubtful data": doubts.data(stored),
        "Incomplete": doubts.gaps(stored),
        "Regressions": alarms.in_brief(stored),
    }
    board = [row for row in stored.rows("run_rankings", family="all") if row["rank"]]
    answer = {
        "Best": choice.best(stored, comparison, board),
        "Cheaper": choice.cheaper(stored, comparison, board),
        "Not ruled out": choice.not_ruled_out(stored, comparison, board),
        "Ruled out": choice.ruled_out(stored, comparison, board),
        "How sure": circumstances.certainty(stored, comparison),
        "Control": factors.control(stored, board),
        "Pre-processing": factors.preprocessing(stored),
        "Failures": circumstances.failures(stored),
        "Warnings": circumstances.warnings(stored),
        "Scope": circumstances.scope(stored, comparison),
        "Since last run": alarms.all_clear(stored),
    }
    return _under(warnings, are_warnings=True) + _under(answer, are_warnings=False)


def _under(topics: Mapping[str, Iterable[str]], *, are_warnings: bool) -> list[Finding]:
    return [Finding(topic, text, are_warnings) for topic, texts in topics.items() for text in texts]
