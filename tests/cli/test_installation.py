"""benchgrid as installed from a wheel and from a git URL, outside the checkout."""

import os
import shutil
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


def install(wheel, tmp_path):
    """The new environment's Python and site-packages."""
    # The libraries are borrowed for speed. A .pth file does not bring their editable installs along.
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    python = tmp_path / "env" / "bin" / "python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wheel)
    [site] = (tmp_path / "env").glob("lib/*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    return python, site


@pytest.mark.slow_fault
def test_the_wheel_carries_the_dags_and_runs_a_study(tmp_path):
    wheel = build_wheel(tmp_path)
    tops = {name.partition("/")[0] for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name}
    assert tops == {"bench", "benchgrid_airflow"}
    python, site = install(wheel, tmp_path)
    narrowed = ["--learners=lda,knn", "--iterations=2"]
    printed = run(python.with_name("benchgrid"), "run", "quickstart", *narrowed, cwd=tmp_path)
    assert "Leaderboard" in Path(printed.splitlines()[-1]).read_text()
    assert str(site) in run(python, "-c", "import bench; print(bench.__file__)", cwd=tmp_path)


SAVING = """
import joblib, pandas as pd, bench, ratios
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

class Shallow(DecisionTreeClassifier):
    def fit(self, X, y):
        return super(Shallow, self.set_params(max_depth=3)).fit(X, y)

frame = pd.read_csv("churn.csv")
mine = make_pipeline(FunctionTransformer(lambda rows: ratios.of(rows)), Shallow())
learners = [{"use": mine, "input": "frame"}]
model = bench.fit({"datasets": [{"frame": frame, "target": "left"}], "learners": learners})
joblib.dump(model, "../churn.model")
print(model.predict_proba(frame).tolist())
"""
LOADING = """
import sys, joblib, pandas as pd
print(joblib.load("churn.model").predict_proba(pd.read_csv("churn.csv")).tolist())
assert "airflow" not in sys.modules and "site-packages" in sys.modules["bench"].__file__
"""


@pytest.mark.slow_fault
def test_a_model_predicts_in_another_installation_without_its_home_or_its_code(tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    for folder in (project, tmp_path):
        shutil.copy(ROOT / "examples" / "churn.csv", folder)
    (project / "ratios.py").write_text(
        "def of(rows):\n    return rows[['support_calls', 'hours_a_week']] / 2"
    )
    expected = run(sys.executable, "-c", SAVING, cwd=project)
    shutil.rmtree(project)
    shutil.rmtree(tmp_path / "home")
    python, _ = install(build_wheel(tmp_path), tmp_path)
    assert run(python, "-c", LOADING, cwd=tmp_path) == expected
    printed = run(python.with_name("benchgrid"), "predict", "churn.model", "churn.csv", cwd=tmp_path)
    assert len(printed.splitlines()) == 801
    assert not (tmp_path / "home").exists()


@pytest.mark.slow_fault
def test_quickstart_runs_in_a_new_environment_from_a_wheel_and_from_git(tmp_path):
    program("git")
    run(sys.executable, "-m", "venv", tmp_path / "env")
    pip, command = tmp_path / "env" / "bin" / "pip", tmp_path / "env" / "bin" / "benchgrid"
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    # The second installation finds the libraries of the first.
    for wanted in (build_wheel(tmp_path), f"git+file://{ROOT}"):
        run(pip, "install", wanted, env=environment)
        printed = run(command, "run", "quickstart", cwd=tmp_path, env=environment)
        assert "randomForest" in printed
        assert Path(printed.splitlines()[-1]).is_file()
        run(pip, "uninstall", "--yes", "benchgrid", env=environment)
        shutil.rmtree(tmp_path / "home" / "reports")
