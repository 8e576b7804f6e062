"""A command in a process of its own, which gets SIGKILL at a chosen one of its changes to files."""

import itertools
import multiprocessing
import os
import signal
import sys

# Every stored file appears by a rename, so these are the points between which the home changes.
_CHANGES = ("os.rename", "os.remove", "os.rmdir")
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    ["bench._direct_driver", "bench._runs.housekeeping.archive", "pandas", "sklearn.naive_bayes"]
)


def call_and_kill(changes, function, *arguments):
    """Whether the call was killed. It is not if it ends after no more than `changes` changes."""
    process = _PROCESSES.Process(target=_call, args=(changes, function, arguments))
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


def _call(changes, function, arguments):
    count, own = itertools.count(), os.getpid()

    def kill_in_time(event, _):
        if event in _CHANGES and os.getpid() == own and next(count) == changes:
            os.kill(own, signal.SIGKILL)

    sys.addaudithook(kill_in_time)
    function(*arguments)
