"""The leaderboard, and the verdict on each pair behind it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import partial

from bench._analysis.names import Row, label
from bench._analysis.stored import StoredRun
from bench._report.parts import (
    FAILED,
    PIPELINE,
    Note,
    Part,
    ReportTable,
    TableColumn,
    decimals,
    whole,
    yes_no,
)
from bench._report.sentences.circumstances import left_out
from bench._report.spelling import (
    describe_test,
    gain_text,
    heading,
    metric_label,
    per_row,
    score_text,
    verdict_text,
)
from bench._wording import counted, p_value

_OTHER_METRICS = {"error": "Error", "f1": "F1", "auc": "AUC", "cross_entropy": "Log loss"}
PAIR = (TableColumn("First", partial(label, suffix="_a")), TableColumn("Second", partial(label, suffix="_b")))
VERDICT = (
    TableColumn("Gain", "gain", gain_text),
    TableColumn("Verdict", lambda row: verdict_text(row["verdict"])),
    TableColumn("Adjusted p", "adjusted_p", p_value),
)


def named_test(stored: StoredRun, test: str | None) -> str:
    return describe_test(test, has_control=bool(json.loads(stored.run["compare"] or "{}").get("control")))


def why_unranked(row: Row) -> str:
    if row["score"] is not None:
        return ""
    return "failed" if row["failures"] and not row["unscored"] else "no score"


def score_columns(stored: StoredRun) -> list[TableColumn]:
    return [
        TableColumn(heading(metric_label(stored)), "score", score_text, suffix=why_unranked),
        TableColumn("95% from", "score_low", score_text),
        TableColumn("95% to", "score_high", score_text),
    ]


def leaderboard(stored: StoredRun) -> Iterator[Part]:
    comparison = stored.comparison("all")
    if comparison is None:
        return
    rows, test = stored.rows("run_rankings", family="all"), named_test(stored, comparison["among_best_by"])
    footer = None
    if comparison["no_skill"] is not None:
        footer = {"learner": "baseline: guessing", "variant": "none", "score": comparison["no_skill"]}
    yield ReportTable(
        "leaderboard",
        "Leaderboard",
        _caption(comparison, rows),
        _columns(stored, comparison, rows),
        rows,
        highlight="among_best",
        intervals=rows[0]["score_low"] is not None,
        test=test,
        footer=footer,
        naming_columns=2,
    )
    yield from (Note(text, True) for text in left_out(comparison))
    if test:
        caption = (
            "The first of each pair against the second, on the leaderboard's data sets. A gain is the "
            f"difference in {metric_label(stored)}, positive where the first is ahead. Test: {test}."
        )
        pairs = stored.rows("run_overall_tests", family="all")
        title = "The verdict on each pair"
        yield ReportTable(
            "pairs", title, caption, [*PAIR, *VERDICT], pairs, folded=True, test=test, naming_columns=2
        )


def _columns(stored: StoredRun, comparison: Row, rows: list[Row]) -> list[TableColumn]:
    columns = [TableColumn("Rank", "rank", whole), PIPELINE, *score_columns(stored)]
    if comparison["among_best_by"]:
        columns.append(TableColumn("Among best", "among_best", yes_no))
    if len(comparison["datasets"]) > 1:
        columns.append(TableColumn("Mean rank", "mean_rank", "{:.2f}".format))
    if rows[0]["elo"] is not None:
        columns += [
            TableColumn("Elo", "elo", "{:.0f}".format, is_minor=True),
            TableColumn("Elo from", "elo_low", "{:.0f}".format, is_minor=True),
            TableColumn("Elo to", "elo_high", "{:.0f}".format, is_minor=True),
        ]
    metric = stored.coverage()["metric"]
    columns += [
        TableColumn(name, partial(_if_ranked, key), decimals, is_minor=True)
        for key, name in _OTHER_METRICS.items()
        if key != metric
    ]
    has_failures = any(row["failures"] for row in rows)
    columns += [
        TableColumn(
            f"{phase.capitalize()} per row",
            f"{phase}_seconds_per_row",
            per_row,
            "s",
            suffix=_fewer_sets,
            is_minor=has_failures,
        )
        for phase in ("train", "predict")
    ]
    return [*columns, FAILED] if has_failures else columns


def _if_ranked(key: str, row: Row) -> float | None:
    """The others have only the scores of the guesses that replace their jobs."""
    return row[key] if row.get("rank") else None


def _fewer_sets(row: Row) -> str:
    return " †" if row.get("rank") and row["timed_datasets"] < row["datasets"] else ""


def _caption(comparison: Row, rows: list[Row]) -> str:
    fewest, most, datasets = (
        comparison["fewest_iterations"],
        comparison["most_iterations"],
        comparison["datasets"],
    )
    splits = counted(most, "split") if fewest == most else f"{fewest} to {most} splits"
    sentences = [f"A pipeline is a learner with its pre-processing. Means over {splits} of {datasets[0]}."]
    if len(datasets) > 1:
        sentences = [
            f"A pipeline is a learner with its pre-processing. Means over {len(datasets)} data sets with "
            f"{splits} each, in order of the mean rank on them."
        ]
    if comparison["among_best_by"]:
        sentences.append(
            "Shaded rows are among the best: no other is significantly better. The test compares two "
            "pipelines on the same splits, so it can part two whose intervals overlap, and spare one whose "
            "scores vary much."
        )
    if rows[0]["elo"] is not None:
        sentences.append(
            "Elo, with its 95% interval, rates wins on single splits: 400 points are odds of 10 to 1."
        )
    if any(map(_fewer_sets, rows)):
        sentences.append("† Timed on fewer data sets, as all its jobs failed on the others.")
    return " ".join([*sentences, "Click a heading to sort."])
