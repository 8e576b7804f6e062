"""From a study's learners and variants to checked pipelines."""

from __future__ import annotations

import inspect
from dataclasses import dataclass, replace
from typing import Any

from bench._errors import InputError
from bench._methods.ranges import Range
from bench._study.builtin_methods import AUTO, LEARNERS, REVISIONS, LearnerSettings, steps_of
from bench._study.estimators import build_estimator, classes_named, import_object
from bench._study.loading import StudyFile
from bench._study.own_code import OwnCode, importable, trace_imports
from bench._study.protocol import Pipeline, applies
from bench._study.spec import LearnerSpec, Study

_ALWAYS_USED = ("numpy", "scipy", "scikit-learn")
_LIBRARY_OF_METHOD = {"ro": "numba", "fil": "numba", "kriging": "numba", "skopt": "scikit-optimize"}


@dataclass(frozen=True)
class NamedPipeline:
    learner: str
    uses: str
    pipeline: Pipeline


def resolve(file: StudyFile) -> tuple[list[NamedPipeline], dict[str, bytes]]:
    """The study's pipelines in its order, and the files of the user's own modules."""
    pipelines: list[NamedPipeline] = []
    files: dict[str, bytes] = {}
    problems = []
    for spec in file.study.learners:
        learner = _with_defaults(spec)
        values = [learner.fixed, *(each.examples() for each in learner.space.values())]
        own = trace_imports([learner.estimator, *classes_named(values)], file.folders)
        try:
            with importable(file.folders, own):
                learner = _with_real_ranges(learner)
                _check(learner)
        except (Exception, SystemExit) as error:
            cause = (
                str(error) if type(error) in (ValueError, ImportError) else f"{type(error).__name__}: {error}"
            )
            if isinstance(error, ModuleNotFoundError):
                cause += ". Install it, or put the module beside the study file"
            problems.append(f"{file.path}: learners: {spec.name}: {cause}")
        files |= own.files
        pipelines += [
            NamedPipeline(spec.name, spec.use, _pipeline(file.study, learner, own, variant))
            for variant in file.study.variants
        ]
    if problems:
        raise InputError("\n".join(problems))
    return pipelines, files


def _with_defaults(spec: LearnerSpec) -> LearnerSettings:
    base = LEARNERS.get(spec.use, LearnerSettings(spec.use))
    return LearnerSettings(
        base.estimator,
        {name: value for name, value in base.fixed.items() if name not in spec.tune} | spec.params,
        {name: each for name, each in base.space.items() if name not in spec.params} | spec.tune,
    )


def _with_real_ranges(learner: LearnerSettings) -> LearnerSettings:
    """{low: 0, high: 1} is a range of real numbers if the parameter's default is one."""
    declared = inspect.signature(import_object(learner.estimator)).parameters
    real = {name for name, parameter in declared.items() if isinstance(parameter.default, float)}
    space = {
        name: each.model_copy(update={"integer": False}) if name in real and each.integer is None else each
        for name, each in learner.space.items()
    }
    return replace(learner, space=space)


def _check(learner: LearnerSettings) -> None:
    """A mistake in the settings stops the run; it must not pass for a learner's failure."""
    from sklearn.base import clone

    first = learner.fixed | {name: each.examples()[0] for name, each in learner.space.items()}
    others = [first | {name: value} for name, each in learner.space.items() for value in each.examples()[1:]]
    for parameters in [first, *others]:
        estimator = build_estimator(learner.estimator, parameters)
        if not _is_classifier(estimator):
            raise ValueError(
                f"{learner.estimator} is not a scikit-learn classifier. It needs fit and predict, and "
                "get_params, which sklearn.base.BaseEstimator provides"
            )
        clone(estimator)
        if hasattr(estimator, "_check_parameters"):
            estimator._check_parameters()
        # scikit-learn has no public way to check parameters without fitting.
        elif hasattr(estimator, "_parameter_constraints") and hasattr(estimator, "_validate_params"):
            estimator._validate_params()


def _is_classifier(estimator: Any) -> bool:
    if not all(hasattr(estimator, method) for method in ("fit", "predict", "get_params")):
        return False
    tags = getattr(estimator, "__sklearn_tags__", None)
    return tags is None or tags().estimator_type in (None, "classifier")


def _pipeline(study: Study, learner: LearnerSettings, own: OwnCode, variant: str) -> Pipeline:
    of_steps = {name: value for name, value in study.steps.parameters().items() if applies(name, variant)}
    space = learner.space | {name: value for name, value in of_steps.items() if isinstance(value, Range)}
    methods = ["job", learner.estimator, *steps_of(variant)]
    if space or variant == AUTO:
        methods.append(study.tuning.tuner)
    code: dict[str, int | str] = {method: REVISIONS[method] for method in methods if method in REVISIONS}
    if own.files:
        code["source"] = own.hash()
    libraries = {*_ALWAYS_USED, *own.libraries, *(_LIBRARY_OF_METHOD.get(method) for method in methods)}
    if learner.estimator.startswith("bench."):
        libraries.add("numba")
    return Pipeline(
        estimator=learner.estimator,
        variant=variant,
        fixed=learner.fixed | {name: value for name, value in of_steps.items() if name not in space},
        space=space,
        code=code,
        libraries=tuple(sorted(filter(None, libraries))),
    )
