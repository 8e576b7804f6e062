"""Resolves a study's learners, steps and metric to validated pipelines."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, cast

from bench._atomic import replacing
from bench._errors import unknown_name
from bench._hashing import digest
from bench._methods import registry
from bench._methods.building import dotted_names_in, import_object
from bench._methods.learners.base import Learner
from bench._methods.ranges import Range
from bench._settings import TaskName
from bench._study.assembling import CheckedPart, assemble
from bench._study.entries import LearnerSpec, StepSpec
from bench._study.loading import StudyFile
from bench._study.metric import (
    ERROR,
    MetricSpec,
    ProblemType,
    ResolvedMetric,
    problem_type_of,
    stated_metric,
    task_of_problem,
)
from bench._study.model_files import checked_model, with_checkpoint
from bench._study.named_pipelines import (
    NamedPipeline,
    ensemble_members,
    pipelines_of_forms,
    require_control,
)
from bench._study.parameters import Parameters, check_values
from bench._study.problems import MetricTaskError, Problem, ResolutionError, WrongTaskError, likeliest_error
from bench._study.protocol import NONE, Tuning, steps_of
from bench._study.traits import Traits, require_estimator, require_library, require_step
from bench._study.user_code import UserCode, importable, installation, settings_restored, trace_imports
from bench._task import TASKS

if TYPE_CHECKING:
    from bench._datasets.summary import DatasetSummary


@dataclass(frozen=True)
class Resolved:
    """A study's pipelines and metrics, with the user's code that they need."""

    # In the study's order, for one problem type after the other.
    pipelines: list[NamedPipeline]
    metrics: dict[ProblemType, ResolvedMetric]
    # The user's own modules, by their paths below the import root.
    files: dict[str, bytes]

    def problem_type(self, summary: DatasetSummary) -> ProblemType:
        return problem_type_of(summary.task, summary.classes, self.metrics)

    def pipelines_for(self, summary: DatasetSummary) -> list[NamedPipeline]:
        return [named for named in self.pipelines if named.problem_type == self.problem_type(summary)]


def resolve(
    file: StudyFile, problem_type: ProblemType | None = None, default_metric: str | None = None
) -> Resolved:
    """Resolve a study for `problem_type`, or else for the first task that its metric and learners serve."""
    if problem_type is not None:
        default_metric = default_metric or TASKS[task_of_problem(problem_type)].default_metric
        return _resolve_cached(file, problem_type, default_metric)
    errors = []
    for candidate in TASKS:
        try:
            return resolve(file, candidate)
        except ResolutionError as error:
            errors.append(error)
    raise likeliest_error(errors)


def _resolve_cached(file: StudyFile, problem_type: ProblemType, default_metric: str) -> Resolved:
    """Resolve a study, or load the result from its cache.

    Checking the learners imports their libraries, which takes longer than all the rest of a rerun.
    """
    if file.cache_folder is None:
        return _Resolver(file, problem_type, default_metric).resolve()
    path = file.cache_folder / f"{digest(file.study.name, problem_type, default_metric)}.pickle"
    # A module that appears beside the study would take the place of a library.
    modules = sorted(
        entry.name for folder in file.folders for entry in folder.glob("*") if entry.suffix in (".py", "")
    )
    cache_key = digest(file.text, repr(file.study), modules, installation()).encode()
    with suppress(Exception):
        if (content := path.read_bytes()).startswith(cache_key):
            return cast(Resolved, pickle.loads(content.removeprefix(cache_key)))
    resolved = _Resolver(file, problem_type, default_metric).resolve()
    # A hash stands for something outside the study and the installation, such as a user's file.
    has_hash = any(
        isinstance(part, str) for named in resolved.pipelines for part in named.pipeline.code.values()
    )
    if not (has_hash or resolved.files):
        with suppress(OSError), replacing(path, durable=False) as draft:
            draft.write_bytes(cache_key + pickle.dumps(resolved))
    return resolved


class _Resolver:
    """Resolves a study for one task, and collects every problem before it raises."""

    def __init__(self, file: StudyFile, problem_type: ProblemType, default_metric: str) -> None:
        self._file, self._study, self._problem_type = file, file.study, problem_type
        self._task = task = task_of_problem(problem_type)
        self._default_metric = MetricSpec(name=default_metric)
        is_for_rare_class = default_metric != TASKS[task].default_metric
        self._fits_threshold = is_for_rare_class if file.study.threshold is None else file.study.threshold
        self._files: dict[str, bytes] = {}
        self._problems: list[Problem] = []

    def resolve(self) -> Resolved:
        """Validate the metric and the steps, then the learners, and then the ensembles, which need those."""
        study, metric = self._study, ERROR
        with self._collecting_problems("metric"):
            metric = self._study_metric()
        steps: dict[str, CheckedPart] = {}
        steps_in_variants = [name for variant in study.variants for name in steps_of(variant)]
        for name in dict.fromkeys([*study.steps, *steps_in_variants]):
            with self._collecting_problems(f"steps: {name}"):
                steps[name] = self._step(name, study.steps.get(name, {}))
        self._raise_problems()

        pipelines: list[NamedPipeline] = []
        learners = [spec for spec in study.learners if spec.use != "ensemble"]
        ensembles = [spec for spec in study.learners if spec.use == "ensemble"]
        for specs in (learners, ensembles):
            for spec in specs:
                for name, point in spec.grid_points():
                    with self._collecting_problems(f"learners: {name}"):
                        of_task = spec.for_task(self._task)
                        build = partial(
                            self._pipelines, name, point=point, steps=steps, metric=metric, others=pipelines
                        )
                        pipelines += (
                            pipelines_of_forms(of_task, build) if spec.forms else list(build(of_task))
                        )
            self._raise_problems()
        positions = {spec.name: position for position, spec in enumerate(study.learners)}
        pipelines.sort(key=lambda named: positions[named.entry])

        with self._collecting_problems("compare: control"):
            require_control(study.compare.control, pipelines)
        self._raise_problems()
        return Resolved(pipelines, {self._problem_type: metric}, self._files)

    def _study_metric(self) -> ResolvedMetric:
        """Return the metric that the study states for this task, or else the default."""
        metric = self._metric(stated_metric(self._study.metric, self._problem_type) or self._default_metric)
        metric_task = metric.method().task
        if metric_task not in (None, self._task):
            raise MetricTaskError(f"{metric.name} is for {metric_task}", self._task)
        return metric

    def _pipelines(
        self,
        name: str,
        spec: LearnerSpec,
        point: dict[str, Any],
        steps: dict[str, CheckedPart],
        metric: ResolvedMetric,
        others: list[NamedPipeline],
    ) -> Iterator[NamedPipeline]:
        """Yield a pipeline for each variant of one learner. `point` has its values of the entry's `grid`."""
        stated = self._study.tuning.overridden(spec.tuning).metric
        tuned_by = self._metric(stated) if stated else None
        default_search_metric = "cross_entropy" if spec.threshold else metric.name
        searched_by = tuned_by.name if tuned_by else default_search_metric
        method = registry.learner(spec.use).for_task(self._task, searched_by)
        method = method.untuned() if spec.untuned else method
        require_library(method)
        spec = spec.renamed(method.canonical_name)
        point = {method.canonical_name(parameter): value for parameter, value in point.items()}
        learner = self._learner(method, spec, spec.params | point)
        tuning = self._tuning(method, spec, learner)
        if method.validates_itself and NONE not in self._study.variants:
            raise ValueError("it prepares its columns itself and takes no steps, so `variants` needs `none`")
        # A model that is fitted already has its own steps.
        for variant in (NONE,) if spec.model or method.validates_itself else self._study.variants:
            members = ensemble_members(spec, variant, others) if spec.use == "ensemble" else ()
            used = {} if members else {step: steps[step] for step in steps_of(variant)}
            by_name = {member.learner: member.pipeline for member in members}
            pipeline = assemble(
                spec,
                learner,
                variant,
                used,
                tuning,
                metric,
                tuned_by,
                self._task,
                by_name,
                fits_threshold=self._fits_threshold,
            )
            needs = pipeline.tuned_by.method().needs
            if learner.traits.has_only_labels and needs != "labels":
                raise ValueError(
                    f"it has neither predict_proba nor decision_function, so it cannot be tuned by "
                    f"{pipeline.tuned_by.name}. Give it `tuning: {{metric: error}}`"
                )
            traits = {step: part.traits for step, part in used.items()}
            yield NamedPipeline(
                name, spec.name, spec.use, pipeline, learner.traits, traits, self._problem_type, members
            )

    def _tuning(self, method: Learner, spec: LearnerSpec, learner: CheckedPart) -> Tuning:
        """Merge the preset's, the study's and the entry's `tuning`, and check `start` against the result."""
        stated = self._study.tuning.overridden(spec.tuning)
        is_random = registry.tuner(stated.tuner).design is None
        # Random search is for equal budgets, so a preset brings neither a budget nor pruning of its own.
        preset = Tuning() if is_random else Tuning(**method.tuning)
        if spec.start and is_random:
            raise ValueError("under `tuner: random` every trial is drawn, so it takes no `start`")
        for name, value in spec.start.items():
            if name not in learner.parameters.space:
                raise ValueError(
                    f"start: {unknown_name('tuned hyperparameter', name, learner.parameters.space)}"
                )
            searched = learner.parameters.space[name]
            if searched.values is not None:
                is_inside = value in searched.describe()["values"]
            else:
                is_inside = (
                    isinstance(value, int | float) and searched.bounds[0] <= value <= searched.bounds[1]
                )
            if not is_inside:
                raise ValueError(f"start: {name} is {value!r}, which is outside its range")
        tuning = preset.overridden(self._study.tuning).overridden(spec.tuning)
        return tuning.model_copy(update={"metric": None})

    def _learner(self, method: Learner, spec: LearnerSpec, given: dict[str, Any]) -> CheckedPart:
        """Validate a learner's fixed hyperparameters and its search space."""
        if spec.model is not None:
            part = checked_model(spec.model, self._file.folders, self._task)
            self._files |= part.user_code.files
            return part
        fixed = {name: value for name, value in method.fixed.items() if name not in spec.tune} | given
        space = method.search_space(given, spec.resources.gpus) | spec.tune
        for name, value in given.items():
            method.check(name, value)
        for name, values_range in spec.tune.items():
            for value in values_range.examples():
                method.check(name, value)
        part = CheckedPart(method, Parameters(method.estimator, fixed, space), spec.input or method.input)
        if spec.use == "ensemble":
            return part
        part = self._checked(part, require_estimator, tunes_nested=not spec.untuned)
        if method.checkpoint_parameter:
            part = with_checkpoint(part, method, self._file.folders)
            self._files |= part.user_code.files
        return part

    def _step(self, name: str, spec: StepSpec | dict[str, Any]) -> CheckedPart:
        """Validate a user's step, or the hyperparameters of a built-in one."""
        if isinstance(spec, StepSpec):
            parameters = Parameters(spec.use, dict(spec.params), spec.tune)
            return self._checked(
                CheckedPart(registry.step(spec.use, spec.input), parameters, spec.input), require_step
            )
        step = registry.step(name)
        if step.needs_classes and self._task != "classification":
            raise WrongTaskError("it needs classes", self._task)
        chosen = {**step.ranges, **step.fixed}
        for parameter, given in spec.items():
            if parameter not in step.ranges:
                raise ValueError(unknown_name("key", parameter, step.ranges))
            chosen[parameter] = step.ranges[parameter] if given == "tune" else given
        space = {parameter: setting for parameter, setting in chosen.items() if isinstance(setting, Range)}
        fixed = {parameter: setting for parameter, setting in chosen.items() if parameter not in space}
        for parameter, setting in chosen.items():
            for value in setting.examples() if isinstance(setting, Range) else [setting]:
                step.check({parameter: value})
        return CheckedPart(step, Parameters(step.estimator, fixed, space), step.input)

    def _checked(
        self,
        part: CheckedPart,
        require_kind: Callable[[Any, str, TaskName], None],
        *,
        tunes_nested: bool = True,
    ) -> CheckedPart:
        """Build example estimators from the part's parameters, check them, and record their traits."""
        parameters = part.parameters.expanded(self._task, tunes_nested=tunes_nested)
        traits = Traits()
        values = [parameters.fixed, *(values_range.examples() for values_range in parameters.space.values())]
        with self._importing([parameters.estimator, *dotted_names_in(values)]) as user_code:
            parameters = parameters.with_real_ranges()
            for estimator in parameters.examples():
                require_kind(estimator, parameters.estimator, self._task)
                check_values(estimator)
                traits.add(estimator)
        traits.has_only_labels &= self._task == "classification"
        if part.input == "matrix" and (traits.selects_by_name or traits.needs_frame):
            raise ValueError("it picks columns by name or type, and a matrix has neither. Add `input: frame`")
        return CheckedPart(part.method, parameters, part.input, user_code, traits)

    def _metric(self, spec: MetricSpec) -> ResolvedMetric:
        """Validate a metric. A user's function gets a hash of its source and its libraries' versions."""
        if spec.use is None and spec.cost is None and spec.pinball is None:
            return ResolvedMetric(name=registry.metric(spec.name).name)
        if any(spec.name in (builtin.name, *builtin.aliases) for builtin in registry.builtin_metrics()):
            raise ValueError(f"a built-in metric is called {spec.name}. Give this one another `name`")
        source = None
        if spec.use is not None:
            with self._importing([spec.use]) as user_code:
                if not callable(import_object(spec.use)):
                    raise ValueError(f"{spec.use} is no function")
            source = digest(user_code.hash(), {name: version(name) for name in user_code.libraries})
        return ResolvedMetric(**spec.model_dump(), source=source)

    @contextmanager
    def _importing(self, dotted_names: Iterable[str]) -> Iterator[UserCode]:
        """Make the user's modules behind these names importable, and record them for the workers."""
        user_code = trace_imports(dotted_names, self._file.folders)
        self._files |= user_code.files
        with importable(self._file.folders, user_code), settings_restored():
            yield user_code

    @contextmanager
    def _collecting_problems(self, setting: str) -> Iterator[None]:
        """Record an error in the block as a problem of this setting, and go on."""
        try:
            yield
        except (Exception, SystemExit) as error:
            self._problems.append(Problem(f"{self._file.path}: {setting}", error))

    def _raise_problems(self) -> None:
        if self._problems:
            raise ResolutionError(self._problems)
