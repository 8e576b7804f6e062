"""`python -m bench._worker WORKSPACE SUBMISSION`: an array task, or the local back end's pool."""

from __future__ import annotations

import argparse
import fcntl
import gc
import importlib
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO

from bench._atomic import replacing, write_text
from bench._worker.environment import GPU_VARIABLE, installed_environment, thread_limits


def _options() -> argparse.Namespace:
    """Parse the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("submission")
    parser.add_argument("--chunk", type=int, help="run only one chunk for each worker, from this one on")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--cores", type=int, default=1, help="threads of each worker")
    parser.add_argument("--gpus", action="append", help="one worker's GPUs; give it once for each worker")
    parser.add_argument("--while-exists", type=Path, help="stop when this file has been removed")
    parser.add_argument("--owner", type=int, help="stop too when this process has ended")
    parser.add_argument("--holds", type=int, help="the descriptor of a lock that shows this process alive")
    parser.add_argument("--turn", type=Path, action="append", help="wait until no other pool holds this lock")
    parser.add_argument("--pools", type=Path, help="a folder with a lock for each pool that is at work")
    parser.add_argument("--shares", action="store_true", help="leave slots free for those other pools")
    parser.add_argument("--status-file", type=Path, help="say in this file what is being compiled")
    return parser.parse_args()


def _close_in_children(lock: IO[str]) -> IO[str]:
    """Keep a lock's descriptor from being inherited.

    A lock is held while any process has it open, and a learner's child may outlive the pool.
    """
    os.set_inheritable(lock.fileno(), False)
    os.register_at_fork(after_in_child=lock.close)
    return lock


def _live_pools(folder: Path) -> int:
    """Count the pools that hold a lock in this folder, and remove the locks of those that have died."""
    live = 0
    for path in folder.glob("*.lock"):
        with suppress(FileNotFoundError), path.open() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
                path.unlink()
            except BlockingIOError:
                live += 1
    return max(live, 1)


def _report_status(status_file: Path | None, text: str) -> None:
    """Write the text that the run shows in place of its count of jobs, until it is emptied."""
    if status_file is not None:
        write_text(status_file, text)


def _work(options: argparse.Namespace) -> bool:
    """Load the plan, warm up the kernels, and run this process's chunks. Returns whether all were done."""
    # Libraries read their thread limits when they load, so they are imported only now.
    os.environ.update(thread_limits(options.cores))
    gc.disable()
    from bench._worker.plan import Plan, chunk_from_line
    from bench._worker.supervisor import supervise
    from bench._worker.warmup import max_rows_among, warm_up
    from bench._worker.workspace import Workspace

    workspace = Workspace(options.workspace.resolve())
    plan = Plan.model_validate_json(workspace.plan.read_bytes())
    lines = workspace.chunks(options.submission).read_text().splitlines()
    indices = range(len(lines))
    if options.chunk is not None:
        indices = indices[options.chunk : options.chunk + options.workers]
    chunks = {index: chunk_from_line(lines[index]) for index in indices}
    used = [
        plan.pipelines[position] for position in {job.pipeline for jobs in chunks.values() for job in jobs}
    ]

    if plan.explain.importance or plan.explain.curve:
        # Otherwise an ensemble's job has its members' records, and seldom fits one.
        used += [member for pipeline in used for member in pipeline.members.values()]

    sys.path.insert(0, str(workspace.user_code))
    if any(pipeline.reads_frames for pipeline in used):
        # A cluster may lack it, which must fail the task and not be stored as a learner's result.
        importlib.import_module("pandas")
    tables = {workspace.table(job.table) for jobs in chunks.values() for job in jobs}
    warm_up(
        used,
        lambda: max_rows_among(tables),
        lambda name: _report_status(options.status_file, f"compiling the kernels of {name} (first run only)"),
    )
    _report_status(options.status_file, "")
    for pipeline in used:
        # Cached here, or each fork would look the versions up again.
        installed_environment(pipeline.libraries)
    # What is loaded by now stays. The collector would look through it, and so copy it, in each fork.
    gc.freeze()
    gc.enable()
    slots = [{GPU_VARIABLE: gpus} for gpus in options.gpus] if options.gpus else [{}] * options.workers

    def share() -> float:
        return 1 / _live_pools(options.pools) if options.shares else 1.0

    return supervise(workspace, plan, options.submission, chunks, slots, share)


def main() -> int:
    """Take the pool's locks, do its work, and return the exit code."""
    options = _options()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    if options.while_exists is not None:
        # It needs psutil, which a cluster's environment does not have.
        from bench._worker.stopping import stop_when_unwanted

        stop_when_unwanted(options.while_exists, options.owner)
    if options.holds is not None:
        _close_in_children(os.fdopen(options.holds, "w"))
    for turn in options.turn or ():
        fcntl.flock(_close_in_children(turn.open("w")), fcntl.LOCK_EX)
    if options.pools is not None:
        # Locked before it gets its name, since one that is not locked is taken for a dead pool's.
        with replacing(options.pools / f"{options.submission}.lock", durable=False) as draft:
            fcntl.flock(_close_in_children(draft.open("w")), fcntl.LOCK_EX)
    return 0 if _work(options) else 1


if __name__ == "__main__":
    sys.exit(main())
