"""A model in MLflow's format is served from an environment that has only what it asks for."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress

import httpx
import pandas as pd
import psutil
import pytest
from sklearn.datasets import load_diabetes

import bench
from bench._model.mlflow_format import save_for_mlflow
from tests.support.needs import ROOT
from tests.support.slurm_lab import free_port, is_listening
from tests.support.studies import wait_for, write_study

pytestmark = pytest.mark.filterwarnings("ignore:Nothing is known")
ROWS = pd.read_csv(ROOT / "examples" / "churn.csv").head(60)


@pytest.fixture(autouse=True)
def _no_telemetry(monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")


def fitted(folder, learner):
    dataset = {"path": shutil.copy(ROOT / "examples" / "churn.csv", folder), "target": "left"}
    return bench.fit(write_study(folder, datasets=[dataset], learners=[learner], tuning={"evaluations": 2}))


@pytest.mark.slow_fault
def test_only_an_earlier_model_is_replaced(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(bench.InputError, match="is no benchgrid model"):
        save_for_mlflow(None, tmp_path)


@pytest.mark.slow_fault
def test_a_kernel_comes_along_and_a_users_file_stays(tmp_path):
    import mlflow

    model, folder = fitted(tmp_path, "rpart"), tmp_path / "model"
    save_for_mlflow(model, folder)
    (folder / "card.md").write_text("mine")
    save_for_mlflow(model, folder)
    assert (folder / "card.md").read_text() == "mine"
    assert "numba==" in (folder / "requirements.txt").read_text()
    loaded = mlflow.pyfunc.load_model(folder)
    assert loaded.metadata.get_input_schema().input_names() == list(model.feature_names_in_)
    assert list(loaded.predict(ROWS)) == list(model.predict(ROWS))


@pytest.mark.slow_fault
def test_a_numeric_target_is_served_with_its_intervals(tmp_path):
    import mlflow

    rows = load_diabetes(as_frame=True).frame
    rows.to_csv(tmp_path / "diabetes.csv", index=False)
    datasets = [{"path": "diabetes.csv", "target": "target"}]
    model = bench.fit(write_study(tmp_path, datasets=datasets, learners=["sklearn.linear_model.Ridge"]))
    save_for_mlflow(model, tmp_path / "model")
    loaded, new = mlflow.pyfunc.load_model(tmp_path / "model"), rows.drop(columns="target").head(20)
    table = loaded.predict(new, params={"intervals": True})
    assert table["predicted"].tolist() == list(loaded.predict(new)) == list(model.predict(new))
    assert table[["low", "high"]].to_numpy().tolist() == model.predict_interval(new).tolist()


@pytest.mark.slow_fault
def test_lightgbm_is_served_from_a_fresh_environment_with_our_predictions(tmp_path):
    model, folder, env = fitted(tmp_path, "lightgbm"), tmp_path / "model", tmp_path / "env"
    save_for_mlflow(model, folder)
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--python", sys.executable, env], check=True, cwd=tmp_path)
    subprocess.run([*uv, "pip", "install", "--python", env, "-r", "requirements.txt"], check=True, cwd=folder)
    installed = {path.name for path in env.glob("lib/*/site-packages/*")}
    assert installed.isdisjoint({"airflow", "duckdb", "matplotlib", "numba", "bench"})

    port = free_port()
    serve = ["models", "serve", "-m", folder, "--env-manager=local", "--host=127.0.0.1", f"--port={port}"]
    environment = os.environ | {"PATH": f"{env}/bin:{os.environ['PATH']}", "PYTHONPATH": ""}
    server = psutil.Popen([env / "bin" / "mlflow", *serve], cwd=env, env=environment)
    try:
        wait_for(lambda: server.poll() is not None or is_listening(port))
        asked = {"dataframe_records": json.loads(ROWS.to_json(orient="records"))}
        plain, full = (
            httpx.post(f"http://127.0.0.1:{port}/invocations", json=asked | more, timeout=120).json()
            for more in ({}, {"params": {"probabilities": True}})
        )
    finally:
        for process in [*server.children(recursive=True), server]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        server.wait()
    assert plain == {"predictions": list(model.predict(ROWS))}
    assert [row["probability_yes"] for row in full["predictions"]] == list(model.predict_proba(ROWS)[:, 1])
