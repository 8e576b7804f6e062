"""From a study's learners, steps and metric to checked pipelines."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

from bench._errors import InputError, unknown_name
from bench._hashing import digest
from bench._methods import registry
from bench._methods.base import InputKind, Method
from bench._methods.building import import_object, names_used
from bench._methods.learners.base import Learner
from bench._methods.ranges import Range
from bench._study.entries import LearnerSpec, StepSpec
from bench._study.identity import JOB_REVISION
from bench._study.loading import StudyFile
from bench._study.metric import ERROR, MetricSpec, ResolvedMetric
from bench._study.own_code import OwnCode, importable, trace_imports
from bench._study.parameters import Parameters, check_values
from bench._study.process_settings import settings_restored
from bench._study.protocol import OwnStep, Pipeline, Tuning
from bench._study.traits import Traits
from bench._study.variants import AUTO, NONE, steps_of

_ALWAYS_USED = ("numpy", "scipy", "scikit-learn")


@dataclass(frozen=True)
class NamedPipeline:
    learner: str
    # The name in the study, which the learners of a grid share.
    entry: str
    uses: str
    pipeline: Pipeline
    # Those of the learner, and of the own steps by their names.
    traits: Traits
    step_traits: dict[str, Traits]


@dataclass(frozen=True)
class Resolved:
    # In the study's order.
    pipelines: list[NamedPipeline]
    metric: ResolvedMetric
    # The user's own modules, by their paths below the import root.
    files: dict[str, bytes]


@dataclass(frozen=True)
class _Part:
    """A learner or a step with its checked settings."""

    method: Method
    parameters: Parameters
    input: InputKind
    own: OwnCode = field(default_factory=OwnCode)
    traits: Traits = field(default_factory=Traits)


def resolve(file: StudyFile) -> Resolved:
    return _Resolver(file).resolve()


class _Resolver:
    def __init__(self, file: StudyFile) -> None:
        self._file, self._study = file, file.study
        self._files: dict[str, bytes] = {}
        self._problems: list[str] = []

    def resolve(self) -> Resolved:
        study, metric = self._study, ERROR
        steps: dict[str, _Part] = {}
        pipelines: list[NamedPipeline] = []
        with self._noting("metric"):
            metric = self._metric(study.metric)
        for name in dict.fromkeys(
            [*study.steps, *(name for each in study.variants for name in steps_of(each))]
        ):
            with self._noting(f"steps: {name}"):
                steps[name] = self._step(name, study.steps.get(name, {}))
        self._raise_problems()
        for spec in study.learners:
            for name, point in spec.members():
                with self._noting(f"learners: {name}"):
                    pipelines += self._pipelines(name, spec, point, steps, metric)
        self._raise_problems()
        with self._noting("compare: control"):
            _require_control(study.compare.control, pipelines)
        self._raise_problems()
        return Resolved(pipelines, metric, self._files)

    def _pipelines(
        self,
        name: str,
        spec: LearnerSpec,
        point: dict[str, Any],
        steps: dict[str, _Part],
        metric: ResolvedMetric,
    ) -> Iterator[NamedPipeline]:
        method = registry.learner(spec.use).untuned() if spec.untuned else registry.learner(spec.use)
        _require_library(method)
        spec = spec.renamed(method.usual_name)
        point = {method.usual_name(parameter): value for parameter, value in point.items()}
        learner = self._learner(method, spec, spec.params | point)
        tuning = Tuning(**method.tuning).overridden(self._study.tuning).overridden(spec.tuning)
        tuned_by = self._metric(tuning.metric) if tuning.metric else metric
        for variant in self._study.variants:
            used = {step: steps[step] for step in steps_of(variant)}
            pipeline = _pipeline(
                spec, learner, variant, used, tuning.model_copy(update={"metric": None}), tuned_by
            )
            if pipeline.is_tuned and learner.traits.has_only_labels and tuned_by.method().needs != "labels":
                raise ValueError(
                    f"it has neither predict_proba nor decision_function, so it cannot be tuned by "
                    f"{tuned_by.name}. Give it `tuning: {{metric: error}}`"
                )
            step_traits = {step: part.traits for step, part in used.items()}
            yield NamedPipeline(name, spec.name, spec.use, pipeline, learner.traits, step_traits)

    def _learner(self, method: Learner, spec: LearnerSpec, given: dict[str, Any]) -> _Part:
        fixed = {name: value for name, value in method.fixed.items() if name not in spec.tune} | given
        space = {name: each for name, each in method.space.items() if name not in given} | spec.tune
        part = _Part(method, Parameters(method.estimator, fixed, space), spec.input or method.input)
        return self._checked(part, _require_classifier)

    def _step(self, name: str, spec: StepSpec | dict[str, Any]) -> _Part:
        if isinstance(spec, StepSpec):
            parameters = Parameters(spec.use, dict(spec.params), spec.tune)
            return self._checked(
                _Part(registry.step(spec.use, spec.input), parameters, spec.input), _require_step
            )
        step = registry.step(name)
        for parameter in spec.keys() - step.ranges.keys():
            raise ValueError(unknown_name("key", parameter, step.ranges))
        chosen = {**step.ranges, **step.fixed}
        for parameter, given in spec.items():
            chosen[parameter] = step.ranges[parameter] if given == "tune" else given
        space = {parameter: each for parameter, each in chosen.items() if isinstance(each, Range)}
        fixed = {parameter: each for parameter, each in chosen.items() if parameter not in space}
        for parameter, each in chosen.items():
            for value in each.examples() if isinstance(each, Range) else [each]:
                step.check({parameter: value})
        return _Part(step, Parameters(step.estimator, fixed, space), step.input)

    def _checked(self, part: _Part, require_kind: Callable[[Any, str], None]) -> _Part:
        parameters, traits = part.parameters.spelt_out(), Traits()
        values = [parameters.fixed, *(each.examples() for each in parameters.space.values())]
        with self._importing([parameters.estimator, *names_used(values)]) as own:
            parameters = parameters.with_real_ranges()
            for estimator in parameters.examples():
                require_kind(estimator, parameters.estimator)
                check_values(estimator)
                traits.add(estimator)
        if part.input == "matrix" and (traits.selects_by_name or traits.needs_frame):
            raise ValueError("it picks columns by name or type, and a matrix has neither. Add `input: frame`")
        return _Part(part.method, parameters, part.input, own, traits)

    def _metric(self, spec: MetricSpec) -> ResolvedMetric:
        if spec.use is None and spec.cost is None:
            return ResolvedMetric(name=registry.metric(spec.name).name)
        if any(spec.name in (each.name, *each.aliases) for each in registry.builtin_metrics()):
            raise ValueError(f"a built-in metric is called {spec.name}. Give this one another `name`")
        source = None
        if spec.use is not None:
            with self._importing([spec.use]) as own:
                if not callable(import_object(spec.use)):
                    raise ValueError(f"{spec.use} is no function")
            source = digest(own.hash(), {name: version(name) for name in own.libraries})
        return ResolvedMetric(**spec.model_dump(), source=source)

    @contextmanager
    def _importing(self, dotted_names: Iterable[str]) -> Iterator[OwnCode]:
        own = trace_imports(dotted_names, self._file.folders)
        self._files |= own.files
        with importable(self._file.folders, own), settings_restored():
            yield own

    @contextmanager
    def _noting(self, place: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            is_ours = type(error) in (ValueError, ImportError, InputError)
            cause = str(error) if is_ours else f"{type(error).__name__}: {error}"
            if isinstance(error, ModuleNotFoundError):
                cause += ". Install it, or put the module beside the study file"
            self._problems.append(f"{self._file.path}: {place}: {cause}")

    def _raise_problems(self) -> None:
        if self._problems:
            raise InputError("\n".join(self._problems))


def _require_control(control: str | None, pipelines: list[NamedPipeline]) -> None:
    """A learner's name, or a pipeline's as the report writes it."""
    known = [each.learner for each in pipelines]
    known += [
        f"{each.learner} ({each.pipeline.variant})" for each in pipelines if each.pipeline.variant != NONE
    ]
    if control is not None and control not in known:
        raise ValueError(unknown_name("learner", control, known))


def _require_library(method: Learner) -> None:
    library = method.estimator.partition(".")[0]
    if method.extra and find_spec(library) is None:
        raise ValueError(
            f"{library} is not installed. Run `make install` in benchgrid's folder, or there: "
            f"pip install '.[{method.extra}]'"
        )


def _require_classifier(estimator: Any, dotted: str) -> None:
    from bench._methods.learners.scikit import fresh_copy

    has_methods = all(hasattr(estimator, method) for method in ("fit", "predict", "get_params"))
    tags = getattr(estimator, "__sklearn_tags__", None) if has_methods else None
    if not has_methods or (tags and tags().estimator_type not in (None, "classifier")):
        raise ValueError(
            f"{dotted} is not a scikit-learn classifier. It needs fit and predict, and get_params, which "
            "sklearn.base.BaseEstimator provides"
        )
    fresh_copy(estimator)


def _require_step(estimator: Any, dotted: str) -> None:
    if not (
        hasattr(estimator, "fit_resample") or (hasattr(estimator, "fit") and hasattr(estimator, "transform"))
    ):
        raise ValueError(
            f"{dotted} is neither a transformer (fit and transform) nor a sampler (fit_resample)"
        )


def _pipeline(
    spec: LearnerSpec,
    learner: _Part,
    variant: str,
    steps: dict[str, _Part],
    tuning: Tuning,
    tuned_by: ResolvedMetric,
) -> Pipeline:
    fixed, space = dict(learner.parameters.fixed), dict(learner.parameters.space)
    for step, part in steps.items():
        fixed |= {f"{step}.{name}": value for name, value in part.parameters.fixed.items()}
        for name, each in part.parameters.space.items():
            when = each.when and {f"{step}.{other}": values for other, values in each.when.items()}
            space[f"{step}.{name}"] = each.model_copy(update={"when": when})
    is_tuned = bool(space) or variant == AUTO

    parts = {"source": learner} | {f"source of {step}": part for step, part in steps.items()}
    methods = [part.method for part in parts.values()]
    if is_tuned:
        methods.append(registry.tuner(tuning.tuner))
        # A metric's first revision is left out, as format 1 knew none.
        methods += [each for each in [tuned_by.method()] if (each.revision or 1) > 1]
    code: dict[str, int | str] = {"job": JOB_REVISION}
    code |= {method.id: method.revision for method in methods if method.revision is not None}
    libraries = {*_ALWAYS_USED, *(library for method in methods for library in method.libraries)}
    for name, part in parts.items():
        code |= part.traits.revisions
        libraries |= part.own.libraries
        if part.own.files:
            code[name] = part.own.hash()
    if any(part.input == "frame" for part in parts.values()):
        libraries.add("pandas")
    return Pipeline(
        estimator=learner.method.id,
        builtin=spec.use if spec.use in registry.LEARNERS else None,
        variant=variant,
        fixed=fixed,
        space=space,
        code=code,
        libraries=tuple(sorted(libraries)),
        tuning=tuning,
        tuned_by=tuned_by if is_tuned else ERROR,
        own_steps={
            step: OwnStep(use=part.method.id, input=part.input)
            for step, part in steps.items()
            if step not in registry.STEPS
        },
        input=learner.input,
        varied=tuple(sorted(spec.grid)),
        cores=spec.resources.cores,
        gpus=spec.resources.gpus,
    )
