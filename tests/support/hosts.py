"""Other hosts on this machine: namespaces that share its files, and see none of its processes."""

import subprocess
import sys

import pytest

from tests.support.needs import ROOT, program

# All its processes end with `unshare`.
ANOTHER_HOST = ["unshare", "--pid", "--uts", "--mount-proc", "--kill-child"]


def require_namespaces():
    program("unshare")
    if subprocess.run([*ANOTHER_HOST, "true"], capture_output=True).returncode:
        pytest.skip("PID and UTS namespaces need root")


def python_on_another_host(code, *arguments):
    """Starts the code, whose output can be read line by line."""
    require_namespaces()
    command = [*ANOTHER_HOST, sys.executable, "-u", "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
