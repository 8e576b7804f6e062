"""A run's outcome, as its driver, other DAGs and notifications get it."""

from __future__ import annotations

from pydantic import BaseModel

from bench._analysis.stored import StoredRun
from bench._errors import IncompleteRunError, RegressionError
from bench._home import Home
from bench._report.answer import answer
from bench._report.sentences.warnings import alarms, no_answer
from bench._runs.state import Run
from bench._store.history_rows import Publication
from bench._store.run_tables import runs_by_study
from bench._wording import counted


class Outcome(BaseModel):
    """A finished run's answer, choice and alarms: the `extra` of the Asset benchgrid-STUDY-answer."""

    study: str
    run_id: str
    answer: str
    # `learner`, `variant` and `reason`, as in the view `choices`. None if the run has chosen nothing.
    choice: dict[str, str] | None
    alarms: list[str]
    report: str
    model: str | None
    publication: str | None
    # Whether, since the last run with a choice, the choice has changed or its alarms have ended.
    has_changed: bool
    alarms_ended: bool

    @property
    def headline(self) -> str:
        if self.alarms:
            return f"benchgrid: {self.study} has {counted(len(self.alarms), 'open alarm')}"
        if self.alarms_ended:
            return f"benchgrid: the alarms of {self.study} have ended"
        return f"benchgrid: {self.study} has {'a new' if self.has_changed else 'the same'} answer"


def outcome_of(home: Home, run_id: str) -> Outcome:
    """Return the outcome of a run whose report is written."""
    stored = StoredRun(home, run_id)
    published = next(iter(stored.rows(Publication)), None)
    alarms = [alarm.message for alarm in stored.alarms]
    choice = _choice_of(stored)
    earlier = (
        StoredRun(home, other) for other in reversed(runs_by_study(home)[stored.study]) if other < run_id
    )
    before = next((run for run in earlier if _choice_of(run)), None)
    alarms_ended = bool(choice and before and before.alarms and not alarms)
    return Outcome(
        study=stored.study,
        run_id=run_id,
        answer=" ".join(
            finding.text for finding in answer(home, run_id) if not (alarms and finding.is_about_alarms)
        ),
        choice=choice,
        alarms=alarms,
        report=str(home.report(stored.study, run_id)),
        model=published and published.model,
        publication=published and published.reason,
        has_changed=choice is not None
        and (before is None or alarms_ended or _choices_differ(before, stored)),
        alarms_ended=alarms_ended,
    )


def _choice_of(stored: StoredRun) -> dict[str, str] | None:
    choice = stored.choice
    if choice is None or choice.learner is None:
        return None
    return {"learner": choice.learner, "variant": str(choice.variant), "reason": choice.reason}


def _choices_differ(before: StoredRun, now: StoredRun) -> bool:
    """Whether two runs chose different pipelines, or only one of them found no skill.

    A lead that is clear in one run and unclear in the next is no news.
    """
    old, new = ((run.choice.pipeline, run.choice.reason == "no_skill") for run in (before, now) if run.choice)
    return old != new


def require_success(home: Home, run_id: str) -> None:
    """Raise unless the run has an answer and, with `fail_on_regression`, no open alarm.

    This is checked after the report is written, so that there is one to look at.
    """
    state = Run(home, run_id).read()
    if state.state != "finished":
        raise IncompleteRunError(state.message)
    stored = StoredRun(home, run_id)
    if stored.comparison() is None:
        raise IncompleteRunError(" ".join(no_answer(stored)))
    if state.fail_on_regression and (messages := list(alarms(stored))):
        raise RegressionError("Alarms are open: " + "\n".join(messages))
