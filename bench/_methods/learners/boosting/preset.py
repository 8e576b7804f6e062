"""A library of boosted trees as a learner."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from bench._methods.base import InputKind, Shape
from bench._methods.building import built_values
from bench._methods.learners.base import Learner
from bench._methods.learners.boosting.custom_loss import CustomLossTarget, is_standardised
from bench._methods.learners.boosting.model import BoostedTrees
from bench._methods.learners.model import Model, ScaledTarget
from bench._methods.third_party import Context
from bench._methods.tuners.compass import quick_tuning

_TYPICAL_ROUNDS = 100


@dataclass(frozen=True, kw_only=True)
class BoostingPreset(Learner):
    """A learner whose `trees` do the fitting.

    Hyperparameters are named and checked by the library's class.
    """

    takes_table_rows = True
    trees: type[BoostedTrees]
    stops_early: bool = True
    input: InputKind = "frame"
    tuning: Mapping[str, Any] = field(default_factory=lambda: quick_tuning(3))
    #: The library's other names for the parameters that the preset sets, by the name that it uses.
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)
    #: Parameters that would be at odds with the preset's own encoding and early stopping.
    reserved: Sequence[str] = ()
    #: The parameters by which a study may give a loss of its own.
    loss_names: Sequence[str] = ()

    def untuned(self) -> Learner:
        """Return the learner with the library's defaults, also where a step's hyperparameters are tuned."""
        plain = self.id.removesuffix(".defaults")
        return replace(self, id=f"{plain}.defaults", fixed={}, space={}, stops_early=False)

    def canonical_name(self, parameter: str) -> str:
        canonical = next((name for name, others in self.aliases.items() if parameter in others), parameter)
        if canonical in self.reserved:
            raise ValueError(
                f"the preset manages {parameter} itself. To set it, use the class {self.estimator} instead"
            )
        return canonical

    def check(self, parameter: str, value: Any) -> None:
        """Check the hyperparameters that the preset reads itself. The library checks the others."""
        if parameter == "learning_rate" and not (isinstance(value, int | float) and value > 0):
            raise ValueError(f"learning_rate must be a number above 0, but is {value!r}")
        if parameter == self.trees.rounds_name and not (isinstance(value, int) and value > 0):
            raise ValueError(f"{parameter} must be a whole number above 0, but is {value!r}")
        if parameter == "class_weight" and not (value in (None, "balanced") or isinstance(value, dict)):
            raise ValueError(f"class_weight must be balanced or a mapping, but is {value!r}")

    def model(self, parameters: Mapping[str, Any], context: Context) -> Model:
        trees = self.trees(built_values(parameters), context, stops_early=self.stops_early)
        if context.objective is None:
            return trees
        losses = [parameters[name] for name in self.loss_names if parameters.get(name) is not None]
        if losses:
            return CustomLossTarget(trees, losses[0])
        return ScaledTarget(trees, context.objective)

    def revisions_for(self, parameters: Mapping[str, Sequence[Any]], objective: str | None) -> dict[str, int]:
        losses = [loss for name in self.loss_names for loss in parameters.get(name, ())]
        # Release 0.2.0 fitted these cases as today's does. There CatBoost refused `objective` beside the
        # preset's `loss_function`.
        is_unchanged = (
            objective in ("squared", "absolute")
            and all(map(is_standardised, losses))
            and "objective" not in parameters
        )
        # The text of this key is part of job keys.
        return {"own loss": 1} if objective and losses and not is_unchanged else {}

    def final_parameters(
        self, best: Mapping[str, Any], fit_info: Sequence[Mapping[str, Any]]
    ) -> dict[str, Any]:
        """Add the learning rate and the rounds that follow from early stopping on the inner folds."""
        stopped = [fold for fold in fit_info if fold]
        if not stopped:
            return dict(best)
        rate, rounds = stopped[0]["schedule"].final([fold["rounds"] for fold in stopped])
        # The last fold is the largest in a split by time.
        return {**best, **stopped[-1]["bins"], "learning_rate": rate, self.trees.rounds_name: rounds}


def boosting_seconds(
    shape: Shape, parameters: Mapping[str, Any], per_tree: float, per_column: float, per_entry: float
) -> float:
    """Estimate the cost of a fit: a constant for each tree, plus scanning and filling each column's bins."""
    given = [parameters[name] for name in ("n_estimators", "iterations", "max_iter") if name in parameters]
    rounds: float = given[0] if given else _TYPICAL_ROUNDS
    return rounds * shape.outputs * (per_tree + shape.variables * (per_column + per_entry * shape.rows))
