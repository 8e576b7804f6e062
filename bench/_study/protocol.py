"""Variants, how a study tunes, and the resolved pipelines that workers run."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictInt, field_validator

from bench._errors import unknown_name
from bench._hashing import digest
from bench._methods import registry
from bench._methods.base import InputKind, TableLimits
from bench._methods.building import dotted_names_in
from bench._methods.ranges import Range
from bench._settings import OneOrMany, Seconds, Settings, TaskName
from bench._study.metric import ERROR, MetricSpec, ResolvedMetric
from bench._task.base import Objective

NONE, AUTO, ALL = "none", "auto", "all"
# The eight of Bischl et al., which `all` stands for and `auto` chooses among.
PAPER_VARIANTS = (NONE, "ro", "pca", "fil", "ro+pca", "ro+fil", "pca+fil", "ro+pca+fil")
Form = Literal["default", "tuned", "ensembled"]
if TYPE_CHECKING:
    from bench._methods.learners.base import Learner
    from bench._methods.steps.base import Step


def steps_of(variant: str) -> tuple[str, ...]:
    """Return the steps that a variant may use, in their order."""
    if variant == NONE:
        return ()
    return tuple((PAPER_VARIANTS[-1] if variant == AUTO else variant).split("+"))


def variant_name(given: object, user_steps: Collection[str] = ()) -> str:
    """Validate a variant, and return its canonical name.

    Steps run as written, but the paper's keep their order among themselves: `pca+ro` is `ro+pca`.
    """
    parts = [part.strip() for part in str(given).split("+")]
    if parts in ([NONE], [AUTO]):
        return parts[0]
    known = [*registry.STEPS, *user_steps]
    for part in parts:
        if part not in known and len(parts) == 1:
            raise ValueError(unknown_name("variant", part, [*PAPER_VARIANTS, AUTO, *known]))
        if part not in known:
            raise ValueError(f"variant {given!r}: {unknown_name('step', part, known)}")
        if parts.count(part) > 1:
            raise ValueError(f"variant {given!r} has the step {part} twice")
    in_order = (step for step in steps_of(AUTO) if step in parts)
    return "+".join(next(in_order) if part in steps_of(AUTO) else part for part in parts)


class Tuning(Settings):
    """A `tuning` block: the tuner, its budget of trials, and the inner folds.

    A key that is added here enters job keys only where it differs from its default.
    """

    tuner: str = Field(
        default="kriging",
        description="How trials are proposed: `kriging` or `skopt` (Bayesian optimisation), `random` or "
        "`compass`. Presets use `compass`.",
    )
    folds: Annotated[StrictInt, Field(ge=2, le=100)] = Field(
        default=3, description="The inner folds that score each trial."
    )
    initial_per_parameter: Annotated[StrictInt, Field(ge=1, le=1000)] = Field(
        default=10, description="Trials of the initial design, for each tuned hyperparameter."
    )
    steps_per_parameter: Annotated[StrictInt, Field(ge=0, le=1000)] = Field(
        default=40, description="Trials that the tuner then proposes, for each tuned hyperparameter."
    )
    evaluations: Annotated[StrictInt, Field(ge=1, le=10_000)] | None = Field(
        default=None,
        description="Trials in all, in place of the two numbers for each hyperparameter. Presets bring "
        "their own.",
    )
    time_limit: Seconds | None = Field(
        default=None, description="Start no trial after this long. The result then depends on the clock."
    )
    drop_losers: bool = Field(
        default=False,
        description="Prune a trial once its first inner folds show that it is losing. Presets do.",
    )
    metric: MetricSpec | None = Field(
        default=None,
        description="What the search goes by. By default the study's metric, or log loss where a threshold "
        "is fitted afterwards.",
    )

    @field_validator("tuner")
    @classmethod
    def _known_tuner(cls, given: str) -> str:
        if given not in registry.TUNERS:
            raise ValueError(unknown_name("value", given, registry.TUNERS))
        return given

    def overridden(self, other: Tuning) -> Tuning:
        """Return a copy with the keys that `other` states. A budget per parameter replaces one in all."""
        stated = {name: getattr(other, name) for name in other.model_fields_set}
        if stated.keys() & {"initial_per_parameter", "steps_per_parameter"}:
            stated.setdefault("evaluations", None)
        return self.model_copy(update=stated)

    def budget(self, parameters: int) -> tuple[int, int]:
        """Return the number of trials in the initial design, and of those that the tuner then proposes."""
        initial = self.initial_per_parameter * parameters
        if self.evaluations is None:
            return initial, self.steps_per_parameter * parameters
        # A third goes to the design, and enough for a tuner to tell the parameters apart.
        initial = min(initial, self.evaluations, max(self.evaluations // 3, parameters + 1))
        return initial, self.evaluations - initial

    def describe(self) -> dict[str, Any]:
        """Return the settings as they enter job keys: those of format 1, and any other that is set."""
        always = {"tuner", "folds", "initial_per_parameter", "steps_per_parameter"}
        return self.model_dump(mode="json", include=always) | self.model_dump(
            mode="json", exclude_defaults=True
        )


# An entry of `stored_outputs`. A record without it measured importances on so many test rows at most, which
# may be too few for a rare class.
_GROWING_SAMPLE, _FIXED_SAMPLE_ROWS = "importance on a growing sample", 2000


class Explain(Settings):
    """A study's `explain` block: permutation importance, scores by subgroup, and the learning curve."""

    importance: bool = Field(default=False, description="Measure each column's permutation importance.")
    by: Annotated[tuple[str, ...], OneOrMany] = Field(
        default=(),
        description="Columns whose levels, or ranges of values, are scored apart. By default, `importance` "
        "finds some.",
    )
    curve: Annotated[tuple[Annotated[float, Field(gt=0, lt=1)], ...], Field(max_length=20), OneOrMany] = (
        Field(
            default=(), description="Shares of the training rows for a learning curve, such as `[0.25, 0.5]`."
        )
    )

    @field_validator("curve")
    @classmethod
    def _in_order(cls, given: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(set(given)))

    def outputs(self, score_id: str, features: Sequence[str], labelled_rows: int = 0) -> list[str]:
        """Return entries of a record's `stored_outputs`. Each hashes what it depends on beside the key.

        `labelled_rows` are the rows of a table of classes.
        """
        outputs = []
        if self.importance:
            outputs.append(f"importance {digest(score_id, list(features))[:12]}")
            if labelled_rows > _FIXED_SAMPLE_ROWS:
                outputs.append(_GROWING_SAMPLE)
        if self.curve:
            outputs.append(f"curve {digest(score_id, self.curve)[:12]}")
        return outputs


class OwnStep(BaseModel):
    """A user's step: its dotted name, and the form of input that it takes."""

    model_config = ConfigDict(frozen=True)

    use: str
    input: InputKind


class Pipeline(BaseModel):
    """A learner with one variant. Steps' parameters have dotted names, such as `ro.alpha`."""

    model_config = ConfigDict(frozen=True)

    # The learner's id, and the built-in name behind it, if there is one.
    estimator: str
    builtin: str | None = None
    variant: str
    fixed: dict[str, Any]
    space: dict[str, Range]
    # Revisions of our methods, and hashes of a user's own source.
    code: dict[str, int | str]
    # The distributions whose versions are the job's environment.
    libraries: tuple[str, ...]
    tuning: Tuning
    tuned_by: ResolvedMetric = ERROR
    own_steps: dict[str, OwnStep] = {}
    input: InputKind = "matrix"
    # The parameters of a `grid`, which stay out of the seed.
    varied: tuple[str, ...] = ()
    # The first trial's values, where the study gives them.
    start: dict[str, Any] = {}
    # Which of its learner's `forms` it is. Only `ensembled` changes its results.
    form: Form | None = None
    # Whether its search also chooses an ensemble of the trials, for the form `ensembled`.
    selects_trials: bool = False
    # Which of the study's `seeds` it has. A job sets it.
    seed: int = 0
    cores: int = 1
    gpus: int = 0
    # The loss that a regressor minimises. None where the target has classes.
    objective: Objective | None = None
    calibration: Literal["never", "if it gains", "always"] = "never"
    # The decision rule is a given threshold, or the best for this metric, or else the likeliest class.
    threshold: float | None = None
    rule_for: ResolvedMetric | None = None
    # An ensemble's members, by their names. `tuned_by` is then what its weights are chosen by.
    members: dict[str, Pipeline] = {}
    # Whether a category of high cardinality reaches the learner with all its levels.
    takes_sparse: bool = False
    # The learner's limits. They are copied here so that planning a rerun need not import the learner.
    limits: TableLimits | None = None
    prefers_gpu: bool = False
    # A GPU that its jobs get because there is one. Like a processor's model, it is no part of their keys.
    spare_gpus: int = 0

    @property
    def task(self) -> TaskName:
        return "regression" if self.objective else "classification"

    @property
    def is_tuned(self) -> bool:
        return bool(self.space) or (self.variant == AUTO and not self.members)

    @property
    def scores_trials(self) -> bool:
        """Whether each trial is also fitted on all training rows, and scored on the test rows."""
        return self.form in ("tuned", "ensembled")

    @property
    def mixed_by(self) -> ResolvedMetric:
        """The metric that weights an ensemble of its trials.

        A step-shaped loss would mislead the selection.
        """
        is_smooth = self.task == "regression" or self.tuned_by.method().needs == "probabilities"
        return self.tuned_by if is_smooth else ResolvedMetric(name="cross_entropy")

    def trial_outputs(self, score_id: str) -> list[str]:
        """Return the entries of a record's `stored_outputs` that its learner's `forms` call for."""
        outputs = [f"trial scores {digest(score_id)[:12]}"] if self.scores_trials else []
        return [*outputs, "selected trials"] if self.selects_trials else outputs

    def with_seed(self, seed: int) -> Pipeline:
        if seed == self.seed:
            return self
        members = {name: member.with_seed(seed) for name, member in self.members.items()}
        return self.model_copy(update={"seed": seed, "members": members})

    @property
    def decides(self) -> bool:
        """Whether calibration or a decision rule follows the learner's probabilities."""
        return self.calibration != "never" or self.threshold is not None or self.rule_for is not None

    @property
    def candidates(self) -> tuple[str, ...]:
        return PAPER_VARIANTS if self.variant == AUTO else (self.variant,)

    @property
    def reads_frames(self) -> bool:
        if self.members:
            return any(member.reads_frames for member in self.members.values())
        return self.input == "frame" or any(step.input == "frame" for step in self.own_steps.values())

    @property
    def takes_made_features(self) -> bool:
        """False for the baseline, and where the user's own code takes the table's columns as a frame."""
        if any(step.input == "frame" for step in self.own_steps.values()):
            return False
        if self.builtin is None:
            return self.input != "frame"
        return self.builtin not in (registry.FITTED_MODEL, "baseline")

    def learner(self) -> Learner:
        learner = registry.learner(self.builtin or self.estimator).for_task(self.task, self.tuned_by.name)
        return learner if learner.id == self.estimator else learner.untuned()

    def beyond_limits(self, rows: int, columns: int, classes: int) -> str | None:
        """Return why its learner cannot take a table of this shape, or None if it can."""
        for name, count, limit in zip(
            TableLimits._fields, (rows, columns, classes), self.limits or (), strict=False
        ):
            if count > limit:
                return f"it takes at most {limit:,} {name}, and the table has {count:,}"
        return None

    def steps(self, variant: str) -> dict[str, Step]:
        user_steps = {name: registry.step(step.use, step.input) for name, step in self.own_steps.items()}
        return {name: user_steps.get(name) or registry.step(name) for name in steps_of(variant)}

    def space_of(self, variant: str) -> dict[str, Range]:
        return {name: values_range for name, values_range in self.space.items() if applies(name, variant)}

    def described_space(self) -> dict[str, Any]:
        return {name: values_range.describe() for name, values_range in self.space.items()}

    def third_party_names(self, step: str | None = None) -> list[str]:
        """List the dotted names in the learner, or in a user's step, that are not ours or scikit-learn's."""
        values = self.fixed | {name: values_range.examples() for name, values_range in self.space.items()}
        if self.members:
            return [name for member in self.members.values() for name in member.third_party_names(step)]
        if self.builtin == registry.FITTED_MODEL:
            return [self.learner().estimator]
        if step is None:
            names = [self.estimator, *dotted_names_in(learner_part(values))]
        else:
            names = [self.own_steps[step].use, *dotted_names_in(step_part(values, step))]
        return [name for name in names if not name.startswith(("bench.", "sklearn."))]


def applies(parameter: str, variant: str) -> bool:
    """Whether a parameter belongs to the learner, or to a step that the variant has."""
    return "." not in parameter or parameter.partition(".")[0] in steps_of(variant)


def learner_part(parameters: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if "." not in name}


def step_part(parameters: Mapping[str, Any], step: str) -> dict[str, Any]:
    prefix = f"{step}."
    return {name.removeprefix(prefix): value for name, value in parameters.items() if name.startswith(prefix)}
