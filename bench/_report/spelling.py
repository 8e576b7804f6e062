"""How scores, tests, verdicts and pipelines are spelled, in sentences and in tables alike."""

from __future__ import annotations

from collections.abc import Sequence

from bench._analysis.names import Row, label
from bench._analysis.stored import StoredRun
from bench._wording import counted, duration, listed, percent

_MOST_CLASSES = 4
_TESTS = {"corrected_t": "corrected t-test", "wilcoxon": "Wilcoxon signed-rank test"}


def score_text(value: float) -> str:
    """A user's metric can be of any size."""
    if abs(value) >= 100:
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.1f}"
    return f"{value:.2g}" if 1e-9 < abs(value) < 0.001 else f"{value:z.3f}"


def gain_text(value: float) -> str:
    text = score_text(value)
    return text if text.startswith("-") else f"+{text}"


def per_row(seconds: float) -> str:
    return f"{seconds * 1e6:.3g} µs" if seconds < 0.0009995 else duration(seconds)


def verdict_text(verdict: str | None) -> str:
    return {"tie": "no clear difference", None: "no verdict"}.get(verdict, str(verdict))


def describe_test(test: str | None, *, has_control: bool = False) -> str:
    """What exported tables and figures say of the test behind their verdicts."""
    if test is None:
        return ""
    control = "; pairs with the control two-sided, with Holm's adjustment" if has_control else ""
    return f"{_TESTS[test]} against the best, one-sided at 0.05 / (pipelines - 1){control}"


def metric_label(stored: StoredRun) -> str:
    # Format 1 stored no label, and knew no other metric than error.
    return str(stored.coverage()["metric_label"] or "error")


def heading(text: str) -> str:
    return text[:1].upper() + text[1:]


def named(rows: Sequence[Row], most: int = 8) -> str:
    """A pipeline's place or verdict may be due to its failed jobs, so they go with its name."""
    names = [
        f"{label(row)} [{counted(row['failures'], 'failed job')}]" if row["failures"] else label(row)
        for row in rows
    ]
    return listed(names, most)


def class_shares(baseline: Row) -> str:
    """Such as "no 95%, yes 5%". Of many classes, the largest and the smallest."""
    shares = sorted(
        zip(baseline["class_labels"], baseline["class_shares"], strict=True), key=lambda pair: -pair[1]
    )
    texts = [f"{name} {percent(share)}" for name, share in shares]
    if len(texts) > _MOST_CLASSES:
        return f"{len(texts)} classes, from {texts[0]} to {texts[-1]}"
    return ", ".join(texts)


def first_line(message: str) -> str:
    return message.strip().splitlines()[0][:200].rstrip(".")
