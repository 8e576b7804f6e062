"""The verdicts and the scores on each data set, and in each period."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from bench._analysis.stored import StoredRun
from bench._report.figures.boxes import distribution
from bench._report.figures.lines import by_period
from bench._report.formatting import (
    class_shares,
    datasets_metric,
    datasets_test,
    heading,
    in_order,
    named,
    whole,
    yes_no,
)
from bench._report.parts import Gallery, Part, ReportTable, crosstab, grouped
from bench._report.sections.columns import add_names, add_pair, add_score, add_verdict, gallery, why_unranked
from bench._store.result_rows import DatasetScore, DatasetTest, OverallTest, PeriodScore
from bench._store.tables import PipelineName
from bench._wording import counted, score_text

_MAX_BOXES = 16
_MAX_NAMED = 6
_MAX_RESULT_COLUMNS = 64
_MAX_IN_MATRIX = 12
_LEADERS_IN_MATRIX = 8
# Beyond this, the pairs within data sets are a matter for SQL.
_MAX_PAIRS = 1500
_Ranked = dict[str, list[DatasetScore]]


def per_dataset(stored: StoredRun) -> Iterator[Part]:
    ranked = {name: [row for row in stored.dataset_scores[name] if row.rank] for name in stored.baselines}
    if not ranked:
        return
    test = datasets_test(stored)
    yield from (_verdicts(stored, ranked, test), _results(stored), *_distributions(stored, ranked))
    yield from _wins(stored, test)
    caption = "Means over the splits that all pipelines of the data set have."
    rows = [row for own in stored.dataset_scores.values() for row in own]
    table = ReportTable("errors", "Each pipeline's score", caption, rows, folded=True, test=test)
    table.highlight = lambda row: row.among_best
    add_names(table)
    table.column("Rank", lambda row: row.rank, whole)
    add_score(table, datasets_metric(stored))
    table.column("SD", lambda row: row.score_sd, score_text)
    table.column("Among best", lambda row: row.among_best, yes_no)
    table.column("Beaten by", lambda row: row.beaten_by)
    table.column("Failed", lambda row: row.failures, whole)
    yield table
    if len(ranked) > 1 and (tests := [row for row in few_pairs(stored) if row.verdict]):
        caption = f"The first of each pair against the second, within a data set. Test: {test}."
        title = "The verdict on each pair, per data set"
        pairs = ReportTable("dataset-tests", title, caption, tests, folded=True, test=test)
        pairs.column("Data set", lambda row: row.dataset)
        add_pair(pairs)
        add_verdict(pairs)
        yield pairs


def few_pairs(stored: StoredRun) -> list[DatasetTest]:
    """The pairs within data sets, unless they are too many to show."""
    count = sum(len(rows) * (len(rows) - 1) // 2 for rows in stored.dataset_scores.values())
    return [row for row in stored.rows(DatasetTest) if row.family == "all"] if count <= _MAX_PAIRS else []


def _verdicts(stored: StoredRun, ranked: _Ranked, test: str) -> Part:
    caption = "Guessing gives every row the one answer that does best on the training rows."
    if test and len(ranked) > 1:
        caption += " Each data set is judged on its own here, so one may differ from the leaderboard."
    table = ReportTable("verdicts", "Verdicts", caption, list(stored.baselines.values()), test=test)
    table.column("Data set", lambda row: row.dataset)
    table.column_if_any("Class shares", class_shares)
    table.column_if_any("Positive class", lambda row: row.positive)
    table.column("Splits", lambda row: ranked[row.dataset][0].iterations, whole)
    table.column("First", lambda row: named([each for each in ranked[row.dataset] if each.rank == 1], 2))
    if len({row.metric for row in table.rows}) > 1:
        table.column("Metric", lambda row: row.metric_label)
    table.column(heading(datasets_metric(stored)), lambda row: ranked[row.dataset][0].score, score_text)
    table.column("Guessing", lambda row: row.no_skill, score_text)
    table.column("Clearly beats guessing", lambda row: row.beaten, yes_no)
    if test:
        table.column("Among the best", lambda row: _unbeaten(ranked[row.dataset]))
    return table


def _unbeaten(rows: list[DatasetScore]) -> str:
    unbeaten = [row for row in rows if row.among_best]
    if rows[0].among_best is None:
        return "no verdict"
    if len(unbeaten) == len(rows) > 2:
        return f"all {len(rows)} ranked"
    return named(unbeaten) if len(unbeaten) <= _MAX_NAMED else f"{len(unbeaten)} of {len(rows)}"


def _results(stored: StoredRun) -> Part:
    """The table that papers print."""
    cells = {(name, row.pipeline): row for name, rows in stored.dataset_scores.items() for row in rows}
    names = list(dict.fromkeys(row.pipeline for row in in_order(stored, cells.values())))
    caption = (
        f"Mean {datasets_metric(stored)} ± its standard deviation over the splits. The best of each "
        "row is bold."
    )
    if any(row.failures and row.rank for row in cells.values()):
        caption += " † Some jobs failed and count as guessing."
    if len(names) > _MAX_RESULT_COLUMNS:
        caption += f" These are the first {_MAX_RESULT_COLUMNS} of {len(names)} pipelines."
    datasets = list(stored.dataset_scores)
    table = ReportTable("results", "Data sets by pipelines", caption, datasets, folded=len(datasets) == 1)

    def suffix(own: DatasetScore) -> str:
        spread = "" if own.score_sd is None else f" ± {score_text(own.score_sd)}"
        return why_unranked(own) or (f"{spread} †" if own.failures else spread)

    def add(name: PipelineName) -> None:
        table.column(
            str(name),
            lambda data: cells[data, name].score if (data, name) in cells else None,
            score_text,
            lambda data: suffix(cells[data, name]) if (data, name) in cells else "",
            lambda data: (data, name) in cells and cells[data, name].rank == 1,
        )

    table.column("Data set", str)
    for name in names[:_MAX_RESULT_COLUMNS]:
        add(name)
    table.column("Guessing", {name: row.no_skill for name, row in stored.baselines.items()}.get, score_text)
    return table


def _wins(stored: StoredRun, test: str) -> Iterator[Part]:
    pairs = [row for row in stored.rows(OverallTest) if row.family == "all"]
    if not pairs or (total := pairs[0].wins + pairs[0].ties + pairs[0].losses) < 2:
        return
    names = list(stored.ranked)
    shown = names if len(names) <= _MAX_IN_MATRIX else names[:_LEADERS_IN_MATRIX]
    cut = f" These are the first {len(shown)} of {len(names)}." if len(names) > len(shown) else ""

    def matrix(name: str, title: str, what: str, counts: list[tuple[int, int]], test: str = "") -> Part:
        records = {}
        for pair, (wins, losses) in zip(pairs, counts, strict=True):
            # Letters, because a spreadsheet would take 3/1/2 for a date.
            records[pair.a, pair.b] = f"{wins}W {total - wins - losses}T {losses}L"
            records[pair.b, pair.a] = f"{losses}W {total - wins - losses}T {wins}L"
        cells = ((str(a), str(b), records.get((a, b))) for a in shown for b in shown)
        table = crosstab(
            name,
            title,
            f"Data sets on which the row {what}.{cut}",
            "Pipeline",
            cells,
            centred=True,
            tone=_tone,
        )
        table.test = test
        return table

    if pairs[0].significant_wins is not None:
        counts = [(row.significant_wins or 0, row.significant_losses or 0) for row in pairs]
        what = "is significantly better, not clearly different, and worse"
        yield matrix("significant-win-tie-loss", "Significant wins, ties and losses", what, counts, test)
    what = "has the better, the same and the worse mean, however small the gap"
    yield matrix("win-tie-loss", "Wins, ties and losses", what, [(row.wins, row.losses) for row in pairs])


def _tone(record: str) -> str:
    wins, _, losses = (int(count[:-1]) for count in record.split())
    return "good" if wins > losses else "bad" if wins < losses else "even"


def _distributions(stored: StoredRun, ranked: _Ranked) -> Iterator[Gallery]:
    # The page holds two wide figures in a row, or three narrow ones.
    paint = partial(distribution, is_wide=len(ranked) in (1, 2, 4))
    painters = {name: partial(paint, _shown(rows), stored.baselines[name]) for name, rows in ranked.items()}
    scores = [row for rows in ranked.values() for row in rows]
    caption = "Diamonds mark the mean, and a dashed line guessing, where that is near."
    if any(row.iterations != 1 for row in scores):
        caption += " Boxes span the middle half of the splits, and lines all of them. Blue is among the best."
    if any(row.failures for row in scores):
        caption += " † Some jobs failed and count as guessing."
    if any(len(rows) > _MAX_BOXES for rows in ranked.values()):
        caption += f" Each learner is shown as it is and with its best variant, up to {_MAX_BOXES} rows."
    most_open = 12 if len(ranked) <= 12 else 6
    return gallery(stored, "errors", "Scores from split to split", caption, painters, most_open)


def _shown(ranked: list[DatasetScore]) -> list[DatasetScore]:
    if len(ranked) <= _MAX_BOXES:
        return ranked
    best = {row.learner: row for row in reversed(ranked)}
    return [row for row in ranked if row.variant == "none" or row is best[row.learner]][:_MAX_BOXES]


def periods(stored: StoredRun) -> Iterator[Part]:
    scores = [row for row in in_order(stored, stored.rows(PeriodScore)) if row.dataset in stored.baselines]
    if len({row.iteration for row in scores}) < 2:
        return
    painters = {}
    for name, own in grouped(scores, lambda row: row.dataset).items():
        series = dict(list(grouped(own, lambda row: row.label).items())[:_MAX_NAMED])
        ticks = dict(
            sorted((row.iteration, f"{_period(row)}\n{counted(row.test_rows, 'row')}") for row in own)
        )
        painters[name] = partial(by_period, series, ticks, stored.baselines[name].metric_label)
    caption = (
        f"The first {_MAX_NAMED} pipelines at most. A bar is the 95% interval for the luck of that "
        "period's rows."
    )
    if any(row.period_unfinished for row in scores):
        caption += " * The period is unfinished."
    yield from gallery(stored, "periods", "Scores by period", caption, painters)
    scores.sort(key=lambda row: (row.dataset, -row.iteration))
    table = ReportTable("periods", "The periods in numbers", "Newest first.", scores, folded=len(scores) > 16)
    table.column("Data set", lambda row: row.dataset)
    table.column("Period", _period)
    table.name_by("Pipeline", lambda row: row.label)
    table.column("Rows", lambda row: row.test_rows, whole)
    add_score(table, datasets_metric(stored))
    yield table


def _period(row: PeriodScore) -> str:
    start = f"split {row.iteration + 1}" if row.period_start is None else f"{row.period_start:%Y-%m-%d %H:%M}"
    return start.removesuffix(" 00:00") + (" *" if row.period_unfinished else "")
