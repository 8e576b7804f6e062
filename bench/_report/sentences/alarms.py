"""The sentences on what got worse since earlier runs."""

from __future__ import annotations

from collections.abc import Iterator

from bench._analysis.names import Row, label
from bench._analysis.stored import StoredRun
from bench._report.spelling import metric_label, score_text
from bench._wording import counted, duration, p_clause

TIME_NAMES = {"train_seconds": "training time", "predict_seconds": "prediction time"}
_MOST_SPELLED = 3


def regressions(stored: StoredRun) -> list[str]:
    """New failures come first, and stand for whatever else they did to their pipeline."""
    worse = stored.rows("run_changes", verdict="worse")
    failing = {(row["dataset"], label(row)): row for row in worse if row["measure"] == "failures"}
    others = [row for row in worse if (row["dataset"], label(row)) not in failing]
    return [_regression(stored, change) for change in (*failing.values(), *others)]


def _regression(stored: StoredRun, change: Row) -> str:
    before, after, worse = change["before"], change["after"], "worse"
    if change["measure"] == "failures":
        what = (
            f"{after:.0f} of its {counted(change['iterations'], 'job')} failed, against {before:.0f} before"
        )
    elif change["measure"] in TIME_NAMES:
        what = f"its {TIME_NAMES[change['measure']]} rose from {duration(before)} to {duration(after)}"
        worse = "slower"
    else:
        moved = "rose" if after > before else "fell"
        what = f"its {metric_label(stored)} {moved} from {score_text(before)} to {score_text(after)}"
    if change["holm_p"] is not None:
        what += f" ({p_clause(change['holm_p'])})"
    if change["previous_run_id"] not in (None, stored.coverage()["previous_run_id"]):
        what += f", in run {change['previous_run_id']}"
    cause = change["cause"] or "unknown, as the same jobs only ran again"
    return f"{label(change)} got {worse} on {change['dataset']}: {what}; cause: {cause}."


def in_brief(stored: StoredRun) -> Iterator[str]:
    texts = regressions(stored)
    yield from texts[:_MOST_SPELLED]
    if len(texts) > _MOST_SPELLED:
        yield f"In all, there are {len(texts):,} regressions."


def all_clear(stored: StoredRun) -> Iterator[str]:
    coverage, changes = stored.coverage(), stored.rows("run_changes")
    if coverage["previous_run_id"] is None or any(row["verdict"] == "worse" for row in changes):
        return
    better = [row for row in changes if row["verdict"] == "better"]
    mended = [row for row in better if row["measure"] == "failures"]
    improved = sum(row["failures_after"] == row["failures_before"] for row in better)
    if changes or stored.rows("run_edits"):
        text = "No score or time got significantly worse since the run before"
        yield f"{text}, and {improved:,} got better." if improved else f"{text}."
    elif computed := coverage["results"] - coverage["reused"]:
        yield f"This run computed {counted(computed, 'result')}, and no earlier one changed."
    else:
        yield "Nothing changed since the run before."
    if mended:
        yield (
            f"Fewer jobs failed than before: {sum(row['before'] - row['after'] for row in mended):,.0f} "
            "fewer."
        )
