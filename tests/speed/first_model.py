"""A new user's way from a table to predictions, on German credit and on Bank's 4,119 rows.

python -m tests.speed.first_model [german|bank] [--benchgrid PROGRAM]
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from tests.support.needs import SHARED

UCI = SHARED / "data/mirror/archive.ics.uci.edu/ml/machine-learning-databases"


def german():
    return (UCI / "statlog/german/german.data").read_bytes(), "21"


def bank():
    with zipfile.ZipFile(UCI / "00222/bank-additional.zip") as archive:
        return archive.read("bank-additional/bank-additional.csv"), "y"


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def walk(table, program):
    content, target = table()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "table.csv").write_bytes(content)
        environment = os.environ | {"BENCHGRID_HOME": f"{folder}/home"}
        commands = [
            ["init", "table.csv", "--target", target],
            ["run", "table.yaml"],
            ["fit", "table.yaml", "--output", "table.model"],
            ["predict", "table.model", "table.csv"],
        ]
        for command in commands:
            wall, cpu = time.monotonic(), cpu_seconds()
            printed = subprocess.check_output([program, *command], cwd=folder, env=environment, text=True)
            if command[0] in ("run", "fit"):
                print(printed)
            spent = f"{time.monotonic() - wall:.1f} s, {cpu_seconds() - cpu:.1f} s of CPU"
            print(f"{table.__name__}: {command[0]} took {spent}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", choices=["german", "bank"])
    parser.add_argument("--benchgrid", default=Path(sys.executable).with_name("benchgrid"))
    arguments = parser.parse_args()
    for each in (german, bank):
        if arguments.table in (None, each.__name__):
            walk(each, arguments.benchgrid)
