"""Pre-processing as a factor: each variant against its basic learner, and Bischl et al.'s Table 4."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

from bench._store.result_rows import DatasetScore, DatasetTest, Effect, EffectCount, StepEffect
from bench._store.row_parts import Verdict
from bench._store.schema import Row
from bench._store.tables import PipelineName

_OPPOSITE: dict[Verdict | None, Verdict] = {"better": "worse", "worse": "better"}
# By family, data set and pipeline.
_Scores = dict[tuple[str, str, PipelineName], DatasetScore]


def preprocessing_effects(
    dataset_scores: list[DatasetScore], dataset_tests: list[DatasetTest]
) -> Iterator[Row]:
    """Yield the effect of each variant and of each single step, and the counts of significant effects."""
    scores = {(row.family, row.dataset, row.pipeline): row for row in dataset_scores}
    tests = [_longer_variant_first(pair) for pair in dataset_tests if pair.family == "variants"]
    effects = _variant_effects(scores, [test for test in tests if test.variant_b == "none"])
    yield from effects
    yield from _step_effects(scores, tests)
    yield from _basic_counts(dataset_scores)
    yield from _effect_counts(effects)


def _steps(variant: str) -> list[str]:
    return [] if variant == "none" else variant.split("+")


def _longer_variant_first(pair: DatasetTest) -> DatasetTest:
    """Return the same test, with the two variants swapped unless the first has more steps."""
    if len(_steps(pair.variant_a)) > len(_steps(pair.variant_b)):
        return pair
    return replace(
        pair,
        variant_a=pair.variant_b,
        variant_b=pair.variant_a,
        # Subtracting from 0 avoids -0.0.
        gain=None if pair.gain is None else 0.0 - pair.gain,
        verdict=_OPPOSITE.get(pair.verdict, pair.verdict),
        holm_verdict=_OPPOSITE.get(pair.holm_verdict, pair.holm_verdict),
        paper_verdict=_OPPOSITE.get(pair.paper_verdict, pair.paper_verdict),
    )


def _variant_effects(scores: _Scores, tests: list[DatasetTest]) -> list[Effect]:
    """Turn tests against the basic learner into effects. Mark each learner's best variant on a data set."""

    def rank_among_variants(effect: Effect) -> tuple[int | None, float | None]:
        score = scores["variants", effect.dataset, effect.pipeline]
        return score.rank, score.mean_rank

    by_learner: dict[tuple[str, str], list[Effect]] = defaultdict(list)
    for test in tests:
        by_learner[test.dataset, test.learner_a].append(_effect(scores, test))
    for effects in by_learner.values():
        min(effects, key=rank_among_variants).best_variant = True
    return [effect for effects in by_learner.values() for effect in effects]


def _effect(scores: _Scores, test: DatasetTest) -> Effect:
    variant = scores["variants", test.dataset, test.a]
    basic = scores["variants", test.dataset, test.b]
    # The scores behind the pair's verdict are those on the splits that all pipelines have.
    ranked_variant = scores.get(("all", test.dataset, test.a))
    ranked_basic = scores.get(("all", test.dataset, test.b))
    return Effect(
        **{name: value for name, value in vars(test).items() if name in Effect.schema.columns},
        **test.a._asdict(),
        metric=variant.metric,
        score=ranked_variant.score if ranked_variant else None,
        basic_score=ranked_basic.score if ranked_basic else None,
        error=variant.error,
        basic_error=basic.error,
        reduction=None if variant.error is None or basic.error is None else basic.error - variant.error,
        failures=variant.failures,
        basic_failures=basic.failures,
    )


def _step_effects(scores: _Scores, tests: list[DatasetTest]) -> Iterator[StepEffect]:
    """Yield the ablations: the pairs of one learner's variants that differ in a single step."""
    for test in tests:
        steps = _steps(test.variant_a)
        fewer_steps = _steps(test.variant_b)
        added = [
            step for index, step in enumerate(steps) if steps[:index] + steps[index + 1 :] == fewer_steps
        ]
        if not added or test.gain is None:
            continue
        yield StepEffect(
            **test.a._asdict(),
            dataset=test.dataset,
            step=added[0],
            without=test.variant_b,
            gain=test.gain,
            adjusted_p=test.adjusted_p,
            verdict=test.verdict,
            failures=sum(scores["variants", test.dataset, name].failures for name in (test.a, test.b)),
        )


def _basic_counts(dataset_scores: list[DatasetScore]) -> Iterator[EffectCount]:
    """Count the data sets on which each basic learner is among the best basic ones."""
    by_learner: dict[str, list[DatasetScore]] = defaultdict(list)
    for score in dataset_scores:
        if score.family == "basic" and score.among_best is not None:
            by_learner[score.learner].append(score)
    for learner, scores in by_learner.items():
        yield EffectCount(
            learner=learner,
            variant="none",
            datasets=len(scores),
            among_best=sum(bool(row.among_best) for row in scores),
            paper_among_best=sum(bool(row.paper_among_best) for row in scores),
        )


def _effect_counts(effects: list[Effect]) -> Iterator[EffectCount]:
    """Count the data sets on which each variant helps or hurts. `any` stands for the best one on each."""
    by_variant: dict[tuple[str, str], list[Effect]] = defaultdict(list)
    for effect in effects:
        if effect.holm_verdict is None:
            continue
        by_variant[effect.learner, effect.variant].append(effect)
        if effect.best_variant:
            by_variant[effect.learner, "any"].append(effect)
    for (learner, variant), rows in by_variant.items():
        yield EffectCount(
            learner=learner,
            variant=variant,
            datasets=len(rows),
            mean_reduction=fmean(row.reduction or 0.0 for row in rows),
            improved=sum(row.holm_verdict == "better" for row in rows),
            worsened=sum(row.holm_verdict == "worse" for row in rows),
            paper_improved=sum(row.paper_verdict == "better" for row in rows),
            paper_worsened=sum(row.paper_verdict == "worse" for row in rows),
        )
