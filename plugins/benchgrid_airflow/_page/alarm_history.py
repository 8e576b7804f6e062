"""What became of a run's alarms, which its own report cannot know."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from bench._store.history_rows import Acceptance, Alarm


@dataclass(frozen=True)
class RunAlarms:
    """A run's alarms, and their state today."""

    messages: list[str]
    state: Literal["open", "accepted", "ended"]
    # The run at which they were accepted or were gone. While they are open, the study's newest analysed run.
    last_run_id: str
    acceptance: Acceptance | None
    # Only the newest run's can, so that nobody accepts alarms that they have not read.
    can_be_accepted: bool


def alarms_of(
    run_id: str,
    later_runs: Sequence[str],
    alarms: Mapping[str, list[Alarm]],
    acceptances: Mapping[str, list[Acceptance]],
) -> RunAlarms | None:
    """Follow a run's alarms through the study's later analysed runs, oldest first. None if it had none."""
    own = alarms.get(run_id)
    if not own:
        return None
    messages, remaining = [alarm.message for alarm in own], {alarm.key for alarm in own}
    for other in (run_id, *later_runs):
        remaining &= {alarm.key for alarm in alarms.get(other, [])}
        if not remaining:
            return RunAlarms(messages, "ended", other, None, can_be_accepted=False)
        if acceptances.get(other):
            return RunAlarms(messages, "accepted", other, acceptances[other][0], can_be_accepted=False)
    return RunAlarms(messages, "open", other, None, can_be_accepted=other == run_id)
