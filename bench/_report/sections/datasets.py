"""The verdicts and the scores on each data set."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from bench._analysis.stored import StoredRun
from bench._report.figures.boxes import box_plot
from bench._report.formatting import (
    capitalised,
    class_shares,
    dataset_metric_label,
    describe_dataset_tests,
    integer,
    pipeline_list,
    yes_no,
)
from bench._report.parts import Gallery, Part, ReportTable, crosstab
from bench._report.rows import grouped, in_leaderboard_order
from bench._report.sections.shared import (
    add_dataset_and_pipeline,
    add_pair,
    add_score,
    add_verdict,
    gallery,
    why_unranked,
)
from bench._store.result_rows import DatasetScore, DatasetTest, OverallTest
from bench._store.tables import PipelineName
from bench._wording import score_text

_MAX_BOXES = 16
_MAX_NAMED = 6
_MAX_RESULT_COLUMNS = 64
_MAX_IN_MATRIX = 12
_LEADERS_IN_MATRIX = 8
# Beyond this, the pairs within data sets are a matter for SQL.
_MAX_PAIRS = 1500
_FAILURES_FOOTNOTE = " † Some jobs failed, and are scored as the baseline."
# Each data set's ranked pipelines, best first.
_Ranked = dict[str, list[DatasetScore]]


def per_dataset(stored: StoredRun) -> Iterator[Part]:
    ranked = {name: [row for row in stored.dataset_scores[name] if row.rank] for name in stored.baselines}
    if not ranked:
        return
    test = describe_dataset_tests(stored)
    yield _verdicts_table(stored, ranked, test)
    yield _results_table(stored)
    yield from _box_plots(stored, ranked)
    yield from _win_tables(stored, test)
    yield _scores_table(stored, test)
    pairs = [row for row in pairs_to_show(stored) if row.verdict] if len(ranked) > 1 else []
    if pairs:
        yield _pairs_table(pairs, test)


def pairs_to_show(stored: StoredRun) -> list[DatasetTest]:
    """Return the pairs within data sets, or none if they are too many."""
    count = sum(len(rows) * (len(rows) - 1) // 2 for rows in stored.dataset_scores.values())
    if count > _MAX_PAIRS:
        return []
    return [row for row in stored.rows(DatasetTest) if row.family == "all"]


def _verdicts_table(stored: StoredRun, ranked: _Ranked, test: str) -> Part:
    caption = "The baseline is the constant prediction that does best on the training rows."
    if test and len(ranked) > 1:
        caption += " Each data set is judged on its own here, so one may differ from the leaderboard."

    def leaders(dataset: str) -> str:
        return pipeline_list([row for row in ranked[dataset] if row.rank == 1], 2)

    table = ReportTable("verdicts", "Verdicts", caption, list(stored.baselines.values()), test=test)
    table.column("Data set", lambda row: row.dataset)
    table.column_if_any("Class shares", class_shares)
    table.column_if_any("Positive class", lambda row: row.positive)
    table.column("Splits", lambda row: ranked[row.dataset][0].iterations, integer)
    table.column("First", lambda row: leaders(row.dataset))
    if len({row.metric for row in table.rows}) > 1:
        table.column("Metric", lambda row: row.metric_label)
    metric = capitalised(dataset_metric_label(stored))
    table.column(metric, lambda row: ranked[row.dataset][0].score, score_text)
    table.column("Baseline", lambda row: row.no_skill, score_text)
    table.column("Clearly beats the baseline", lambda row: row.beaten, yes_no)
    if test:
        table.column("Among the best", lambda row: _among_best_text(ranked[row.dataset]))
    return table


def _among_best_text(rows: list[DatasetScore]) -> str:
    if rows[0].among_best is None:
        return "no verdict"
    among_best = [row for row in rows if row.among_best]
    if len(among_best) == len(rows) > 2:
        return f"all {len(rows)} ranked"
    if len(among_best) > _MAX_NAMED:
        return f"{len(among_best)} of {len(rows)}"
    return pipeline_list(among_best)


def _results_table(stored: StoredRun) -> Part:
    """Build the table that papers print: data sets by pipelines, as mean ± standard deviation."""
    scores = [row for rows in stored.dataset_scores.values() for row in rows]
    pipelines = grouped(in_leaderboard_order(stored, scores), lambda row: row.pipeline)
    caption = (
        f"Mean {dataset_metric_label(stored)} ± its standard deviation over the splits. The best of each "
        "row is bold."
    )
    if any(row.failures and row.rank for row in scores):
        caption += _FAILURES_FOOTNOTE
    if len(pipelines) > _MAX_RESULT_COLUMNS:
        caption += f" These are the first {_MAX_RESULT_COLUMNS} of {len(pipelines)} pipelines."
    datasets = list(stored.dataset_scores)
    table = ReportTable("results", "Data sets by pipelines", caption, datasets, folded=len(datasets) == 1)
    table.column("Data set", str)
    for pipeline, rows in list(pipelines.items())[:_MAX_RESULT_COLUMNS]:
        _add_results_column(table, pipeline, {row.dataset: row for row in rows})
    table.column("Baseline", {name: row.no_skill for name, row in stored.baselines.items()}.get, score_text)
    return table


def _add_results_column(
    table: ReportTable[str], pipeline: PipelineName, scores: dict[str, DatasetScore]
) -> None:
    """Add a pipeline's scores, which are given by data set. It may have none on some."""

    def suffix(dataset: str) -> str:
        if dataset not in scores:
            return ""
        row = scores[dataset]
        sd = "" if row.score_sd is None else f" ± {score_text(row.score_sd)}"
        return why_unranked(row) or (f"{sd} †" if row.failures else sd)

    table.column(
        str(pipeline),
        lambda dataset: scores[dataset].score if dataset in scores else None,
        score_text,
        suffix,
        is_bold=lambda dataset: dataset in scores and scores[dataset].rank == 1,
    )


def _scores_table(stored: StoredRun, test: str) -> Part:
    caption = "Means over the splits that all pipelines of the data set have."
    rows = [row for of_dataset in stored.dataset_scores.values() for row in of_dataset]
    table = ReportTable("errors", "Each pipeline's score", caption, rows, folded=True, test=test)
    table.highlight = lambda row: row.among_best
    add_dataset_and_pipeline(table)
    table.column("Rank", lambda row: row.rank, integer)
    add_score(table, dataset_metric_label(stored))
    table.column("SD", lambda row: row.score_sd, score_text)
    table.column("Among best", lambda row: row.among_best, yes_no)
    table.column("Beaten by", lambda row: row.beaten_by)
    table.column("Failed", lambda row: row.failures, integer)
    return table


def _pairs_table(pairs: list[DatasetTest], test: str) -> Part:
    caption = f"The first of each pair against the second, within a data set. Test: {test}."
    title = "The verdict on each pair, per data set"
    table = ReportTable("dataset-tests", title, caption, pairs, folded=True, test=test)
    table.column("Data set", lambda row: row.dataset)
    add_pair(table)
    add_verdict(table)
    return table


def _win_tables(stored: StoredRun, test: str) -> Iterator[Part]:
    """Yield the matrices of wins, ties and losses over the data sets: significant ones, and all."""
    pairs = [row for row in stored.rows(OverallTest) if row.family == "all"]
    datasets = pairs[0].wins + pairs[0].ties + pairs[0].losses if pairs else 0
    if datasets < 2:
        return
    pipelines = list(stored.ranked)
    shown = pipelines if len(pipelines) <= _MAX_IN_MATRIX else pipelines[:_LEADERS_IN_MATRIX]
    cut = f" These are the first {len(shown)} of {len(pipelines)}." if len(pipelines) > len(shown) else ""

    def matrix(name: str, title: str, what: str, counts: list[tuple[int, int]], test: str = "") -> Part:
        texts = {}
        for pair, (wins, losses) in zip(pairs, counts, strict=True):
            ties = datasets - wins - losses
            # Letters, because a spreadsheet would take 3/1/2 for a date.
            texts[pair.a, pair.b] = f"{wins}W {ties}T {losses}L"
            texts[pair.b, pair.a] = f"{losses}W {ties}T {wins}L"
        entries = [(str(a), str(b), texts.get((a, b))) for a in shown for b in shown]
        caption = f"Data sets on which the row {what}.{cut}"
        table = crosstab(name, title, caption, "Pipeline", entries, centred=True, shade=_shade)
        table.test = test
        return table

    if pairs[0].significant_wins is not None:
        counts = [(row.significant_wins or 0, row.significant_losses or 0) for row in pairs]
        what = "is significantly better, not clearly different, and worse"
        yield matrix("significant-win-tie-loss", "Significant wins, ties and losses", what, counts, test)
    what = "has the better, the same and the worse mean, however small the difference"
    yield matrix("win-tie-loss", "Wins, ties and losses", what, [(row.wins, row.losses) for row in pairs])


def _shade(wins_ties_losses: str) -> str:
    wins, _, losses = (int(count[:-1]) for count in wins_ties_losses.split())
    if wins == losses:
        return "even"
    return "good" if wins > losses else "bad"


def _box_plots(stored: StoredRun, ranked: _Ranked) -> Iterator[Gallery]:
    # The page holds two wide figures in a row, or three narrow ones.
    is_wide = len(ranked) in (1, 2, 4)
    plots = {
        name: partial(box_plot, _shown_as_boxes(rows), stored.baselines[name], is_wide=is_wide)
        for name, rows in ranked.items()
    }
    scores = [row for rows in ranked.values() for row in rows]
    caption = "Diamonds mark the mean, and a dashed line the baseline, where that is near."
    if any(row.iterations != 1 for row in scores):
        caption += " Boxes span the middle half of the splits, and lines all of them. Blue is among the best."
    if any(row.failures for row in scores):
        caption += _FAILURES_FOOTNOTE
    if any(len(rows) > _MAX_BOXES for rows in ranked.values()):
        caption += f" Each learner is shown as it is and with its best variant, up to {_MAX_BOXES} rows."
    max_unfolded = 12 if len(ranked) <= 12 else 6
    title = "Scores from split to split"
    return gallery(stored, "errors", title, caption, plots, max_unfolded, always_pdf=True)


def _shown_as_boxes(ranked: list[DatasetScore]) -> list[DatasetScore]:
    """Of many pipelines, keep each basic learner and its best variant."""
    if len(ranked) <= _MAX_BOXES:
        return ranked
    best_variant = {row.learner: row for row in reversed(ranked)}
    return [row for row in ranked if row.variant == "none" or row is best_variant[row.learner]][:_MAX_BOXES]
