"""The two wide tables: data sets by pipelines, and pipelines by pipelines."""

from __future__ import annotations

from collections.abc import Iterator

from bench._analysis.names import Row, label
from bench._analysis.stored import StoredRun
from bench._report.parts import DATASET, ReportTable, TableColumn, crosstab, grouped
from bench._report.sections.leaderboard import why_unranked
from bench._report.spelling import metric_label, score_text

_MOST_RESULT_COLUMNS = 64
_MOST_IN_MATRIX = 12
_LEADERS_IN_MATRIX = 8


def results_table(stored: StoredRun, scores: list[Row], baselines: dict[str, Row]) -> ReportTable:
    """The table that papers print."""
    names = list(dict.fromkeys(map(label, [*stored.rows("run_rankings", family="all"), *scores])))
    rows = [
        {
            "dataset": name,
            "no_skill": baselines.get(name, {}).get("no_skill"),
            "cells": {label(row): row for row in own},
        }
        for name, own in grouped(scores, "dataset").items()
    ]
    columns = [
        DATASET,
        *map(_result_column, names[:_MOST_RESULT_COLUMNS]),
        TableColumn("Guessing", "no_skill", score_text),
    ]
    caption = (
        f"Mean {metric_label(stored)} ± its standard deviation over the splits. The best of each row is bold."
    )
    if any(row["failures"] and row["rank"] for row in scores):
        caption += " † Some jobs failed and count as guessing."
    if len(names) > _MOST_RESULT_COLUMNS:
        caption += f" These are the first {_MOST_RESULT_COLUMNS} of {len(names)} pipelines."
    return ReportTable("results", "Data sets by pipelines", caption, columns, rows, folded=len(rows) == 1)


def _result_column(name: str) -> TableColumn:
    def cell(row: Row) -> Row:
        return dict(row["cells"].get(name, {}))

    def suffix(row: Row) -> str:
        own = cell(row)
        if not own:
            return ""
        if own["rank"] is None:
            return why_unranked(own)
        spread = "" if own["score_sd"] is None else f" ± {score_text(own['score_sd'])}"
        return f"{spread} †" if own["failures"] else spread

    return TableColumn(
        name,
        lambda row: cell(row).get("score"),
        score_text,
        suffix=suffix,
        is_bold=lambda row: cell(row).get("rank") == 1,
    )


def wins_table(stored: StoredRun, test: str) -> Iterator[ReportTable]:
    pairs = stored.rows("run_overall_tests", family="all")
    if not pairs or pairs[0]["wins"] + pairs[0]["ties"] + pairs[0]["losses"] < 2:
        return
    names = [label(row) for row in stored.rows("run_rankings", family="all") if row["rank"]]
    shown = names if len(names) <= _MOST_IN_MATRIX else names[:_LEADERS_IN_MATRIX]
    cut = f" These are the first {len(shown)} of {len(names)}." if len(names) > len(shown) else ""
    has_verdicts = pairs[0]["significant_wins"] is not None
    if has_verdicts:
        caption = (
            f"Data sets on which the row is significantly better, not clearly different, and worse.{cut}"
        )
        table = _records(shown, pairs, "significant_")
        yield ReportTable(
            "significant-win-tie-loss",
            "Significant wins, ties and losses",
            caption,
            *table,
            folded=True,
            test=test,
        )
    caption = (
        f"Data sets on which the row has the better, the same and the worse mean, however small the gap.{cut}"
    )
    yield ReportTable(
        "win-tie-loss", "Wins, ties and losses", caption, *_records(shown, pairs, ""), folded=has_verdicts
    )


def _records(names: list[str], pairs: list[Row], prefix: str) -> tuple[list[TableColumn], list[Row]]:
    records = {}
    for row in pairs:
        wins, losses = row[f"{prefix}wins"], row[f"{prefix}losses"]
        ties = row["wins"] + row["ties"] + row["losses"] - wins - losses
        # Letters, because a spreadsheet would take 3/1/2 for a date.
        records[label(row, "_a"), label(row, "_b")] = f"{wins}W {ties}T {losses}L"
        records[label(row, "_b"), label(row, "_a")] = f"{losses}W {ties}T {wins}L"
    return crosstab(
        "Pipeline", ((a, b, records.get((a, b))) for a in names for b in names), centred=True, tone=_tone
    )


def _tone(record: str) -> str:
    wins, _, losses = (int(count[:-1]) for count in record.split())
    return "good" if wins > losses else "bad" if wins < losses else "even"
