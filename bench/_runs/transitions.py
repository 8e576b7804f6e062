"""A run's states, and the transitions between them.

`state.json` has the state. The table `runs` has a copy for SQL and exports, which `closing.close` renews
whenever the run ends. Whether a run that is `running` is also worked on is for its lease to say.
"""

from __future__ import annotations

from typing import Literal

State = Literal["running", "finished", "incomplete", "cancelled"]

# Every run starts as `running`. Each pair of states has what brings the second about.
TRANSITIONS: dict[tuple[State, State], str] = {
    ("running", "finished"): "every job has a record, or the budget has paid for a whole split",
    ("running", "incomplete"): "jobs were given up, the cluster failed for good, or the budget was too small",
    ("running", "cancelled"): "it was stopped, its driver left, or a later run took over its results",
    ("incomplete", "running"): "it is polled again, as when its sensor is cleared",
    ("cancelled", "running"): "the same, unless a user has cancelled it",
}


def require_transition(before: State, after: State) -> None:
    """Raise RuntimeError unless it is listed. Staying is allowed, as a clean-up may be tried again."""
    if before != after and (before, after) not in TRANSITIONS:
        raise RuntimeError(f"a run that is {before} cannot become {after}")
