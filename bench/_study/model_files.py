"""Files that a learner loads: a `model` that is fitted already, or a pretrained learner's checkpoint."""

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
from bench._study.problems import WrongTaskError
from bench._study.resampling import Resampling, first_after
from bench._study.spec import Study
from bench._study.traits import Traits, require_library
from bench._study.user_code import PICKLE_SUFFIX, UserCode, importable, settings_restored, trace_imports
from bench._task import TASKS


class _ModuleFinder(pickle.Pickler):
    """Collects the modules of the classes and functions that an object's pickle names."""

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


def _locate(written: str, folders: Sequence[Path]) -> Path:
    """Return the file in the first folder that has it, or else its path in the first folder."""
    candidates = [folder / Path(written).expanduser() for folder in folders]
    return next((path for path in candidates if path.is_file()), candidates[0])


def _add_to_user_code(user_code: UserCode, kind: str, content: bytes) -> str:
    """Add a file that travels to the workers, and return its name, whose hash enters the job keys."""
    name = f"{kind}_{hashlib.sha256(content).hexdigest()[:32]}{PICKLE_SUFFIX}"
    user_code.files[name] = content
    return name


def download_checkpoints(study: Study, tasks: Iterable[TaskName]) -> None:
    """Download the published checkpoints of the study's pretrained learners.

    Checking a study needs no network, so this comes only before a run or a fit.
    """
    pretrained = [spec for spec in study.learners if spec.use in registry.PRETRAINED]
    for spec, task in itertools.product(pretrained, tasks):
        method = registry.learner(spec.use).for_task(task, "error")
        if method.checkpoint_parameter not in spec.params:
            require_library(method)
            if method.published_checkpoint({**method.fixed, **spec.params}, download=True) is None:
                raise InputError(f"{spec.name} may not download its checkpoint, so it needs `model_path`.")


def with_checkpoint(part: CheckedPart, method: Learner, folders: Sequence[Path]) -> CheckedPart:
    """Add the learner's checkpoint to its user code, and point its parameter at that copy."""
    fixed, parameter = part.parameters.fixed, str(method.checkpoint_parameter)
    path: Path | None
    if written := fixed.get(parameter):
        path = _locate(str(written), folders)
        if not path.is_file():
            raise ValueError(f"{parameter}: there is no file {path}")
    else:
        path = method.published_checkpoint(fixed, download=False)
    name = _add_to_user_code(part.user_code, "checkpoint", path.read_bytes() if path else b"")
    return replace(part, parameters=replace(part.parameters, fixed=fixed | {parameter: name}))


def resampling_after_training(study: Study, path: Path, folders: Sequence[Path]) -> Resampling:
    """Set `test_after`, so that no fitted model of the study is tested on rows that it was trained on.

    A model of ours knows its own last moment, which is the later one once `publish` has replaced it.
    """
    resampling = study.resampling
    has_dates = resampling.kind == "time" and resampling.column is not None
    training_ends: list[str | None] = []
    for spec in study.learners:
        if not spec.model:
            continue
        if spec.trained_until and not has_dates:
            raise InputError(
                f"{path}: learners: {spec.name}: trained_until needs splits by date. "
                "Add `resampling: {kind: time, column: NAME}`"
            )
        model_ends = [spec.trained_until]
        with suppress(Exception), _locate(spec.model, folders).open("rb") as file:
            model_ends.append(_StateReader(file).load().trained_until)
        if not (any(model_ends) or spec.unseen_rows or resampling.test_after):
            # Another model's date must not pass for this one's. Planning asks for it.
            return resampling
        training_ends += model_ends
    known = [end for end in (*training_ends, resampling.test_after) if end]
    if not (known and has_dates):
        return resampling
    return resampling.model_copy(update={"test_after": max(known, key=first_after)})


def checked_model(written: str, folders: Sequence[Path], task: TaskName) -> CheckedPart:
    """Load a fitted model, check that it serves the task, and record its traits and its code.

    Loading the file runs its code, as importing a study's own modules does.
    """
    import joblib
    from sklearn.utils import get_tags
    from sklearn.utils.validation import check_is_fitted

    path = _locate(written, folders)
    if not path.is_file():
        raise ValueError(f"model: there is no file {path}")
    content, finder = path.read_bytes(), _ModuleFinder()
    beside = UserCode({module.name: b"" for folder in folders for module in folder.glob("*.py")})
    with importable(folders, beside), settings_restored():
        try:
            model = joblib.load(io.BytesIO(content))
        except (pickle.UnpicklingError, EOFError, KeyError, IndexError, ValueError):
            raise ValueError(
                f"model: {path} is no file of benchgrid's `fit`, of pickle or of joblib"
            ) from None
        kind = get_tags(model).estimator_type if hasattr(model, "__sklearn_tags__") else None
        wanted, held = TASKS[task].estimator_type, f"model: {path} holds a {type(model).__name__}"
        if kind in ("classifier", "regressor") and kind != wanted:
            raise WrongTaskError(f"{held}, which is a {kind}", task)
        if kind != wanted:
            raise ValueError(f"{held}, which is no scikit-learn {wanted}")
        check_is_fitted(model)
        finder.dump(model)
    user_code = trace_imports(finder.modules, folders)
    if type(model).__module__.startswith("bench._model"):
        user_code.libraries.update(model.recipe.pipeline.libraries)
    name = _add_to_user_code(user_code, "fitted", content)
    traits = Traits(
        has_only_labels=task == "classification" and not hasattr(model, "predict_proba"),
        needed_columns=[str(column) for column in getattr(model, "feature_names_in_", ())],
        fitted_on=getattr(model, "dataset_", None),
        trained_until=getattr(model, "_trained_until", None),
    )
    method = registry.learner(registry.FITTED_MODEL)
    return CheckedPart(method, Parameters(method.estimator, {"file": name}, {}), "frame", user_code, traits)
