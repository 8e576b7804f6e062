"""Parses the output of Slurm's commands, and tasks' logs.

Slurm's exit codes do not tell its errors apart, so their text is all that there is to read.
"""

from __future__ import annotations

import re

from bench._cluster.backend import (
    SUBMISSION_PREFIX,
    ArrayTask,
    ArrayTooLargeError,
    ClusterError,
    ExitInfo,
    ExitReason,
    Queue,
    QueueFullError,
    RefusedError,
    UnreachableError,
)

SQUEUE_FORMAT = "%j|%K|%T|%r|%P"
# A task's script prints this first. A requeued task appends to its log, and only its last start counts.
TASK_STARTED = "benchgrid: the task starts"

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
    r"PartitionTimeLimit|MaxMemPerLimit|BadConstraints|\w+NotAllowed|DependencyNeverSatisfied"
    r"|(QOS|Assoc)Max\w+Per(Job|Node)(Limit)?|QOSMin\w+|ReservationDeleted"
)
# Slurm 23.11 without accounting calls healthy tasks' accounts invalid until its backfill starts them.
# A partition is also short of nodes while they are down, and may be closed only for maintenance.
_MAYBE_TRANSIENT = re.compile(r"Invalid(Account|QOS)|Partition(NodeLimit|Inactive)|ReservationInvalid")
# Slurm says this of a new task until its scheduler has looked at it, also where nodes are only short.
_UNSETTLED = "PartitionConfig"
# Holds that Slurm itself puts on a task after its node failed to start it.
_HELD = re.compile(r"JobHoldMaxRequeue|.*requeued[ _]held")
_NO_ANSWER = re.compile(
    r"Socket timed out|Unable to contact|Unexpected message|Zero Bytes|Connection (refused|reset|timed out)"
    r"|temporarily una|Transport endpoint|[Cc]ommunication|standby mode|Protocol authentication error"
)
# A user's or an account's limit; the whole site's, in the words of Slurm 26.05; and no room for a record.
_QUEUE_FULL = re.compile(r"MaxSubmit|GrpSubmit|MaxJobCount limit reached|Unable to create job record")
_INTERRUPTED_STATES = {"BOOT_FAIL", "NODE_FAIL", "PREEMPTED"}
_INTERRUPTED_LOG = re.compile(r"DUE TO (PREEMPTION|NODE FAILURE|JOB REQUEUE)")
_OUT_OF_MEMORY = re.compile(r"OUT_OF_MEMORY|oom[-_]kill|[Ee]xceeded (job )?memory limit|out-of-memory")


def parse_queue(listing: str) -> Queue:
    """Parse squeue's listing in `SQUEUE_FORMAT`, and keep benchgrid's tasks."""
    queue = Queue()
    for line in listing.splitlines():
        fields = line.strip().split("|")
        if len(fields) < 4 or not fields[0].startswith(SUBMISSION_PREFIX):
            continue
        name, indices, state, reason, *partitions = fields
        for task in (ArrayTask(name, index) for index in _indices(indices)):
            if state in _FINAL_STATES:
                queue.ended[task] = state
            elif state == "PENDING" and reason != "None":
                _note_pending(queue, task, reason, has_choice="," in "".join(partitions))
            else:
                queue.live[task] = state
    return queue


def _note_pending(queue: Queue, task: ArrayTask, reason: str, *, has_choice: bool) -> None:
    """Add a pending task to the queue, classified by its reason.

    A task with a choice of partitions shows the reason of one, and may yet start in another.
    """
    queue.live[task] = f"PENDING ({reason})"
    if _NEVER_STARTS.fullmatch(reason) and not has_choice:
        queue.blocked[task] = reason
    elif _NEVER_STARTS.fullmatch(reason) or _MAYBE_TRANSIENT.fullmatch(reason):
        queue.doubtful[task] = reason
    elif reason == _UNSETTLED:
        queue.doubtful[task] = reason
        if not has_choice:
            queue.unsettled.add(task)
    elif _HELD.fullmatch(reason):
        queue.held.add(task)


def _indices(text: str) -> list[int]:
    """Parse squeue's array indices.

    `squeue -r` gives one index. Tasks that were cancelled before they started can stay a range.
    """
    if text == "N/A":
        # A job that is no array is its submission's only task.
        return [0]
    spans = re.findall(r"(\d+)(?:-(\d+))?", text.partition("%")[0])
    return [index for first, last in spans for index in range(int(first), int(last or first) + 1)]


def submission_error(errors: str) -> ClusterError:
    """Return the error that sbatch's standard error stands for."""
    if "Invalid job array specification" in errors:
        return ArrayTooLargeError(errors)
    if _QUEUE_FULL.search(errors):
        return QueueFullError(errors)
    if _NO_ANSWER.search(errors):
        return UnreachableError(errors)
    message = f"Slurm refuses the submission: {errors}"
    if re.search(r"\bmem(ory)?\b", errors, re.IGNORECASE):
        message += "\nAsk for less `memory`, or write `memory: null` if the site sets it by itself."
    return RefusedError(message)


def exit_info(state: str, journal: str, chunk_log: str, task_log: str) -> ExitInfo:
    """Work out why a task ended, from its state and its logs.

    `state` is empty if Slurm has forgotten the task, as it does within minutes. The logs tell it too.
    """
    log = chunk_log + task_log.rpartition(f"{TASK_STARTED}\n")[2]
    hint = ""
    if not task_log and not chunk_log and state != "CANCELLED":
        hint = "The task left no log. Do the compute nodes see the workdir, and does squeue list the task?"
    elif absent := re.search(r"ModuleNotFoundError: No module named '(\w+)", log):
        hint = f"The cluster lacks {absent[1]}. `benchgrid cluster setup NAME --with PACKAGE` adds a package."
    last_event = journal.rstrip().rpartition("\n")[2]
    return ExitInfo(_exit_reason(state, last_event, log), journal, log, hint)


def _exit_reason(state: str, last_event: str, log: str) -> ExitReason:
    if state in _INTERRUPTED_STATES or _INTERRUPTED_LOG.search(log):
        return ExitReason.INTERRUPTED
    if state == "TIMEOUT" or "DUE TO TIME LIMIT" in log:
        return ExitReason.OUT_OF_TIME
    return (
        ExitReason.OUT_OF_MEMORY if _OUT_OF_MEMORY.search(f"{state} {last_event} {log}") else ExitReason.OTHER
    )
