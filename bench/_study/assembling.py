"""A pipeline, put together from its checked parts."""

from __future__ import annotations

from dataclasses import dataclass, field

from bench._hashing import digest
from bench._methods import registry
from bench._methods.base import InputKind, Method
from bench._secrets import expanded_settings, has_variable, masked_settings
from bench._study.entries import LearnerSpec
from bench._study.identity import JOB_REVISION
from bench._study.metric import ERROR, ResolvedMetric
from bench._study.own_code import OwnCode
from bench._study.parameters import Parameters
from bench._study.protocol import OwnStep, Pipeline, Tuning
from bench._study.traits import Traits
from bench._study.variants import AUTO

_ALWAYS_USED = ("numpy", "scipy", "scikit-learn")


@dataclass(frozen=True)
class CheckedPart:
    """A learner or a step with its checked settings."""

    method: Method
    parameters: Parameters
    input: InputKind
    own: OwnCode = field(default_factory=OwnCode)
    traits: Traits = field(default_factory=Traits)


def assemble(
    spec: LearnerSpec,
    learner: CheckedPart,
    variant: str,
    steps: dict[str, CheckedPart],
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
        if (tuned_by.method().revision or 1) > 1:
            methods.append(tuned_by.method())
    code: dict[str, int | str] = {"job": JOB_REVISION}
    code |= {method.id: method.revision for method in methods if method.revision is not None}
    libraries = {*_ALWAYS_USED, *(library for method in methods for library in method.libraries)}
    for name, part in parts.items():
        code |= part.traits.revisions
        libraries |= part.own.libraries
        if part.own.files:
            code[name] = part.own.hash()
    values = fixed | {name: each.values for name, each in space.items()}
    if has_variable(str(values)):
        # A variable's value can change results, unless it is a secret.
        code["variables"] = digest(masked_settings(expanded_settings(values), are_parameters=True))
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
