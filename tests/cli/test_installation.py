"""benchgrid as installed from a wheel and from a git URL, outside the checkout."""

import os
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from tests.support.needs import ROOT, program


def run(*command, **options):
    finished = subprocess.run(command, capture_output=True, text=True, **options)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


def build_wheel(folder):
    run(
        sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", folder, ROOT
    )
    return next(folder.glob("*.whl"))


def test_the_wheel_carries_the_dags_and_runs_a_study(tmp_path):
    wheel = build_wheel(tmp_path)
    tops = {name.partition("/")[0] for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name}
    assert tops == {"bench", "benchgrid_airflow"}
    # The libraries are borrowed for speed. A .pth file does not bring their editable installs along.
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    python = tmp_path / "env" / "bin" / "python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wheel)
    [site] = (tmp_path / "env").glob("lib/*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    narrowed = ["--learners=lda,knn", "--iterations=2"]
    printed = run(python.with_name("benchgrid"), "run", "quickstart", *narrowed, cwd=tmp_path)
    assert "Leaderboard" in Path(printed.splitlines()[-1]).read_text()
    assert str(site) in run(python, "-c", "import bench; print(bench.__file__)", cwd=tmp_path)


@pytest.mark.slow_fault
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_quickstart_runs_in_a_new_environment(tmp_path, source):
    program("git")
    wanted = build_wheel(tmp_path) if source == "wheel" else f"git+file://{ROOT}"
    run(sys.executable, "-m", "venv", tmp_path / "env")
    run(tmp_path / "env" / "bin" / "pip", "install", wanted)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    printed = run(tmp_path / "env" / "bin" / "benchgrid", "run", "quickstart", cwd=tmp_path, env=environment)
    assert "randomForest" in printed
    assert Path(printed.splitlines()[-1]).is_file()
