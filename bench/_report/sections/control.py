"""Every pipeline against the study's control."""

from __future__ import annotations

import json
from collections.abc import Iterator

from bench._analysis.names import Row, label
from bench._analysis.stored import StoredRun
from bench._report.parts import DATASET, FAILED, PIPELINE, Part, ReportTable, TableColumn
from bench._report.sections.leaderboard import VERDICT, named_test
from bench._report.spelling import metric_label
from bench._wording import chance

_BAYESIAN = {"correlated_t": "Bayesian correlated t-test", "signed_rank": "Bayesian signed-rank test"}


def control(stored: StoredRun) -> Iterator[Part]:
    overall = stored.rows("run_control_tests", dataset=None)
    if not overall:
        return
    name, rope = overall[0]["control"], overall[0]["rope"]
    caption = (
        f"A gain is the difference in {metric_label(stored)}, positive where the pipeline is ahead of {name}."
    )
    if json.loads(stored.run["compare"]).get("control"):
        caption += " The p-values have Holm's adjustment for the number of rivals."
    if rope:
        caption += f" For the Bayesian chances, differences of up to {rope:g} count as equal."
    failures = {(None, label(row)): row["failures"] for row in stored.rows("run_rankings", family="all")}
    scores = stored.rows("run_dataset_scores", family="all")
    failures |= {(row["dataset"], label(row)): row["failures"] for row in scores}
    tests = [
        row | {"failures": failures[row["dataset"], label(row)]} for row in stored.rows("run_control_tests")
    ]
    several = overall[0]["chances_by"] == "signed_rank"
    claim = (
        " The chances are about a further data set like these; with few sets they are rough."
        if several
        else ""
    )
    yield _table(stored, "control", f"Against {name}", caption + claim, tests[: len(overall)], [PIPELINE])
    if several and tests[len(overall) :]:
        title = f"Against {name} on each data set"
        yield _table(
            stored, "control-per-dataset", title, caption, tests[len(overall) :], [DATASET, PIPELINE]
        )


def _table(
    stored: StoredRun, name: str, title: str, caption: str, rows: list[Row], names: list[TableColumn]
) -> ReportTable:
    outcomes = (
        ("better", "equal", "worse") if any(row["chance_equal"] for row in rows) else ("better", "worse")
    )
    columns = [
        *names,
        *VERDICT,
        *(TableColumn(f"Chance of {each}", f"chance_{each}", chance) for each in outcomes),
    ]
    if any(row["failures"] for row in rows):
        columns.append(FAILED)
    tests = [named_test(stored, rows[0]["verdict_by"]), _BAYESIAN.get(rows[0]["chances_by"], "")]
    test = "; chances by the ".join(filter(None, tests))
    return ReportTable(
        name, title, caption, columns, rows, folded=len(names) > 1, test=test, naming_columns=len(names)
    )
