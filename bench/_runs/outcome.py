"""What a run came to, for those who are told of it: other DAGs, and people."""

from __future__ import annotations

from pydantic import BaseModel

from bench._analysis.stored import StoredRun
from bench._home import Home
from bench._report.answer import answer
from bench._store.result_rows import Publication
from bench._store.run_tables import runs_by_study
from bench._wording import counted


class Outcome(BaseModel):
    """It is the `extra` of the Asset benchgrid-STUDY-answer."""

    study: str
    run_id: str
    answer: str
    # `learner`, `variant` and `reason`, as in the view `choices`. None if the run has chosen nothing.
    choice: dict[str, str] | None
    alarms: list[str]
    report: str
    model: str | None
    publication: str | None
    # Since the last run with a choice: another one was made, or its alarms have ended.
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
    """Of a run whose report is written."""
    stored = StoredRun(home, run_id)
    published = next(iter(stored.rows(Publication)), None)
    alarms, choice = [alarm.message for alarm in stored.alarms], _choice_of(stored)
    earlier = (StoredRun(home, each) for each in reversed(runs_by_study(home)[stored.study]) if each < run_id)
    before = next((each for each in earlier if _choice_of(each)), None)
    alarms_ended = bool(choice and before and before.alarms and not alarms)
    return Outcome(
        study=stored.study,
        run_id=run_id,
        answer=" ".join(each.text for each in answer(home, run_id) if each.topic != "Alarms" or not alarms),
        choice=choice,
        alarms=alarms,
        report=str(home.report(stored.study, run_id)),
        model=published and published.model,
        publication=published and published.reason,
        has_changed=choice is not None and (before is None or alarms_ended or _differ(before, stored)),
        alarms_ended=alarms_ended,
    )


def _choice_of(stored: StoredRun) -> dict[str, str] | None:
    choice = stored.choice
    if choice is None or choice.learner is None:
        return None
    return {"learner": choice.learner, "variant": str(choice.variant), "reason": choice.reason}


def _differ(before: StoredRun, now: StoredRun) -> bool:
    """A lead that is clear in one run and unclear in the next is no news."""
    old, new = (
        (each.choice.pipeline, each.choice.reason == "no_skill") for each in (before, now) if each.choice
    )
    return old != new
