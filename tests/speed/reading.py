"""Time and peak memory of reading Cover Type, from a tenth of its rows to all.

python -m tests.speed.reading [covtype.data.gz]
"""

import gzip
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.needs import SHARED

COVER_TYPE = (
    SHARED / "data/repacked/archive.ics.uci.edu/ml/machine-learning-databases/covtype/covtype.data.gz"
)
REPEATS = 3


def peak_megabytes():
    # Unlike getrusage, this does not inherit the parent's peak.
    [line] = [line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM")]
    return int(line.split()[1]) * 1024 / 1e6


def measure(path):
    """Runs in a process of its own, so that the peak is this file's alone."""
    # Arrow loads pandas at first use, which is no part of reading.
    import pandas  # noqa: F401

    from bench._datasets.prepare import describe
    from bench._home import Home
    from bench._sources.spec import DatasetSpec

    figures = {"idle": peak_megabytes()}
    with tempfile.TemporaryDirectory() as root:
        for run in ("first", "cached"):
            start = time.perf_counter()
            [summary] = describe(DatasetSpec(path=path, header=False, target="55"), Home.open(root))
            figures[run] = time.perf_counter() - start
    print(json.dumps(figures | {"rows": summary.rows, "peak": peak_megabytes()}))


def main(source):
    lines = gzip.decompress(source.read_bytes()).splitlines(keepends=True)
    print("| Rows | Seconds | Microseconds a row | Peak MB | Bytes a row above idle | Cached, seconds |")
    with tempfile.TemporaryDirectory() as folder:
        for step in (10, 4, 2, 1):
            path = Path(folder) / "part.data.gz"
            path.write_bytes(gzip.compress(b"".join(lines[::step]), compresslevel=1))
            command = [sys.executable, "-m", "tests.speed.reading", "--measure", path]
            runs = [json.loads(subprocess.check_output(command)) for _ in range(REPEATS)]
            run = sorted(runs, key=lambda run: run["first"])[REPEATS // 2]
            rows, peak = run["rows"], max(run["peak"] for run in runs)
            print(
                f"| {rows:,} | {run['first']:.2f} | {run['first'] / rows * 1e6:.1f} | {peak:.0f} "
                f"| {(peak - run['idle']) * 1e6 / rows:,.0f} | {run['cached']:.3f} |",
                flush=True,
            )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(sys.argv[2])
    else:
        main(Path(sys.argv[1]) if sys.argv[1:] else COVER_TYPE)
