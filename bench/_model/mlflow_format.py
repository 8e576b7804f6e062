"""Models as MLflow serves and registers them. They name this module, and carry a copy of the library."""

from __future__ import annotations

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bench
from bench._errors import BenchgridError, InputError
from bench._home import Home
from bench._worker.environment import installed_versions

# What it takes to read rows and to predict, beside the pipeline's own libraries.
_ALWAYS_NEEDED = (
    "mlflow-skinny",
    "cachetools",
    "cloudpickle",
    "numpy",
    "pandas",
    "pyarrow",
    "pydantic",
    "pyyaml",
    "scikit-learn",
    "scipy",
    "threadpoolctl",
)
# Tuning needs these, and they are large. Whether predicting does too is found by trying it without them.
_FOR_TUNING = {"numba": "numba", "scikit-optimize": "skopt"}
_TRIAL = """
import pickle, sys, warnings
sys.modules.update(dict.fromkeys(sys.argv[2:]))
warnings.simplefilter("ignore")
import pandas
with open(sys.argv[1], "rb") as file:
    model = pickle.load(file)
row = pandas.DataFrame({name: [None] for name in model.feature_names_in_})
model.predict(row), hasattr(model, "predict_proba") and model.predict_proba(row)
"""
_NEVER_SERVED = ("_analysis", "_cli", "_cluster", "_report", "_runs", "_starter", "__pycache__")
_ADDRESS_VARIABLE = "MLFLOW_TRACKING_URI"


class _Served:
    def __init__(self, model: Any) -> None:
        self.model = model

    def predict(self, rows: Any, params: dict[str, Any] | None = None) -> Any:
        import pandas as pd

        predicted, asked = self.model.predict(rows), params or {}
        if asked.get("probabilities"):
            names = [f"probability_{label}" for label in self.model.classes_]
            table = pd.DataFrame(self.model.predict_proba(rows), columns=names)
        elif asked.get("intervals"):
            table = pd.DataFrame(self.model.predict_interval(rows), columns=["low", "high"])
        else:
            return predicted
        table.insert(0, "predicted", predicted)
        return table


def _load_pyfunc(path: str) -> _Served:
    """MLflow calls this by its name."""
    return _Served(pickle.loads(Path(path).read_bytes()))


def _mlflow() -> Any:
    # MLflow reports its use to its makers unless it is told not to.
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    try:
        import mlflow.pyfunc
    except ModuleNotFoundError:
        raise InputError(
            "MLflow is not installed. In benchgrid's folder, run: pip install '.[mlflow]'"
        ) from None
    return mlflow


def require_replaceable_folder(folder: Path) -> None:
    _mlflow()
    described = folder / "MLmodel"
    is_ours = described.is_file() and __name__ in described.read_text()
    if os.path.lexists(folder) and not (is_ours or (folder.is_dir() and not any(folder.iterdir()))):
        raise InputError(
            f"{folder} exists and is no benchgrid model, so it stays as it is. Give another --output."
        )


def save_for_mlflow(model: Any, folder: Path) -> None:
    """A file that the user has put into an earlier model's folder stays."""
    require_replaceable_folder(folder)
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix=".benchgrid-", dir=folder.parent) as name,
        warnings.catch_warnings(),
    ):
        scratch = Path(name)
        (scratch / "model.pkl").write_bytes(pickle.dumps(model))
        shutil.copytree(bench.__path__[0], scratch / "bench", ignore=shutil.ignore_patterns(*_NEVER_SERVED))
        # An example would be a user's row.
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        _mlflow().pyfunc.save_model(
            scratch / "new",
            loader_module=__name__,
            data_path=str(scratch / "model.pkl"),
            code_paths=[str(scratch / "bench")],
            signature=_signature(model),
            pip_requirements=_requirements(model, scratch),
            metadata={"study": model.study_, "learner": model.learner_, **(model.estimate_ or {})},
        )
        if folder.exists():
            for path in folder.iterdir():
                if not (scratch / "new" / path.name).exists():
                    path.rename(scratch / "new" / path.name)
            folder.rename(scratch / "old")
        (scratch / "new").rename(folder)


def _signature(model: Any) -> Any:
    """The model checks each cell against its column itself. MLflow's casts would turn "no" into true."""
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
    from mlflow.types.schema import AnyType

    kind = model.classes_.dtype.kind if hasattr(model, "classes_") else "f"
    predicted = {"b": "boolean", "i": "long", "f": "double"}.get(kind, "string")
    offered = {"probabilities": "predict_proba", "intervals": "predict_interval"}
    switches = [ParamSpec(name, "boolean", False) for name, call in offered.items() if hasattr(model, call)]
    return ModelSignature(
        Schema([ColSpec(AnyType(), str(name)) for name in model.feature_names_in_]),
        Schema([ColSpec(predicted, "predicted")]),
        ParamSchema(switches) if switches else None,
    )


def _requirements(model: Any, scratch: Path) -> list[str]:
    """`scratch` has the model's file and the copy of the library."""
    names = dict.fromkeys([*_ALWAYS_NEEDED, *model.recipe.pipeline.libraries])
    trial = [sys.executable, "-B", "-c", _TRIAL, "model.pkl", *_FOR_TUNING.values()]
    if subprocess.run(trial, cwd=scratch, capture_output=True).returncode == 0:
        names = {name: None for name in names if name not in _FOR_TUNING}
    else:
        names["numba"] = None
    return [f"{name}=={version}" for name, version in installed_versions(names).items()]


def require_registry() -> None:
    _mlflow()
    if not os.environ.get(_ADDRESS_VARIABLE):
        raise InputError(
            f"publish: mlflow: set {_ADDRESS_VARIABLE} to MLflow's address where the study runs."
        )


def register(home: Home, name: str, about: dict[str, Any], fitted: Callable[[], Any]) -> tuple[str, bool]:
    """The version's address, and whether it is new. It appears only once all its files are in place."""
    require_registry()
    mlflow = _mlflow()
    try:
        client = mlflow.MlflowClient()
        try:
            versions = client.get_registered_model(name).latest_versions
        except mlflow.MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            versions = client.create_registered_model(name).latest_versions
        newest = max(versions or (), key=lambda version: int(version.version), default=None)
        if newest is not None and newest.tags.get("benchgrid.identity") == about["identity"]:
            return f"models:/{name}/{newest.version}", False
        model = fitted()
        tags = {f"benchgrid.{key}": str(value) for key, value in about.items()}
        run = client.create_run(
            _experiment(client, home, about["study"]), tags=tags, run_name=about["run_id"]
        ).info
        with tempfile.TemporaryDirectory(dir=home.scratch) as scratch:
            save_for_mlflow(model, Path(scratch, "model"))
            client.log_artifacts(run.run_id, str(Path(scratch, "model")), "model")
        if about["score"] is not None:
            client.log_metric(run.run_id, about["metric"], about["score"])
        client.set_terminated(run.run_id)
        version = client.create_model_version(name, f"{run.artifact_uri}/model", run.run_id, tags=tags)
    except mlflow.MlflowException as error:
        raise BenchgridError(f"MLflow has not taken the model {name}: {error.message}") from None
    return f"models:/{name}/{version.version}", True


def _experiment(client: Any, home: Home, study: str) -> str:
    name = f"benchgrid-{study}"
    if (known := client.get_experiment_by_name(name)) is not None:
        return str(known.experiment_id)
    # Without a server, MLflow would keep the files in whatever folder the task happens to run in.
    has_server = client.tracking_uri.startswith(("http", "databricks"))
    return str(
        client.create_experiment(name, None if has_server else (home.root / "mlflow" / study).as_uri())
    )
