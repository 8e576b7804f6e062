"""A query over Airflow's connections, in a process of its own, as a task would run it."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def through_airflow(connections, sql, folder, *, python=sys.executable, prelude=""):
    """For each connection its rows, or its error as text. `prelude` is code to run first."""
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "AWS_"))
    }
    environment |= {f"AIRFLOW_CONN_{name.upper()}": json.dumps(each) for name, each in connections.items()}
    environment |= {"AIRFLOW_HOME": str(folder / "airflow"), "AWS_EC2_METADATA_DISABLED": "true"}
    script = f"{prelude}\nfrom tests.support.hooks import _main\n_main()"
    done = subprocess.run(
        [python, "-c", script, sql, folder, *connections],
        env=environment,
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads((folder / "rows.json").read_bytes())


@contextmanager
def querying(connection, sql, folder, *, prelude="", python=sys.executable, **variables):
    """A process that takes a snapshot."""
    script = (
        f"import signal, sys, pathlib\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n{prelude}\n"
        "from bench._sources.snapshots import Address, _take\n"
        "_take(Address(sys.argv[1], None, sys.argv[2]), None, pathlib.Path(sys.argv[3]))"
    )
    command = [python, "-c", script, sql, connection, folder / "snapshot"]
    with subprocess.Popen(
        command, cwd=ROOT, env=os.environ | variables, stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def _main():
    import airflow  # noqa: F401
    import pyarrow.parquet as pq

    from bench._errors import BenchgridError
    from benchgrid_airflow._connections import take_snapshot

    _, sql, folder, *names = sys.argv
    got = {}
    for name in names:
        try:
            parts = take_snapshot(None, name, sql, None, Path(folder)).parts
            got[name] = [row for part in parts for row in pq.read_table(part.file).to_pylist()]
        except BenchgridError as error:
            got[name] = f"{type(error).__name__}: {error}"
    Path(folder, "rows.json").write_text(json.dumps(got, default=str))
