"""Pre-processing as a factor: each variant against the same learner without it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from statistics import fmean

from bench._analysis.names import Row
from bench._analysis.stored import StoredRun
from bench._report.figures.effects import heat_map
from bench._report.parts import DATASET, Figure, Note, Part, ReportTable, TableColumn, grouped, whole
from bench._report.sections.leaderboard import VERDICT, named_test
from bench._report.spelling import gain_text, heading, metric_label, score_text

EFFECT_NAMES = (DATASET, TableColumn("Learner", "learner"), TableColumn("Variant", "variant"))
EFFECT_FAILURES = (
    TableColumn("Failed without", "basic_failures", whole),
    TableColumn("Failed with", "failures", whole),
)


def effect_scores(stored: StoredRun) -> list[TableColumn]:
    metric = heading(metric_label(stored))
    return [
        TableColumn(f"{metric} without", "basic_score", score_text),
        TableColumn(f"{metric} with", "score", score_text),
    ]


def preprocessing(stored: StoredRun) -> Iterator[Part]:
    effects = stored.rows("run_effects")
    scored = [row for row in effects if row["gain"] is not None]
    steps = stored.rows("run_step_effects")
    if not scored and not steps:
        return
    metric = metric_label(stored)
    test = named_test(stored, "corrected_t" if any(row["verdict"] for row in scored + steps) else None)
    yield Note(
        "A variant names the steps that run before the learner, in order. A gain is the improvement in "
        f"{metric}: positive where the variant helps."
    )
    if scored:
        yield _tally(
            scored, "variant", "Each variant is compared with the same learner without pre-processing.", test
        )
    if any(row["without"] != "none" for row in steps):
        yield _tally(steps, "step", "Each variant is compared with the one that lacks just this step.", test)
    if not scored:
        return
    caption = (
        "Blue means that the variant helps, and red that it hurts. A dot marks a significant difference."
    )
    if any(map(has_failures, scored)):
        caption += " A cross marks one in which failed jobs take part, whether significant or not."
    cells = [
        {key: row[key] for key in ("dataset", "learner", "variant", "gain", "verdict")}
        | {"has_failures": has_failures(row)}
        for row in scored
    ]
    yield Figure("effects", "Effects", caption, partial(heat_map, cells, metric))
    columns = [*EFFECT_NAMES, *effect_scores(stored), *VERDICT]
    if any(map(has_failures, effects)):
        columns += EFFECT_FAILURES
    ordered = sorted(effects, key=lambda row: (row["gain"] is None, -(row["gain"] or 0)))
    yield ReportTable(
        "effects",
        "Each effect",
        "The largest gains first.",
        columns,
        ordered,
        folded=True,
        test=test,
        naming_columns=3,
    )


def has_failures(effect: Row) -> bool:
    return bool(effect["failures"] or effect.get("basic_failures"))


def _tally(effects: list[Row], key: str, comparison: str, test: str) -> ReportTable:
    rows = []
    for name, own in grouped(effects, key).items():
        gains, verdicts = (
            [row["gain"] for row in own if not has_failures(row)],
            [row["verdict"] for row in own],
        )
        counts = {verdict: verdicts.count(verdict) for verdict in ("better", "tie", "worse")}
        rows.append(
            {
                key: name,
                "cases": len(own),
                "failing": len(own) - len(gains),
                "gain": fmean(gains) if gains else None,
            }
            | counts
        )
    columns = [
        TableColumn(key.capitalize(), key),
        TableColumn("Cases", "cases", whole),
        TableColumn("Mean gain", "gain", gain_text),
    ]
    if test:
        headings = {"better": "Helps", "tie": "No clear difference", "worse": "Hurts"}
        columns += [TableColumn(text, verdict, whole) for verdict, text in headings.items()]
    caption = f"{comparison} A case is one such pair on one data set."
    if any(row["failing"] for row in rows):
        columns.append(TableColumn("With failed jobs", "failing", whole))
        caption += " The mean gain leaves out the cases with failed jobs."
    return ReportTable(f"{key}s", f"Each {key}", caption, columns, rows, test=test)
