"""How numbers, tests, verdicts and pipelines are spelled, in sentences and in tables alike."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import TypeVar

from bench._analysis.stored import StoredRun
from bench._store.result_rows import Baseline, ScoreSummary
from bench._store.tables import OfPipeline
from bench._wording import counted, duration, listed, percent, score_text

_MAX_CLASSES = 4
TEST_NAMES = {
    "corrected_t": "corrected t-test",
    "wilcoxon": "Wilcoxon signed-rank test",
    "paired_rows": "paired t-test over the test rows (jackknife)",
}
_SEGMENT = r"""[^\s/\\'"<>,;()]+"""
# The folders of a path, the host and folders of a URL, or a login.
_PLACE = re.compile(
    rf"(?:\b[a-z][a-z0-9+]*://{_SEGMENT}/?|(?<![\w/<])(?:~|\.\.?|[A-Z]:)?[/\\]"
    rf"(?={_SEGMENT}(?: {_SEGMENT})?[/\\]))"
    rf"(?:{_SEGMENT}(?: {_SEGMENT})?[/\\])*|\b[\w.-]+@[a-zA-Z][\w.-]*"
)
_OfPipeline = TypeVar("_OfPipeline", bound=OfPipeline)


def decimals(value: float) -> str:
    return f"{value:z.3f}"


def significant(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def whole(value: float) -> str:
    return f"{value:,.0f}"


def yes_no(value: bool) -> str:
    return "yes" if value else "no"


def gain_text(value: float | None) -> str:
    text = score_text(value)
    return text if text.startswith("-") else f"+{text}"


def interval_text(low: float | None, high: float | None) -> str:
    """To follow a score."""
    return "" if low is None else f" (95% interval {score_text(low)} to {score_text(high)})"


def per_row(seconds: float) -> str:
    return f"{seconds * 1e6:.3g} µs" if seconds < 0.0009995 else duration(seconds)


def verdict_text(verdict: str | None) -> str:
    return {"tie": "no clear difference", None: "no verdict"}.get(verdict, str(verdict))


def describe_test(test: str | None) -> str:
    """What exported tables say of the test behind their verdicts."""
    return f"{TEST_NAMES[test]} against the best, with the level 0.05 shared among the rivals" if test else ""


def datasets_test(stored: StoredRun) -> str:
    """The same for the verdicts within data sets."""
    tests = dict.fromkeys(row.verdict_by for row in stored.baselines.values() if row.verdict_by)
    return "; on a single split, ".join(map(describe_test, sorted(tests)))


def datasets_metric(stored: StoredRun) -> str:
    """What to call the scores on single data sets."""
    labels = {row.metric_label for row in stored.baselines.values()}
    return labels.pop() if len(labels) == 1 else "score"


def heading(text: str) -> str:
    return text[:1].upper() + text[1:]


def named(rows: Sequence[ScoreSummary], most: int = 8) -> str:
    """A pipeline's place or verdict may be due to its failed jobs, so they go with its name."""
    return listed(
        [
            f"{row.label} [{counted(row.failures, 'failed job')}]" if row.failures else row.label
            for row in rows
        ],
        most,
    )


def in_order(stored: StoredRun, rows: Iterable[_OfPipeline]) -> list[_OfPipeline]:
    """As on the leaderboard, which every list of names follows."""
    places = {row.pipeline: place for place, row in enumerate(stored.leaderboard)}
    return sorted(rows, key=lambda row: places.get(row.pipeline, len(places)))


def class_shares(baseline: Baseline) -> str:
    """Such as "no 95%, yes 5%". Of many classes, the largest and the smallest."""
    shares = sorted(zip(baseline.class_labels, baseline.class_shares, strict=True), key=lambda pair: -pair[1])
    texts = [f"{name} {percent(share)}" for name, share in shares]
    return (
        f"{len(texts)} classes, from {texts[0]} to {texts[-1]}"
        if len(texts) > _MAX_CLASSES
        else ", ".join(texts)
    )


def first_line(message: str) -> str:
    return message.strip().splitlines()[0][:200].rstrip(".")


def redacted(text: str | None) -> str:
    """Without folders, hosts and logins. A file keeps its name."""
    return _PLACE.sub("…/", text or "")
