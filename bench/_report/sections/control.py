"""Every pipeline against the control."""

from __future__ import annotations

from collections.abc import Iterator

from bench._analysis.stored import StoredRun
from bench._report.formatting import (
    TEST_NAMES,
    describe_dataset_tests,
    describe_test,
    gain_level,
    gain_text,
    integer,
    pairwise_text,
)
from bench._report.parts import Part, ReportTable
from bench._report.rows import overall_control_tests
from bench._store.result_rows import ControlTest
from bench._wording import p_value, posterior_percent

_BAYESIAN_TESTS = {"correlated_t": "Bayesian correlated t-test", "signed_rank": "Bayesian signed-rank test"}


def control(stored: StoredRun) -> Iterator[Part]:
    overall = overall_control_tests(stored)
    if not overall:
        return
    yield _overall_table(stored, overall)
    bayesian_test = overall[0].chances_by
    per_dataset = [row for row in stored.rows(ControlTest) if row.dataset is not None]
    # That test is the one for several data sets.
    if bayesian_test == "signed_rank" and per_dataset:
        yield _per_dataset_table(stored, per_dataset)
    if bayesian_test:
        yield _bayesian_table(overall, _BAYESIAN_TESTS[bayesian_test])


def _overall_table(stored: StoredRun, rows: list[ControlTest]) -> Part:
    first = rows[0]
    caption = (
        f"A gain is the difference in {stored.coverage.metric_label}, positive where the pipeline is better "
        f"than {first.control}. From and To are the ends of its {gain_level(stored)} confidence interval, "
        "whose level allows for the number of rivals."
    )
    if first.rope:
        caption += (
            f" Better and worse need a significant gain of more than the rope, {first.rope:g}, and "
            "equivalent an interval within it."
        )
    test = describe_test(first.verdict_by)
    table = ReportTable("control", f"Against {first.control}", caption, rows, test=test)
    _add_gains(table, stored)
    return table


def _per_dataset_table(stored: StoredRun, rows: list[ControlTest]) -> Part:
    title = f"Against {rows[0].control} on each data set"
    caption = "Gains are in each data set's own metric."
    test = describe_dataset_tests(stored)
    table = ReportTable("control-per-dataset", title, caption, rows, folded=True, test=test)
    table.column("Data set", lambda row: row.dataset)
    _add_gains(table, stored)
    return table


def _add_gains(table: ReportTable[ControlTest], stored: StoredRun) -> None:
    by_dataset = {(row.dataset, row.pipeline): row for rows in stored.dataset_scores.values() for row in rows}

    def failures(row: ControlTest) -> int:
        if row.dataset is None:
            return stored.ranked[row.pipeline].failures
        return by_dataset[row.dataset, row.pipeline].failures

    table.key_column("Pipeline", lambda row: row.label)
    table.column("Gain", lambda row: row.gain, gain_text)
    table.column("From", lambda row: row.gain_low, gain_text)
    table.column("To", lambda row: row.gain_high, gain_text)
    table.column("Verdict", pairwise_text)
    table.column("Adjusted p", lambda row: row.adjusted_p, p_value)
    table.column_if_any("By", lambda row: TEST_NAMES.get(row.verdict_by or ""), is_minor=True)
    table.column_if_any("Failed", failures, integer)


def _bayesian_table(rows: list[ControlTest], test: str) -> Part:
    caption = (
        f"By the {test}, as some papers report them. They allow for no other rival, so go by the verdicts "
        "above."
    )
    table = ReportTable("control-chances", "Posterior probabilities", caption, rows, folded=True, test=test)
    table.key_column("Pipeline", lambda row: row.label)
    table.column("Chance of better", lambda row: row.chance_better, posterior_percent)
    table.column_if_any("Chance of equal", lambda row: row.chance_equal, posterior_percent)
    table.column("Chance of worse", lambda row: row.chance_worse, posterior_percent)
    return table
