"""`python -m bench._worker WORKSPACE SUBMISSION`: an array task, or the local back end's pool."""

from __future__ import annotations

import argparse
import os
import signal
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

from bench._worker.environment import ONE_THREAD
from bench._worker.orders import Plan, Workspace, chunk_from_line


def _while_alive(owner: int | None) -> Callable[[], bool]:
    if owner is None:
        return lambda: True
    import psutil

    try:
        process = psutil.Process(owner)
    except psutil.NoSuchProcess:
        return lambda: False

    def is_alive() -> bool:
        try:
            return bool(process.status() != psutil.STATUS_ZOMBIE)
        except psutil.NoSuchProcess:
            return False

    return is_alive


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("submission")
    parser.add_argument("--chunk", type=int, help="run only this chunk")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--owner", type=int, help="stop when this process has ended")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    is_wanted = _while_alive(options.owner)

    os.environ.update(ONE_THREAD)
    from bench._study.estimators import import_object
    from bench._worker.supervisor import supervise
    from bench._worker.warmup import warm_up

    workspace = Workspace(options.workspace.resolve())
    plan = Plan.model_validate_json(workspace.plan.read_bytes())
    lines = workspace.chunks(options.submission).read_text().splitlines()
    indices = range(len(lines)) if options.chunk is None else [options.chunk]
    chunks = {index: chunk_from_line(lines[index]) for index in indices}
    used = [plan.pipelines[place] for place in {job.pipeline for jobs in chunks.values() for job in jobs}]

    sys.path.insert(0, str(workspace.own_code))
    # A class that cannot be imported here is a fault of the installation, not a learner's result.
    for pipeline in used:
        import_object(pipeline.estimator)
    warm_up(used)
    # Thousands of fits would fill the logs with the same convergence warning.
    warnings.simplefilter("ignore")
    return 0 if supervise(workspace, plan, options.submission, chunks, options.workers, is_wanted) else 1


if __name__ == "__main__":
    sys.exit(main())
