"""Sentences on where the study stands among published scores, and on whether it reproduced an import."""

from __future__ import annotations

from collections.abc import Iterator

from bench._analysis.stored import StoredRun
from bench._store.research_rows import ExternalDatasetScore, Reproduction
from bench._store.tables import ExternalScore
from bench._wording import counted, listed, score_text


def standing(stored: StoredRun) -> Iterator[str]:
    """Say which rank the study's best pipeline has among the published methods."""
    ranked = [row for row in stored.with_external if row.rank]
    if not ranked:
        if stored.rows(ExternalScore):
            yield "The published scores are not ranked, as they share no split and metric with these results."
        return
    best = next(row for row in ranked if not row.is_external)
    leader = "" if best.rank == 1 else f" The first is {ranked[0].label}."
    yield (
        f"Among {counted(sum(row.is_external for row in ranked), 'published method')} and the study's own, "
        f"{best.label} ranks {best.rank} of {len(ranked)}, going by {shared_splits(stored)} of "
        f"{counted(len(stored.external_datasets), 'data set')}.{leader} No test stands behind this order."
    )


def shared_splits(stored: StoredRun) -> str:
    """Name the splits on which published scores are compared."""
    splits = {
        tuple(row.iterations)
        for row in stored.rows(ExternalDatasetScore)
        if row.dataset in stored.external_datasets
    }
    if splits == {()}:
        return "each side's mean over its own splits"
    if splits == {(0,)}:
        return "the first split"
    counts = {len(each) for each in splits}
    return f"the {counted(counts.pop(), 'shared split')}" if len(counts) == 1 else "the shared splits"


def unranked_methods(stored: StoredRun) -> list[str]:
    return [row.label for row in stored.with_external if row.is_external and not row.rank]


def left_out(stored: StoredRun) -> Iterator[str]:
    """Name the published methods and the data sets that the joint ranking does without."""
    if lacking := unranked_methods(stored):
        yield f"Without a rank, as they lack some of these data sets or splits: {listed(lacking, 20)}."
    if others := [name for name in stored.dataset_scores if name not in stored.external_datasets]:
        yield f"Left out, as most published methods have no score there: {listed(others, 20)}."


def reproduction(stored: StoredRun) -> Iterator[str]:
    """Say whether the jobs that were computed here gave the imported scores."""
    for row in stored.rows(Reproduction):
        computed = row.same + row.different
        if row.different:
            cause = (
                f"The data, settings or code of {counted(row.redefined, 'job')} differ from the import's."
                if row.redefined
                else "Data, settings and code are the same, so check library versions and seeding."
            )
            by = f", by up to {score_text(row.largest_difference)}" if row.largest_difference else ""
            yield (
                f"Not reproduced: {row.different:,} of the {counted(computed, 'job')} computed here scored "
                f"otherwise than in the imported run{by} ({listed(row.different_learners)}). {cause}"
            )
        elif computed:
            part = "" if computed == row.imported else f", of the {row.imported:,} that it has"
            yield f"Reproduced: {counted(computed, 'job')} computed here scored as in the imported run{part}."
        if row.reused:
            yield (
                f"{counted(row.reused, 'result')} came from the import and so were not checked. `--fresh` "
                f"computes them again."
            )
        elif not computed:
            yield "Nothing was checked, as this run has no job in common with the imported one."
