"""Pre-processing as a factor: each variant against its basic learner, and the first paper's Table 4."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

from bench._store.result_rows import DatasetScore, DatasetTest, Effect, EffectCount, StepEffect, Verdict
from bench._store.schema import Row
from bench._store.tables import PipelineName

_REVERSED: dict[Verdict | None, Verdict] = {"better": "worse", "worse": "better"}
# By family, data set and pipeline.
_Scores = dict[tuple[str, str, PipelineName], DatasetScore]


def preprocessing(dataset_scores: list[DatasetScore], dataset_tests: list[DatasetTest]) -> Iterator[Row]:
    scores = {(row.family, row.dataset, row.pipeline): row for row in dataset_scores}
    # The variant with more steps comes first.
    tests = [
        pair if len(_steps(pair.variant_a)) > len(_steps(pair.variant_b)) else _reversed(pair)
        for pair in dataset_tests
        if pair.family == "variants"
    ]
    effects = _effects(scores, [test for test in tests if test.variant_b == "none"])
    yield from effects
    yield from _step_effects(scores, tests)
    yield from _counts(dataset_scores, effects)


def _effects(scores: _Scores, tests: list[DatasetTest]) -> list[Effect]:
    groups: dict[tuple[str, str], list[tuple[DatasetScore, Effect]]] = defaultdict(list)
    for test in tests:
        own, basic = (scores["variants", test.dataset, each] for each in (test.a, test.b))
        # The scores behind the pair's verdict are those on the splits that all pipelines have.
        judged, judged_basic = (scores.get(("all", test.dataset, each)) for each in (test.a, test.b))
        effect = Effect(
            **{name: value for name, value in vars(test).items() if name in Effect.schema.columns},
            **test.a._asdict(),
            metric=own.metric,
            score=judged.score if judged else None,
            basic_score=judged_basic.score if judged_basic else None,
            error=own.error,
            basic_error=basic.error,
            reduction=None if own.error is None or basic.error is None else basic.error - own.error,
            failures=own.failures,
            basic_failures=basic.failures,
        )
        groups[test.dataset, test.learner_a].append((own, effect))
    for group in groups.values():
        min(group, key=lambda pair: (pair[0].rank, pair[0].mean_rank))[1].best_variant = True
    return [effect for group in groups.values() for _, effect in group]


def _step_effects(scores: _Scores, tests: list[DatasetTest]) -> Iterator[StepEffect]:
    """Of the pairs of one learner's variants that differ in a single step."""
    for test in tests:
        steps, without = _steps(test.variant_a), _steps(test.variant_b)
        added = [step for place, step in enumerate(steps) if steps[:place] + steps[place + 1 :] == without]
        if added and test.gain is not None:
            yield StepEffect(
                **test.a._asdict(),
                dataset=test.dataset,
                step=added[0],
                without=test.variant_b,
                gain=test.gain,
                adjusted_p=test.adjusted_p,
                verdict=test.verdict,
                failures=sum(scores["variants", test.dataset, each].failures for each in (test.a, test.b)),
            )


def _steps(variant: str) -> list[str]:
    return [] if variant == "none" else variant.split("+")


def _reversed(pair: DatasetTest) -> DatasetTest:
    """The same test with the two variants swapped."""
    return replace(
        pair,
        variant_a=pair.variant_b,
        variant_b=pair.variant_a,
        gain=None if pair.gain is None else 0.0 - pair.gain,
        verdict=_REVERSED.get(pair.verdict, pair.verdict),
        holm_verdict=_REVERSED.get(pair.holm_verdict, pair.holm_verdict),
        paper_verdict=_REVERSED.get(pair.paper_verdict, pair.paper_verdict),
    )


def _counts(dataset_scores: list[DatasetScore], effects: list[Effect]) -> Iterator[EffectCount]:
    basic: dict[str, list[DatasetScore]] = defaultdict(list)
    for score in dataset_scores:
        if score.family == "basic" and score.among_best is not None:
            basic[score.learner].append(score)
    for learner, scores in basic.items():
        yield EffectCount(
            learner=learner,
            variant="none",
            datasets=len(scores),
            among_best=sum(bool(row.among_best) for row in scores),
            paper_among_best=sum(bool(row.paper_among_best) for row in scores),
        )
    tested: dict[tuple[str, str], list[Effect]] = defaultdict(list)
    for effect in (each for each in effects if each.holm_verdict):
        for variant in (effect.variant, "any") if effect.best_variant else (effect.variant,):
            tested[effect.learner, variant].append(effect)
    for (learner, variant), rows in tested.items():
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
