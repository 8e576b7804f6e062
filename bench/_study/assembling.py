"""Assembles a pipeline from its validated learner and steps."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from bench._hashing import digest
from bench._methods import registry
from bench._methods.base import InputKind, Method
from bench._methods.learners.base import Learner
from bench._methods.ranges import Range
from bench._secrets import expanded_settings, has_variable, masked_settings
from bench._settings import TaskName
from bench._study.entries import LearnerSpec
from bench._study.identity import JOB_REVISION
from bench._study.metric import ERROR, ResolvedMetric
from bench._study.parameters import Parameters
from bench._study.protocol import AUTO, OwnStep, Pipeline, Tuning
from bench._study.traits import Traits
from bench._study.user_code import UserCode

_ALWAYS_USED = ("numpy", "scipy", "scikit-learn")
_MACRO_F1 = ResolvedMetric(name="f1_macro")
_LOG_LOSS = ResolvedMetric(name="cross_entropy")
# Raise it when a change alters the results of learners with class weights.
_CLASS_WEIGHTS_REVISION = 1


@dataclass(frozen=True)
class CheckedPart:
    """A learner or a step with its checked settings."""

    method: Method
    parameters: Parameters
    input: InputKind
    user_code: UserCode = field(default_factory=UserCode)
    traits: Traits = field(default_factory=Traits)


def assemble(
    spec: LearnerSpec,
    learner: CheckedPart,
    variant: str,
    steps: dict[str, CheckedPart],
    tuning: Tuning,
    metric: ResolvedMetric,
    tuned_by: ResolvedMetric | None,
    task: TaskName,
    members: dict[str, Pipeline],
    *,
    fits_threshold: bool,
) -> Pipeline:
    """Build the pipeline of one learner and one variant.

    `tuned_by` is the metric that the study states for the search, if it states one.
    """
    fixed, space = dict(learner.parameters.fixed), dict(learner.parameters.space)
    for step, part in steps.items():
        fixed |= {f"{step}.{name}": value for name, value in part.parameters.fixed.items()}
        space |= _prefixed_space(step, part.parameters.space)
    is_tuned = bool(space) or (variant == AUTO and not members)
    is_shifted = any(part.traits.shifts_classes for part in (learner, *steps.values()))
    deciding = _decision_settings(spec, learner, metric, task, is_shifted=is_shifted and not members)
    if tuned_by is None:
        # Labels that a decision rule has yet to move say little of a trial, and a step-shaped loss misleads
        # ensemble selection.
        is_by_probabilities = (
            deciding.get("rule_for")
            or deciding.get("threshold")
            or (members and metric.method().needs != "probabilities")
        )
        tuned_by = _LOG_LOSS if is_by_probabilities and task == "classification" else metric
    gives_probabilities = "calibration" in deciding and spec.threshold is None and spec.use != "baseline"
    if fits_threshold and gives_probabilities and metric.method().needs != "labels":
        deciding["rule_for"] = _MACRO_F1

    parts = {"source": learner} | {f"source of {step}": part for step, part in steps.items()}
    methods = [part.method for part in parts.values()]
    if is_tuned:
        methods.append(registry.tuner(tuning.tuner))
    for used in (tuned_by if is_tuned or members else None, deciding.get("rule_for")):
        # A metric's first revision is left out, as format 1 knew none.
        if used and (used.method().revision or 1) > 1:
            methods.append(used.method())
    code: dict[str, int | str] = {"job": JOB_REVISION}
    code |= {method.id: method.revision for method in methods if method.revision is not None}

    assert isinstance(learner.method, Learner)
    tried = {name: [value] for name, value in fixed.items()}
    tried |= {name: list(values_range.examples()) for name, values_range in space.items()}
    code |= learner.method.revisions_for(tried, deciding.get("objective"))
    if learner.traits.shifts_classes:
        code["class weights"] = _CLASS_WEIGHTS_REVISION
    for name, part in parts.items():
        code |= part.traits.revisions
        if part.user_code.files:
            code[name] = part.user_code.hash()
    values = fixed | {name: values_range.values for name, values_range in space.items()}
    if has_variable(str(values)):
        # A variable's value can change results, unless it is a secret.
        code["variables"] = digest(masked_settings(expanded_settings(values), are_parameters=True))
    return Pipeline(
        estimator=learner.method.id,
        builtin=None if "." in spec.use else spec.use,
        variant=variant,
        fixed=fixed,
        space=space,
        code=code,
        libraries=_libraries(methods, parts.values(), members.values()),
        tuning=tuning,
        tuned_by=tuned_by if is_tuned or members else ERROR,
        own_steps={
            step: OwnStep(use=part.method.id, input=part.input)
            for step, part in steps.items()
            if step not in registry.STEPS
        },
        input=learner.input,
        varied=tuple(sorted(spec.grid)),
        start=spec.start,
        cores=max([spec.resources.cores, *(member.cores for member in members.values())]),
        gpus=max([spec.resources.gpus, *(member.gpus for member in members.values())]),
        members=members,
        limits=learner.method.limits,
        prefers_gpu=learner.method.prefers_gpu,
        takes_sparse=learner.traits.takes_sparse and set(steps) <= {"scale"},
        **deciding,
    )


def _prefixed_space(step: str, space: dict[str, Range]) -> dict[str, Range]:
    """Put the step's name before its hyperparameters, also in their conditions."""
    prefixed = {}
    for name, values_range in space.items():
        when = values_range.when and {
            f"{step}.{other}": values for other, values in values_range.when.items()
        }
        prefixed[f"{step}.{name}"] = values_range.model_copy(update={"when": when})
    return prefixed


def _libraries(
    methods: Iterable[Method], parts: Iterable[CheckedPart], members: Iterable[Pipeline]
) -> tuple[str, ...]:
    """List the distributions whose versions a pipeline's results depend on."""
    libraries = set(_ALWAYS_USED)
    for method in methods:
        libraries.update(method.libraries)
    for member in members:
        libraries.update(member.libraries)
    for part in parts:
        libraries |= part.user_code.libraries
        if part.input == "frame":
            libraries.add("pandas")
    return tuple(sorted(libraries))


def _decision_settings(
    spec: LearnerSpec, learner: CheckedPart, metric: ResolvedMetric, task: TaskName, *, is_shifted: bool
) -> dict[str, Any]:
    """Return a pipeline's calibration and decision rule or, for regression, its objective."""
    method = metric.method()
    if task == "regression" or learner.traits.has_only_labels:
        if spec.threshold or spec.calibrate:
            raise ValueError(
                "threshold and calibrate need the probabilities of classes, which it does not give"
            )
        return {"objective": method.objective} if task == "regression" else {}
    if spec.model is not None:
        return {}
    rule_for = metric if method.uses_decision_rule and spec.threshold is None else None
    uses_probabilities = method.needs != "labels" or rule_for is not None or bool(spec.threshold)
    is_calibrated = spec.calibrate
    if is_calibrated is None:
        is_calibrated = is_shifted or (uses_probabilities and spec.use != "baseline")
    calibration = "never"
    if is_calibrated:
        calibration = "always" if is_shifted else "if it gains"
    return {"calibration": calibration, "threshold": spec.threshold or None, "rule_for": rule_for}
