"""The sentences on the control and on pre-processing."""

from __future__ import annotations

import json
from collections.abc import Iterator

from bench._analysis.names import Row, label
from bench._analysis.stored import StoredRun
from bench._report.parts import grouped
from bench._report.spelling import metric_label, named, score_text
from bench._wording import chance, counted

_MOST_STEPS = 5
_AGAINST_CONTROL = {
    "better": "Significantly better than {}",
    "tie": "No clear difference from {}",
    "worse": "Significantly worse than {}",
}


def control(stored: StoredRun, board: list[Row]) -> Iterator[str]:
    asked = json.loads(stored.run["compare"] or "{}").get("control")
    tests = stored.rows("run_control_tests", dataset=None)
    if not tests:
        if asked and len(board) > 1:
            unranked = [row for row in stored.rows("run_rankings", family="all") if label(row) == asked]
            name = named(unranked) or asked
            yield f"The control, {name}, is not among the ranked pipelines, so nothing is compared with it."
        return
    ranked = {label(row): row for row in board}
    for verdict, phrase in _AGAINST_CONTROL.items():
        rows = [ranked[label(test)] for test in tests if test["verdict"] == verdict]
        if asked and rows:
            yield f"{phrase.format(named([ranked[tests[0]['control']]]))}: {named(rows)}."
    closest = tests[0]
    # The signed-rank chances are about further data sets, and a few sets support no such claim.
    if closest["chances_by"] == "correlated_t" or closest["verdict_by"] == "wilcoxon":
        better, equal, worse = (
            chance(closest[f"chance_{outcome}"]) for outcome in ("better", "equal", "worse")
        )
        within = f"{equal} that they are within {closest['rope']:g}, " if closest["rope"] else ""
        yield (
            f"The chances are {better} that {named([ranked[label(closest)]])} is better than "
            f"{named([ranked[closest['control']]])}, {within}and {worse} that it is worse."
        )
    elif asked and closest["verdict"] is None:
        yield f"There is no verdict against {named([ranked[closest['control']]])}."


def preprocessing(stored: StoredRun) -> Iterator[str]:
    yield from _variants(stored)
    yield from _steps(stored)


def _steps(stored: StoredRun) -> Iterator[str]:
    """Where variants have several steps, a comparison with no pre-processing cannot tell which one acts."""
    tested = [row for row in stored.rows("run_step_effects") if row["verdict"]]
    if all(row["without"] == "none" for row in tested):
        return
    for step, rows in list(grouped(tested, "step").items())[:_MOST_STEPS]:
        verdicts = [row["verdict"] for row in rows]
        failing = sum(row["verdict"] != "tie" and row["failures"] > 0 for row in rows)
        caveat = f"; failed jobs take part in {failing} of these" if failing else ""
        yield (
            f"Adding {step} helped significantly in {verdicts.count('better')} of "
            f"{counted(len(rows), 'case')}, and hurt in {verdicts.count('worse')}{caveat}."
        )


def _variants(stored: StoredRun) -> Iterator[str]:
    effects = stored.rows("run_effects")
    tested = [row for row in effects if row["verdict"]]
    if not tested:
        if any(row["iterations"] == 1 for row in effects):
            yield "One split gives no verdict on pre-processing."
        return
    helped, hurt = ([row for row in tested if row["verdict"] == verdict] for verdict in ("better", "worse"))
    cases = counted(len(tested), "case")
    if not helped and not hurt:
        yield (
            f"Pre-processing made no significant difference ({cases}: a variant of a learner on a data set)."
        )
        return
    yield (
        f"Of {cases} (a variant of a learner on a data set), pre-processing helped significantly in "
        f"{len(helped)} and hurt in {len(hurt)}."
    )
    if with_failures := [row for row in helped + hurt if row["failures"] or row["basic_failures"]]:
        yield f"In {len(with_failures)} of these, failed jobs are part of the difference."
    if sound := [row for row in helped if row not in with_failures]:
        top = max(sound, key=lambda row: row["gain"])
        yield (
            f"The largest gain{' without failed jobs' if sound != helped else ''}: {top['variant']} took the "
            f"{metric_label(stored)} of {top['learner']} on {top['dataset']} from "
            f"{score_text(top['basic_score'])} to {score_text(top['score'])}."
        )
