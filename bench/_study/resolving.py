"""From a study's learners, steps and metric to checked pipelines."""

from __future__ import annotations

import pickle
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, cast

from bench._atomic import replacing
from bench._errors import InputError, unknown_name
from bench._hashing import digest
from bench._methods import registry
from bench._methods.building import dotted_names_in, import_object
from bench._methods.learners.base import Learner
from bench._methods.ranges import Range
from bench._settings import TaskName
from bench._study.assembling import CheckedPart, assemble
from bench._study.entries import LearnerSpec, StepSpec
from bench._study.loading import StudyFile
from bench._study.metric import ERROR, MetricByTask, MetricSpec, ResolvedMetric
from bench._study.model_files import checked_model, with_checkpoint
from bench._study.parameters import Parameters, check_values
from bench._study.protocol import NONE, Pipeline, Tuning, steps_of
from bench._study.traits import Traits, require_estimator, require_library, require_step
from bench._study.user_code import UserCode, importable, installation, settings_restored, trace_imports
from bench._task import TASKS

_OTHER_TASK = "For data sets of both tasks, write `metric: {classification: auc, regression: rmse}`"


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
    # Those of an ensemble.
    members: tuple[NamedPipeline, ...] = ()

    @property
    def task(self) -> TaskName:
        return self.pipeline.task


@dataclass(frozen=True)
class Resolved:
    # In the study's order, for one task after the other.
    pipelines: list[NamedPipeline]
    metrics: dict[TaskName, ResolvedMetric]
    # The user's own modules, by their paths below the import root.
    files: dict[str, bytes]


def resolve(file: StudyFile, task: TaskName | None = None, default_metric: str | None = None) -> Resolved:
    """Without `task`, for the first one that the study's metric and learners serve."""
    if task is not None:
        return _remembered(file, task, default_metric or TASKS[task].default_metric)
    problems = []
    for each in TASKS:
        try:
            return resolve(file, each)
        except InputError as error:
            problems.append(error)
    if all("and the task is" in str(each) and _OTHER_TASK not in str(each) for each in problems):
        reasons = [
            line.partition(", and the task is")[0] for each in problems for line in str(each).split("\n")
        ]
        raise InputError("\n".join(["The study mixes methods for different tasks:", *dict.fromkeys(reasons)]))

    def unlikeliness(error: InputError) -> tuple[bool, int, int]:
        """A stated metric tells the task. Else the wrong task adds its own mistakes to the real ones."""
        text = str(error)
        return _OTHER_TASK in text, text.count("\n"), len(re.findall("regress|classif", text))

    raise min(problems, key=unlikeliness)


def _remembered(file: StudyFile, task: TaskName, default_metric: str) -> Resolved:
    """Checking the learners imports their libraries, which takes longer than all the rest of a rerun."""
    if file.memory is None:
        return _Resolver(file, task, default_metric).resolve()
    path = file.memory / f"{digest(file.study.name, task, default_metric)}.pickle"
    # A module that appears beside the study would take the place of a library.
    modules = sorted(
        each.name for folder in file.folders for each in folder.glob("*") if each.suffix in (".py", "")
    )
    grounds = digest(file.text, repr(file.study), modules, installation()).encode()
    with suppress(Exception):
        if (content := path.read_bytes()).startswith(grounds):
            return cast(Resolved, pickle.loads(content.removeprefix(grounds)))
    resolved = _Resolver(file, task, default_metric).resolve()
    # A hash stands for something outside the study and the installation, such as a user's file.
    has_hash = any(
        isinstance(part, str) for each in resolved.pipelines for part in each.pipeline.code.values()
    )
    if not (has_hash or resolved.files):
        with suppress(OSError), replacing(path, durable=False) as draft:
            draft.write_bytes(grounds + pickle.dumps(resolved))
    return resolved


class _Resolver:
    def __init__(self, file: StudyFile, task: TaskName, default_metric: str) -> None:
        self._file, self._study, self._task = file, file.study, task
        self._default_metric = MetricSpec(name=default_metric)
        self._files: dict[str, bytes] = {}
        self._problems: list[str] = []

    def resolve(self) -> Resolved:
        study, metric = self._study, ERROR
        steps: dict[str, CheckedPart] = {}
        pipelines: list[NamedPipeline] = []
        with self._noting("metric"):
            stated = (
                getattr(study.metric, self._task) if isinstance(study.metric, MetricByTask) else study.metric
            )
            metric = self._metric(stated or self._default_metric)
            if (served := metric.method().task) not in (None, self._task):
                raise ValueError(
                    f"{metric.name} is for {served}, and the task is {self._task}. {_OTHER_TASK}"
                )
        for name in dict.fromkeys(
            [*study.steps, *(name for each in study.variants for name in steps_of(each))]
        ):
            with self._noting(f"steps: {name}"):
                steps[name] = self._step(name, study.steps.get(name, {}))
        self._raise_problems()
        for are_ensembles in (False, True):
            for spec in (each for each in study.learners if (each.use == "ensemble") == are_ensembles):
                for name, point in spec.members():
                    with self._noting(f"learners: {name}"):
                        pipelines += list(self._pipelines(name, spec, point, steps, metric, pipelines))
            self._raise_problems()
        order = {spec.name: place for place, spec in enumerate(study.learners)}
        pipelines.sort(key=lambda each: order[each.entry])
        with self._noting("compare: control"):
            _require_control(study.compare.control, pipelines)
        self._raise_problems()
        return Resolved(pipelines, {self._task: metric}, self._files)

    def _pipelines(
        self,
        name: str,
        spec: LearnerSpec,
        point: dict[str, Any],
        steps: dict[str, CheckedPart],
        metric: ResolvedMetric,
        others: list[NamedPipeline],
    ) -> Iterator[NamedPipeline]:
        stated = self._study.tuning.overridden(spec.tuning).metric
        tuned_by = self._metric(stated) if stated else None
        searched_by = tuned_by.name if tuned_by else "cross_entropy" if spec.threshold else metric.name
        method = registry.learner(spec.use).for_task(self._task, searched_by)
        method = method.untuned() if spec.untuned else method
        require_library(method)
        spec = spec.renamed(method.canonical_name)
        point = {method.canonical_name(parameter): value for parameter, value in point.items()}
        learner = self._learner(method, spec, spec.params | point)
        tuning = Tuning(**method.tuning).overridden(self._study.tuning).overridden(spec.tuning)
        tuning = tuning.model_copy(update={"metric": None})
        # A model that is fitted already has its own steps.
        for variant in (NONE,) if spec.model else self._study.variants:
            members = _members(spec, variant, others) if spec.use == "ensemble" else ()
            used = {} if members else {step: steps[step] for step in steps_of(variant)}
            by_name = {each.learner: each.pipeline for each in members}
            pipeline = assemble(spec, learner, variant, used, tuning, metric, tuned_by, self._task, by_name)
            needs = pipeline.tuned_by.method().needs
            if learner.traits.has_only_labels and needs != "labels":
                raise ValueError(
                    f"it has neither predict_proba nor decision_function, so it cannot be tuned by "
                    f"{pipeline.tuned_by.name}. Give it `tuning: {{metric: error}}`"
                )
            traits = {step: part.traits for step, part in used.items()}
            yield NamedPipeline(name, spec.name, spec.use, pipeline, learner.traits, traits, members)

    def _learner(self, method: Learner, spec: LearnerSpec, given: dict[str, Any]) -> CheckedPart:
        if spec.model is not None:
            part = checked_model(spec.model, self._file.folders, self._task)
            self._files |= part.own.files
            return part
        fixed = {name: value for name, value in method.fixed.items() if name not in spec.tune} | given
        space = method.search_space(given, spec.resources.gpus) | spec.tune
        for name, value in given.items():
            method.check(name, value)
        for name, each in spec.tune.items():
            for value in each.examples():
                method.check(name, value)
        part = CheckedPart(method, Parameters(method.estimator, fixed, space), spec.input or method.input)
        if spec.use == "ensemble":
            return part
        part = self._checked(part, require_estimator, tunes_nested=not spec.untuned)
        if method.checkpoint_parameter:
            part = with_checkpoint(part, method, self._file.folders)
            self._files |= part.own.files
        return part

    def _step(self, name: str, spec: StepSpec | dict[str, Any]) -> CheckedPart:
        if isinstance(spec, StepSpec):
            parameters = Parameters(spec.use, dict(spec.params), spec.tune)
            return self._checked(
                CheckedPart(registry.step(spec.use, spec.input), parameters, spec.input), require_step
            )
        step = registry.step(name)
        if step.needs_classes and self._task != "classification":
            raise ValueError(f"it goes by the classes, and the task is {self._task}")
        chosen = {**step.ranges, **step.fixed}
        for parameter, given in spec.items():
            if parameter not in step.ranges:
                raise ValueError(unknown_name("key", parameter, step.ranges))
            chosen[parameter] = step.ranges[parameter] if given == "tune" else given
        space = {parameter: each for parameter, each in chosen.items() if isinstance(each, Range)}
        fixed = {parameter: each for parameter, each in chosen.items() if parameter not in space}
        for parameter, each in chosen.items():
            for value in each.examples() if isinstance(each, Range) else [each]:
                step.check({parameter: value})
        return CheckedPart(step, Parameters(step.estimator, fixed, space), step.input)

    def _checked(
        self,
        part: CheckedPart,
        require_kind: Callable[[Any, str, TaskName], None],
        *,
        tunes_nested: bool = True,
    ) -> CheckedPart:
        parameters, traits = part.parameters.spelt_out(self._task, tunes_nested=tunes_nested), Traits()
        values = [parameters.fixed, *(each.examples() for each in parameters.space.values())]
        with self._importing([parameters.estimator, *dotted_names_in(values)]) as own:
            parameters = parameters.with_real_ranges()
            for estimator in parameters.examples():
                require_kind(estimator, parameters.estimator, self._task)
                check_values(estimator)
                traits.add(estimator)
        traits.has_only_labels &= self._task == "classification"
        if part.input == "matrix" and (traits.selects_by_name or traits.needs_frame):
            raise ValueError("it picks columns by name or type, and a matrix has neither. Add `input: frame`")
        return CheckedPart(part.method, parameters, part.input, own, traits)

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
    def _importing(self, dotted_names: Iterable[str]) -> Iterator[UserCode]:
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


def _members(spec: LearnerSpec, variant: str, others: list[NamedPipeline]) -> tuple[NamedPipeline, ...]:
    def objection(each: NamedPipeline) -> str | None:
        if each.uses == registry.FITTED_MODEL:
            return "it is fitted already, and may have seen the rows on which the weights are chosen"
        if each.traits.has_only_labels:
            return "it gives no probabilities"
        return "it is an ensemble itself" if each.members else None

    for name in spec.of or ():
        named = [each for each in others if name in (each.learner, each.entry)]
        if not named:
            raise ValueError(f"of: {unknown_name('learner', name, [each.entry for each in others])}")
        if reason := objection(named[0]):
            raise ValueError(f"of: {name} cannot be a member, as {reason}")
    members = tuple(
        each
        for each in others
        if each.pipeline.variant == variant
        and not objection(each)
        and ({each.learner, each.entry} & set(spec.of) if spec.of else each.uses != "baseline")
    )
    if len(members) < 2:
        raise ValueError("an ensemble needs two other learners in the study that it can mix")
    return members


def _require_control(control: str | None, pipelines: list[NamedPipeline]) -> None:
    """A learner's name, or a pipeline's as the report writes it."""
    known = [each.learner for each in pipelines]
    known += [
        f"{each.learner} ({each.pipeline.variant})" for each in pipelines if each.pipeline.variant != NONE
    ]
    if control is not None and control not in known:
        raise ValueError(unknown_name("learner", control, known))
