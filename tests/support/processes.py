"""Finding and watching the processes of a worker pool."""

import psutil


def supervisor_of(worker):
    return [each for each in worker.parents() if "bench._worker" in each.cmdline()][-1]


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
