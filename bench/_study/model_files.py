"""Files that a learner rests on: a `model` that is fitted already, or a pretrained learner's checkpoint."""

from __future__ import annotations

import hashlib
import io
import itertools
import pickle
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import FunctionType, SimpleNamespace
from typing import Any

from bench._errors import InputError
from bench._methods import registry
from bench._methods.learners.base import Learner
from bench._settings import TaskName
from bench._study.assembling import CheckedPart
from bench._study.parameters import Parameters
from bench._study.resampling import Resampling, first_after
from bench._study.spec import Study
from bench._study.traits import Traits, require_library
from bench._study.user_code import PICKLE_SUFFIX, UserCode, importable, settings_restored, trace_imports
from bench._task import TASKS


class _NameFinder(pickle.Pickler):
    """Notes the modules behind an object's classes and functions."""

    def __init__(self) -> None:
        super().__init__(io.BytesIO())
        self.modules: set[str] = set()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType):
            self.modules.add(value.__module__)
        return NotImplemented


class _StateReader(pickle.Unpickler):
    """Reads the plain values in a model file of ours, and runs none of its code."""

    def find_class(self, module: str, name: str) -> Any:
        if not module.startswith("bench._model."):
            raise pickle.UnpicklingError
        return SimpleNamespace


def _located(written: str, folders: Sequence[Path]) -> Path:
    places = [folder / Path(written).expanduser() for folder in folders]
    return next((each for each in places if each.is_file()), places[0])


def _carried(own: UserCode, kind: str, content: bytes) -> str:
    """It travels as objects from a notebook do, and counts in keys by the hash in the name that it gets."""
    name = f"{kind}_{hashlib.sha256(content).hexdigest()[:32]}{PICKLE_SUFFIX}"
    own.files[name] = content
    return name


def download_checkpoints(study: Study, tasks: Iterable[TaskName]) -> None:
    """Checking a study needs no network, so this comes only before a run or a fit."""
    for spec, task in itertools.product(
        (each for each in study.learners if each.use in registry.PRETRAINED), tasks
    ):
        method = registry.learner(spec.use).for_task(task, "error")
        if method.checkpoint_parameter not in spec.params:
            require_library(method)
            if method.published_checkpoint({**method.fixed, **spec.params}, download=True) is None:
                raise InputError(f"{spec.name} may not download its checkpoint, so it needs `model_path`.")


def with_checkpoint(part: CheckedPart, method: Learner, folders: Sequence[Path]) -> CheckedPart:
    fixed, parameter = part.parameters.fixed, str(method.checkpoint_parameter)
    path: Path | None
    if written := fixed.get(parameter):
        path = _located(str(written), folders)
        if not path.is_file():
            raise ValueError(f"{parameter}: there is no file {path}")
    else:
        path = method.published_checkpoint(fixed, download=False)
    name = _carried(part.own, "checkpoint", path.read_bytes() if path else b"")
    return replace(part, parameters=replace(part.parameters, fixed=fixed | {parameter: name}))


def after_training(study: Study, path: Path, folders: Sequence[Path]) -> Resampling:
    """The study's splits, without test rows that one of its models was trained on.

    A model of ours knows its own last moment, which is the later one once `publish` has replaced it.
    """
    resampling, ends = study.resampling, []
    has_dates = resampling.kind == "time" and resampling.column is not None
    for spec in (each for each in study.learners if each.model):
        if spec.trained_until and not has_dates:
            raise InputError(
                f"{path}: learners: {spec.name}: trained_until needs splits by date. "
                "Add `resampling: {kind: time, column: NAME}`"
            )
        own = [spec.trained_until]
        with suppress(Exception), _located(str(spec.model), folders).open("rb") as file:
            own.append(_StateReader(file).load().trained_until)
        if not (any(own) or spec.unseen_rows or resampling.test_after):
            # Another model's date must not pass for this one's. Planning asks for it.
            return resampling
        ends += own
    known = [each for each in (*ends, resampling.test_after) if each]
    if not (known and has_dates):
        return resampling
    return resampling.model_copy(update={"test_after": max(known, key=first_after)})


def checked_model(written: str, folders: Sequence[Path], task: TaskName) -> CheckedPart:
    """Loading the file runs its code, as importing a study's own modules does."""
    import joblib
    from sklearn.utils import get_tags
    from sklearn.utils.validation import check_is_fitted

    path = _located(written, folders)
    if not path.is_file():
        raise ValueError(f"model: there is no file {path}")
    content, finder = path.read_bytes(), _NameFinder()
    beside = UserCode({each.name: b"" for folder in folders for each in folder.glob("*.py")})
    with importable(folders, beside), settings_restored():
        try:
            model = joblib.load(io.BytesIO(content))
        except (pickle.UnpicklingError, EOFError, KeyError, IndexError, ValueError):
            raise ValueError(
                f"model: {path} is no file of benchgrid's `fit`, of pickle or of joblib"
            ) from None
        kind = get_tags(model).estimator_type if hasattr(model, "__sklearn_tags__") else None
        if kind != TASKS[task].estimator_type:
            raise ValueError(
                f"model: {path} holds a {type(model).__name__}, which is no scikit-learn "
                f"{TASKS[task].estimator_type}"
            )
        check_is_fitted(model)
        finder.dump(model)
    own = trace_imports(finder.modules, folders)
    own.libraries.update(
        model.recipe.pipeline.libraries if type(model).__module__.startswith("bench._model") else ()
    )
    name = _carried(own, "fitted", content)
    traits = Traits(
        has_only_labels=task == "classification" and not hasattr(model, "predict_proba"),
        needed_columns=[str(each) for each in getattr(model, "feature_names_in_", ())],
        fitted_on=getattr(model, "dataset_", None),
        trained_until=getattr(model, "_trained_until", None),
    )
    method = registry.learner(registry.FITTED_MODEL)
    return CheckedPart(method, Parameters(method.estimator, {"file": name}, {}), "frame", own, traits)
