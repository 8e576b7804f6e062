"""Times the analysis and the report of 69,120 made-up jobs, and simulates false verdicts.

python -m tests.speed.analysis timing [--home FOLDER]
python -m tests.speed.analysis verdicts [--datasets 2000]
"""

import argparse
import subprocess
import sys
import tempfile

from bench._home import Home
from bench._store.database import publish
from tests.speed.harness import measured
from tests.stats.equal_learners import false_verdict_rates
from tests.support.synthetic import add_run, paper_sized_study

STAGES = {
    "statistics": "bench._analysis.stages",
    "time_analysis": "bench._analysis.stages",
    "build_report": "bench._report.build",
}


def timing(folder):
    """Each stage runs in a new process, as under Airflow, so imports and publishing count."""
    home = Home.open(folder)
    if not home.runs.exists():
        add_run(home, paper_sized_study(), stages=())
    publish(home)
    run_id = max(path.name for path in home.runs.iterdir())
    totals = [0.0, 0.0]
    for stage, module in STAGES.items():
        code = (
            f"import sys, bench._home as h, {module} as m; m.{stage}(h.Home.open(sys.argv[1]), sys.argv[2])"
        )
        with measured() as took:
            subprocess.run([sys.executable, "-c", code, str(home.root), run_id], check=True)
        wall, cpu = took.wall, took.cpu
        totals = [totals[0] + wall, totals[1] + cpu]
        print(f"{stage:15}{wall:6.1f} s wall{cpu:6.1f} s CPU")
    print(f"{'in all':15}{totals[0]:6.1f} s wall{totals[1]:6.1f} s CPU")
    page = home.reports / "made-up" / run_id / "report.html"
    print(f"{page}: {page.stat().st_size / 1e6:.1f} MB")


def verdicts(datasets):
    print("rows  splits  Friedman  paper's pairs  corrected, one pair  corrected with Holm")
    for rows, splits in ((100, 30), (300, 30), (1000, 30), (300, 10), (300, 5)):
        rates = false_verdict_rates(datasets, rows=rows, splits=splits)
        print(f"{rows:4}{splits:8}" + "".join(f"{rate:14.1%}" for rate in rates.values()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["timing", "verdicts"])
    parser.add_argument("--home", help="keep the made-up results and the report here")
    parser.add_argument("--datasets", type=int, default=2000)
    arguments = parser.parse_args()
    if arguments.what == "verdicts":
        verdicts(arguments.datasets)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            timing(arguments.home or scratch)
