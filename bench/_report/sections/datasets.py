"""The verdicts and the scores on each data set."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from bench._analysis.names import Row
from bench._analysis.stored import StoredRun
from bench._report.figures.scores import distribution
from bench._report.parts import (
    DATASET,
    FAILED,
    PIPELINE,
    Figure,
    Gallery,
    Part,
    ReportTable,
    TableColumn,
    grouped,
    whole,
    yes_no,
)
from bench._report.sections.leaderboard import PAIR, VERDICT, named_test, score_columns
from bench._report.sections.matrices import results_table, wins_table
from bench._report.spelling import class_shares, heading, metric_label, named, score_text
from bench._wording import shortened

_MOST_BOXES = 16
_MOST_NAMED = 6
MOST_FIGURES_FOR_PRINT = 12
# Beyond this, the pairs within data sets are a matter for SQL.
MOST_PAIRS = 1500


def per_dataset(stored: StoredRun) -> Iterator[Part]:
    scores = stored.rows("run_dataset_scores", family="all")
    ranked = grouped((row for row in scores if row["rank"]), "dataset")
    if not ranked:
        return
    baselines = {row["dataset"]: row for row in stored.rows("run_baselines")}
    has_verdicts = any(len(rows) > 1 and rows[0]["among_best"] is not None for rows in ranked.values())
    test = named_test(stored, "corrected_t" if has_verdicts else None)
    yield _verdicts(stored, ranked, baselines, test)
    yield results_table(stored, scores, baselines)
    yield _distributions(stored, ranked, baselines)
    if len(ranked) > 1:
        yield from wins_table(stored, test)
    columns = [
        DATASET,
        PIPELINE,
        TableColumn("Rank", "rank", whole),
        *score_columns(stored),
        TableColumn("SD", "score_sd", score_text),
        TableColumn("Among best", "among_best", yes_no),
        TableColumn("Beaten by", "beaten_by"),
        FAILED,
    ]
    caption = "Means over the splits that all pipelines of the data set have."
    rows = [row for own in grouped(scores, "dataset").values() for row in own]
    title = "Each pipeline's score"
    yield ReportTable(
        "errors", title, caption, columns, rows, "among_best", folded=True, test=test, naming_columns=2
    )
    if test and len(ranked) > 1 and count_pairs(stored) <= MOST_PAIRS:
        pairs = [row for row in stored.rows("run_dataset_tests", family="all") if row["verdict"]]
        caption = f"The first of each pair against the second, within a data set. Test: {test}."
        title, columns = "The verdict on each pair, per data set", [DATASET, *PAIR, *VERDICT]
        yield ReportTable(
            "dataset-tests", title, caption, columns, pairs, folded=True, test=test, naming_columns=3
        )


def count_pairs(stored: StoredRun) -> int:
    scores = grouped(stored.rows("run_dataset_scores", family="all"), "dataset")
    return sum(len(rows) * (len(rows) - 1) // 2 for rows in scores.values())


def figure_name(kind: str, number: int, dataset: str) -> str:
    """The number keeps names apart that differ only in what a file name cannot hold."""
    return f"{kind}-{number}-{re.sub('[^A-Za-z0-9]+', '-', dataset)[:40]}".rstrip("-")


def _verdicts(
    stored: StoredRun, ranked: dict[str, list[Row]], baselines: dict[str, Row], test: str
) -> ReportTable:
    rows = [
        own[0]
        | baselines[name]
        | {"first": named([row for row in own if row["rank"] == 1], 2), "unbeaten": _unbeaten(own)}
        for name, own in ranked.items()
    ]
    columns = [
        DATASET,
        TableColumn("Class shares", class_shares),
        TableColumn("Splits", "iterations", whole),
        TableColumn("First", "first"),
        TableColumn(heading(metric_label(stored)), "score", score_text),
        TableColumn("Guessing", "no_skill", score_text),
        TableColumn("Clearly beats guessing", "beaten", yes_no),
    ]
    if any(row["positive"] is not None for row in rows):
        columns.insert(2, TableColumn("Positive class", "positive"))
    caption = "Guessing is the no-skill baseline: the one answer that does best on the training rows."
    if test:
        columns.append(TableColumn("Among the best", "unbeaten"))
    if test and len(ranked) > 1:
        caption += " Each data set is judged on its own here, so one may differ from the leaderboard."
    return ReportTable("verdicts", "Verdicts", caption, columns, rows, test=test)


def _unbeaten(rows: list[Row]) -> str:
    unbeaten = [row for row in rows if row["among_best"]]
    if rows[0]["among_best"] is None:
        return "no verdict"
    if len(unbeaten) == len(rows) > 2:
        return f"all {len(rows)} ranked"
    return named(unbeaten) if len(unbeaten) <= _MOST_NAMED else f"{len(unbeaten)} of {len(rows)}"


def _distributions(stored: StoredRun, ranked: dict[str, list[Row]], baselines: dict[str, Row]) -> Gallery:
    # The page holds two wide figures in a row, or three narrow ones.
    paint, metric = partial(distribution, is_wide=len(ranked) in (1, 2, 4)), metric_label(stored)
    titles = dict(zip(ranked, shortened(list(ranked), 40), strict=True))
    figures = [
        Figure(
            figure_name("errors", number, name),
            f"Scores on {name}",
            "",
            partial(paint, titles[name], _shown(rows), metric, baselines[name]["no_skill"]),
            is_one_of_many=len(ranked) > MOST_FIGURES_FOR_PRINT,
        )
        for number, (name, rows) in enumerate(ranked.items(), start=1)
    ]
    scores = [row for rows in ranked.values() for row in rows]
    caption = "Diamonds mark the mean, and a dashed line guessing, where that is near."
    if any(row["iterations"] > 1 for row in scores):
        caption += " Boxes span the middle half of the splits, and lines all of them. Blue is among the best."
    if any(row["failures"] for row in scores):
        caption += " † Some jobs failed and count as guessing."
    if any(len(rows) > _MOST_BOXES for rows in ranked.values()):
        caption += f" Each learner is shown as it is and with its best variant, up to {_MOST_BOXES} rows."
    return Gallery("Scores from split to split", caption, figures, most_open=12 if len(figures) <= 12 else 6)


def _shown(ranked: list[Row]) -> list[Row]:
    if len(ranked) <= _MOST_BOXES:
        return ranked
    best = {row["learner"]: row for row in reversed(ranked)}
    return [row for row in ranked if row["variant"] == "none" or row is best[row["learner"]]][:_MOST_BOXES]
