"""A study's pipelines by name, and those that are made of others: a learner's forms, and ensembles."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from bench._errors import unknown_name
from bench._methods import registry
from bench._study.entries import LearnerSpec, form_name
from bench._study.metric import (
    ProblemType,
)
from bench._study.protocol import NONE, Pipeline, learner_part
from bench._study.traits import Traits

if TYPE_CHECKING:
    pass


@dataclass(frozen=True)
class NamedPipeline:
    """A pipeline with its names in the study, and what planning must know of its estimators."""

    learner: str
    # The name in the study, which the learners of a grid share.
    entry: str
    uses: str
    pipeline: Pipeline
    # The learner's traits, and each step's by its name.
    traits: Traits
    step_traits: dict[str, Traits]
    problem_type: ProblemType
    # An ensemble's members.
    members: tuple[NamedPipeline, ...] = ()
    # For an ensemble of trials: the learner whose jobs run the search, if the study lists that form.
    searched_by: str | None = None

    @property
    def needed_learners(self) -> list[str]:
        """The learners whose records its jobs read, and which therefore run first."""
        return [self.searched_by] if self.searched_by else [member.learner for member in self.members]


def pipelines_of_forms(
    spec: LearnerSpec, build: Callable[[LearnerSpec], Iterator[NamedPipeline]]
) -> list[NamedPipeline]:
    """Return the pipelines of a learner's `forms`. `build` gives an entry's pipeline for each variant."""
    searched = list(build(spec))
    if spec.forms != ("default",) and not learner_part(searched[0].pipeline.space):
        raise ValueError("forms: it has no hyperparameter to tune. Give it `tune`, or remove `forms`")
    if "ensembled" in spec.forms and searched[0].traits.has_only_labels:
        raise ValueError("forms: it gives no probabilities, so its trials cannot be ensembled")
    pipelines = []
    for form in spec.forms:
        untuned = spec.model_copy(update={"tune": {}, "start": {}, "untuned": True})
        for named in build(untuned) if form == "default" else searched:
            settings = {"form": form, "selects_trials": form != "default" and "ensembled" in spec.forms}
            has_searcher = form == "ensembled" and "tuned" in spec.forms
            pipelines.append(
                replace(
                    named,
                    learner=form_name(named.learner, form),
                    pipeline=named.pipeline.model_copy(update=settings),
                    searched_by=form_name(named.learner, "tuned") if has_searcher else None,
                )
            )
    return pipelines


def ensemble_members(
    spec: LearnerSpec, variant: str, others: list[NamedPipeline]
) -> tuple[NamedPipeline, ...]:
    """Return an ensemble's members in this variant: those that `of` names, or else all that can be."""

    for name in spec.of or ():
        named = [other for other in others if name in (other.learner, other.entry)]
        if not named:
            raise ValueError(f"of: {unknown_name('learner', name, [other.entry for other in others])}")
        if all(reasons := list(map(_reason_against_member, named))):
            reason = reasons[0]
            raise ValueError(f"of: {name} cannot be a member, as {reason}")
    members = tuple(
        other
        for other in others
        if other.pipeline.variant == variant
        and not _reason_against_member(other)
        and ({other.learner, other.entry} & set(spec.of) if spec.of else other.uses != "baseline")
    )
    if len(members) < 2:
        raise ValueError("an ensemble needs two other learners in the study that it can mix")
    return members


def _reason_against_member(named: NamedPipeline) -> str | None:
    if named.uses == registry.FITTED_MODEL:
        return "it is fitted already, and may have seen the rows on which the weights are chosen"
    if named.traits.has_only_labels:
        return "it gives no probabilities"
    return "it is an ensemble itself" if named.members or named.pipeline.form == "ensembled" else None


def require_control(control: str | None, pipelines: list[NamedPipeline]) -> None:
    """Raise ValueError unless the control is a learner's name, or a pipeline's as the report writes it."""
    known = [named.learner for named in pipelines]
    known += [
        f"{named.learner} ({named.pipeline.variant})" for named in pipelines if named.pipeline.variant != NONE
    ]
    if control is not None and control not in known:
        raise ValueError(unknown_name("learner", control, known))
