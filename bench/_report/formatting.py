"""How numbers, tests, verdicts and pipelines are formatted, in sentences and in tables alike."""

from __future__ import annotations

import math
from collections.abc import Sequence

from bench._analysis.stored import StoredRun
from bench._stats import ALPHA, interval_level
from bench._store.result_rows import Baseline, PairwiseResult, ScoreSummary
from bench._wording import counted, duration, listed, percent, score_text

_MAX_CLASSES = 4
TEST_NAMES = {
    "corrected_t": "corrected t-test",
    "wilcoxon": "Wilcoxon signed-rank test",
    "paired_rows": "paired t-test over the test rows",
    "paired_blocks": "paired t-test over blocks of test rows in time",
    "pooled_t": "pooled paired t-test",
}


def three_decimals(value: float) -> str:
    return f"{value:z.3f}"


def three_digits(value: float) -> str:
    """Format to three significant digits, but a large number in full."""
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def integer(value: float) -> str:
    return f"{value:,.0f}"


def yes_no(value: bool) -> str:
    return "yes" if value else "no"


def gain_text(value: float | None) -> str:
    """Format a difference of scores with its sign."""
    text = score_text(value)
    return text if text.startswith("-") else f"+{text}"


def score_with_interval(score: float | None, low: float | None, high: float | None) -> str:
    if low is None:
        return score_text(score)
    return f"{score_text(score)} (95% confidence interval {score_text(low)} to {score_text(high)})"


def short_duration(seconds: float) -> str:
    """Format a time that may be below a millisecond, such as that for one row."""
    return f"{seconds * 1e6:.3g} µs" if seconds < 0.0009995 else duration(seconds)


def verdict_text(verdict: str | None) -> str:
    return {"tie": "no clear difference", None: "no verdict"}.get(verdict, str(verdict))


def is_within_rope(result: PairwiseResult) -> bool:
    """Return whether a difference is significant, and only the rope keeps it from being a verdict."""
    is_significant = result.adjusted_p is not None and result.adjusted_p <= ALPHA
    return is_significant and result.verdict in ("equivalent", "tie")


def pairwise_text(result: PairwiseResult) -> str:
    if not is_within_rope(result):
        return verdict_text(result.verdict)
    return (
        "equivalent, though the difference is real"
        if result.verdict == "equivalent"
        else "real, but within the rope"
    )


def gain_level(stored: StoredRun) -> str:
    """Format the confidence level of the intervals of gains over the control, rounded down."""
    return f"{math.floor(1000 * interval_level(len(stored.ranked))) / 10:g}%"


def describe_test(test: str | None) -> str:
    """Name the test behind some verdicts, as exported tables do. Empty without a test."""
    return f"{TEST_NAMES[test]} against the best, with the level 0.05 shared among the rivals" if test else ""


def describe_dataset_tests(stored: StoredRun) -> str:
    """Name the tests behind the verdicts within data sets."""
    tests = {row.verdict_by for row in stored.baselines.values() if row.verdict_by}
    return "; on other data sets, ".join(map(describe_test, sorted(tests)))


def dataset_metric_label(stored: StoredRun) -> str:
    """Return what to call the scores on single data sets: their metric, if they share one."""
    labels = {row.metric_label for row in stored.baselines.values()}
    return labels.pop() if len(labels) == 1 else "score"


def capitalised(text: str) -> str:
    """Raise the first letter, and leave the others as they are."""
    return text[:1].upper() + text[1:]


def pipeline_list(rows: Sequence[ScoreSummary], most: int = 8) -> str:
    """List pipelines, each with its failed jobs, since its rank or its verdict may be due to those."""
    names = [
        f"{row.label} [{counted(row.failures, 'failed job')}]" if row.failures else row.label for row in rows
    ]
    return listed(names, most)


def class_shares(baseline: Baseline) -> str:
    """Format class shares, such as "no 95%, yes 5%". Of many classes, only the largest and the smallest."""
    shares = sorted(zip(baseline.class_labels, baseline.class_shares, strict=True), key=lambda pair: -pair[1])
    texts = [f"{name} {percent(share)}" for name, share in shares]
    if len(texts) > _MAX_CLASSES:
        return f"{len(texts)} classes, from {texts[0]} to {texts[-1]}"
    return ", ".join(texts)


def first_line(message: str) -> str:
    """Shorten a message so that it can end a sentence."""
    return message.strip().splitlines()[0][:200].rstrip(".")
