"""Models as MLflow serves and registers them. They name this module, and carry a copy of the library."""

from __future__ import annotations

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import bench
from bench._columns.levelled import indexed
from bench._errors import InputError
from bench._wording import quoted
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
_NEVER_SERVED = (
    "_analysis",
    "_cli",
    "_cluster",
    "_monitoring",
    "_publishing",
    "_report",
    "_runs",
    "_starter",
    "__pycache__",
)


class _Served:
    def __init__(self, model: Any) -> None:
        self.model = model

    def predict(self, rows: Any, params: dict[str, Any] | None = None) -> Any:
        try:
            return self._answer(rows, params or {})
        except InputError as error:
            # The server tells its caller only the messages of its own errors.
            raise import_mlflow().MlflowException.invalid_parameter_value(str(error)) from None

    def _answer(self, rows: Any, asked: dict[str, Any]) -> Any:
        import pandas as pd

        # A copy, since requests may be served side by side.
        model = _forced(self.model) if asked.get("force") else self.model
        if isinstance(rows, pd.DataFrame):
            # JSON records may omit a field that is null. The signature says for which columns.
            rows = rows.assign(**{name: None for name in _optional_columns(model) if name not in rows})
            _require_unambiguous(model, rows)
        predicted = model.predict(rows)
        if asked.get("probabilities"):
            names = [f"probability_{label}" for label in model.classes_]
            table = pd.DataFrame(model.predict_proba(rows), columns=names)
        elif asked.get("intervals"):
            table = pd.DataFrame(model.predict_interval(rows), columns=["low", "high"])
        else:
            return predicted
        table.insert(0, "predicted", predicted)
        return table


def _forced(model: Any) -> Any:
    twin = object.__new__(type(model))
    vars(twin).update(vars(model), force=True)
    return twin


def _require_unambiguous(model: Any, rows: Any) -> None:
    """MLflow reads NA, None and their like in a CSV body as missing, before the model sees them."""
    columns = model._used.columns
    for name, each, levels in zip(columns.schema.names, columns.schema.types, columns.levels, strict=True):
        words = indexed(levels).lost_in_pandas
        if len(words) > 1 and not each.had_missing and name in rows and rows[name].isna().any():
            raise InputError(
                f"Column {name!r} has a missing value, which in a CSV body may have been any of the "
                f"levels {quoted(words)}. Send JSON, and there an empty string for a missing value."
            )


def _optional_columns(model: Any) -> list[str]:
    """Those with missing values in training. Another one that is absent is more likely misspelt."""
    schema = model._used.columns.schema
    return [name for name, each in zip(schema.names, schema.types, strict=True) if each.had_missing]


def _string_columns(model: Any) -> list[str]:
    """The categories that would lose a level if MLflow read their cells as numbers, as with 2.1 and 2.10."""
    import pandas as pd

    columns, names = model._used.columns, []
    for name, levels in zip(columns.schema.names, columns.levels, strict=True):
        numbers = pd.to_numeric(pd.Series(levels or (), dtype=object), errors="coerce").dropna()
        if numbers.astype(float).duplicated().any():
            names.append(name)
    return names


def _load_pyfunc(path: str) -> _Served:
    """MLflow calls this by its name."""
    return _Served(pickle.loads(Path(path).read_bytes()))


def import_mlflow() -> Any:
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
    import_mlflow()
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
        import_mlflow().pyfunc.save_model(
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
    strings, optional = _string_columns(model), _optional_columns(model)
    inputs = [
        ColSpec("string" if name in strings else AnyType(), str(name), required=name not in optional)
        for name in model.feature_names_in_
    ]
    return ModelSignature(
        Schema(inputs),
        Schema([ColSpec(predicted, "predicted")]),
        ParamSchema([*switches, ParamSpec("force", "boolean", False)]),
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
