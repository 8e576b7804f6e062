"""Replies that the lab's Slurm does not give on request, in the words of Slurm's source."""

import pytest

from bench._cluster.backend import ArrayTask, ExitReason
from bench._cluster.settings import Cluster
from bench._cluster.slurm_replies import TASK_STARTED, exit_info, parse_queue

CANCELLED = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-01T00:00:00 DUE TO"


def test_a_state_that_is_not_known_counts_as_alive():
    queue = parse_queue(
        "Welcome\nbenchgrid-a|0|RESIZING|None\nbenchgrid-a|1-2|CANCELLED|None\nother|0|RUNNING|None"
    )
    assert list(queue.live) == [ArrayTask("benchgrid-a", 0)]
    assert len(queue.ended) == 2


@pytest.mark.parametrize(
    ("reason", "partitions", "kind"),
    [
        ("QOSMaxGRESPerJob", "gpu", "blocked"),
        ("ReservationDeleted", "main", "blocked"),
        ("PartitionTimeLimit", "short", "blocked"),
        ("PartitionTimeLimit", "short,long", "doubtful"),
        ("InvalidQOS", "main", "doubtful"),
        ("JobHoldMaxRequeue", "main", "held"),
        ("QOSMaxCpuPerUserLimit", "main", None),
        ("ReqNodeNotAvail, Reserved for maintenance", "main", None),
    ],
)
def test_only_a_lasting_reason_blocks_a_task(reason, partitions, kind):
    queue = parse_queue(f"CLUSTER: big\nbenchgrid-a|3|PENDING|{reason}|{partitions}")
    assert queue.live == {ArrayTask("benchgrid-a", 3): f"PENDING ({reason})"}
    assert [name for name in ("blocked", "doubtful", "held") if getattr(queue, name)] == (
        [kind] if kind else []
    )


@pytest.mark.parametrize(
    ("state", "log", "exit_reason"),
    [
        ("NODE_FAIL", "", ExitReason.INTERRUPTED),
        ("", f"{CANCELLED} PREEMPTION ***", ExitReason.INTERRUPTED),
        ("", f"{CANCELLED} NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS ***", ExitReason.INTERRUPTED),
        (
            "",
            f"{CANCELLED} PREEMPTION ***\n{TASK_STARTED}\n{CANCELLED} TIME LIMIT ***",
            ExitReason.OUT_OF_TIME,
        ),
        ("FAILED", f"{CANCELLED} JOB REQUEUE ***\n{TASK_STARTED}\n", ExitReason.OTHER),
    ],
)
def test_a_task_is_judged_by_its_last_start(state, log, exit_reason):
    journal = "started a\nout-of-memory a\nstarted a\n"
    assert exit_info(state, journal, "", f"{TASK_STARTED}\n{log}").reason is exit_reason


def test_a_missing_library_names_the_fix():
    log = f"{TASK_STARTED}\nModuleNotFoundError: No module named 'lightgbm'\n"
    assert "lacks lightgbm" in exit_info("FAILED", "", "", log).hint


@pytest.mark.parametrize(
    ("given", "megabytes"),
    [
        ({}, 4096),
        ({"memory": None}, None),
        ({"workers_per_task": 8}, None),
        ({"workers_per_task": 8, "memory": "1G"}, 1024),
    ],
)
def test_a_run_stores_the_memory_that_its_cluster_file_meant(given, megabytes):
    assert Cluster(**Cluster(workdir="/work", **given).as_written()).task_memory == megabytes
