"""The oldest Airflow and ssh provider that pyproject.toml admits, in an environment of their own."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support.needs import ROOT, program

pytestmark = pytest.mark.slow_fault

# Between them they use all of `_internals.py`, both kinds of login by the provider, and notifiers.
TESTS = (
    "tests/plugin/test_up.py",
    "tests/plugin/test_page.py",
    "tests/plugin/test_notifying.py",
    "tests/plugin/test_executors.py",
    "tests/plugin/test_faults.py::test_scenario[paused_and_stopped_from_the_page]",
    "tests/plugin/test_faults.py::test_scenario[marked_as_failed_on_slurm]",
    "tests/plugin/test_celery.py::test_a_study_runs_across_both_workers_and_publishes",
    "tests/cluster/test_ssh.py",
)


def lowest_versions():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    return {
        requirement.name: bound.version
        for requirement in map(Requirement, declared)
        for bound in requirement.specifier
        if requirement.name.startswith("apache-airflow") and bound.operator == ">="
    }


def test_the_plugin_works_with_the_oldest_versions(tmp_path):
    uv, python = program("uv", Path(sys.executable).parent), tmp_path / "env" / "bin" / "python"
    lowest = [f"{name}=={version}" for name, version in lowest_versions().items()]
    (tmp_path / "lowest.txt").write_text("\n".join(lowest))
    # uv keeps the pins that it finds in its output file, as far as they fit.
    pins = shutil.copy(ROOT / "requirements.txt", tmp_path)
    extras = ["--extra=celery", "--extra=dev", "--extra=postgres"]
    for command in (
        ["venv", "--python", sys.executable, tmp_path / "env"],
        [
            "pip",
            "compile",
            "--python",
            python,
            "pyproject.toml",
            *extras,
            "-c",
            tmp_path / "lowest.txt",
            "-o",
            pins,
        ],
        ["pip", "install", "--python", python, "--compile-bytecode", "-r", pins, "-e", "."],
    ):
        subprocess.run([uv, "--quiet", *command], cwd=ROOT, check=True)
    installed = subprocess.check_output([uv, "pip", "freeze", "--python", python], text=True)
    assert set(lowest) <= set(installed.split())

    command = [python, "-m", "pytest", "-q", "-m", "", f"--basetemp={tmp_path / 'tests'}", *TESTS]
    tested = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert tested.returncode == 0, tested.stdout[-10_000:] + tested.stderr
    print(tested.stdout)
