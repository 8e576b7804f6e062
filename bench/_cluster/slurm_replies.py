"""What Slurm's commands and logs mean."""

from __future__ import annotations

import re

from bench._cluster.backend import (
    SUBMISSION_PREFIX,
    ClusterError,
    Ending,
    Queue,
    RefusedError,
    Task,
    TooManyTasksError,
    UnreachableError,
)

SQUEUE_FORMAT = "%j|%K|%T|%r"

# A state that is not listed here counts as alive.
_FINAL_STATES = {
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
}
# Reasons for which a task stays pending for ever.
_NEVER_STARTS = re.compile(
    r"Partition(Config|TimeLimit|NodeLimit)|BadConstraints|Invalid(Account|QOS)|\w+NotAllowed|DependencyNeverSatisfied"
    r"|(QOS|Assoc)Max\w+Per(Job|Node)(Limit)?|QOSMin\w+"
)
_NO_ANSWER = re.compile(
    r"Socket timed out|Unable to contact|Unexpected message|Zero Bytes|Connection (refused|reset|timed out)"
    r"|temporarily una|Transport endpoint|[Cc]ommunication|standby mode|Protocol authentication error"
)
_TOO_MANY = re.compile(r"MaxSubmit|GrpSubmit|Invalid job array specification")
_OUT_OF_MEMORY = re.compile(r"OUT_OF_MEMORY|oom[-_]kill|[Ee]xceeded (job )?memory limit|out-of-memory")


def parse_queue(listing: str) -> Queue:
    queue = Queue({}, {}, {})
    for line in listing.splitlines():
        fields = line.strip().split("|")
        if len(fields) != 4 or not fields[0].startswith(SUBMISSION_PREFIX):
            continue
        name, indices, state, reason = fields
        for task in (Task(name, index) for index in _indices(indices)):
            if state in _FINAL_STATES:
                queue.ended[task] = state
                continue
            queue.live[task] = f"{state} ({reason})" if state == "PENDING" and reason != "None" else state
            if state == "PENDING" and _NEVER_STARTS.fullmatch(reason):
                queue.blocked[task] = reason
    return queue


def _indices(text: str) -> list[int]:
    """One index, as `squeue -r` gives. Tasks that were cancelled before they started can stay a range."""
    spans = re.findall(r"(\d+)(?:-(\d+))?", text.partition("%")[0])
    return [index for first, last in spans for index in range(int(first), int(last or first) + 1)]


def submission_error(errors: str) -> ClusterError:
    if _TOO_MANY.search(errors):
        return TooManyTasksError(errors)
    if _NO_ANSWER.search(errors):
        return UnreachableError(errors)
    return RefusedError(f"Slurm refuses the submission: {errors}")


def ending(state: str, journal: str, log: str) -> Ending:
    """The logs tell it too, as a site without accounting forgets a task's state within minutes."""
    if state == "TIMEOUT" or "DUE TO TIME LIMIT" in log:
        return Ending.OUT_OF_TIME
    return Ending.OUT_OF_MEMORY if _OUT_OF_MEMORY.search(f"{state} {journal} {log}") else Ending.OTHER
