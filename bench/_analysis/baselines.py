"""What each data set gives away for free: the score of guessing, and the shares of its classes."""

from __future__ import annotations

from collections import Counter

from bench._analysis.grid import ResultGrid
from bench._analysis.names import Row
from bench._analysis.scoring import is_share_of_rows
from bench._analysis.standing import Standing

# One class has half of the rows or more, and this many times as many as the rarest.
_IMBALANCE = 3


def baselines(
    grid: ResultGrid, standings: dict[str, Standing], dataset_scores: list[Row], confusions: list[Row]
) -> list[Row]:
    """The rows of run_baselines."""
    verdicts: dict[str, set[bool | None]] = {name: set() for name in standings}
    for row in dataset_scores:
        if "beats_no_skill" in row:
            verdicts[row["dataset"]].add(row["beats_no_skill"])
    rows = []
    for name, standing in standings.items():
        [group] = standing.block
        counts = _class_rows(grid.dataset_rows[group.dataset], confusions)
        shares = [count / sum(counts.values()) for count in counts.values()]
        is_imbalanced = bool(shares) and max(shares) >= max(0.5, _IMBALANCE * min(shares))
        rows.append(
            {
                "dataset": name,
                "no_skill": grid.sign * float(group.no_skill.mean()) + 0.0,
                "beaten": None if verdicts[name] == {None} else True in verdicts[name],
                "splits_won": int((group.splits.gains_over(group.no_skill)[0] > 0).sum()),
                "positive": None if grid.metric.positive == "ignored" else grid.positive(group.dataset),
                "class_labels": list(counts),
                "class_shares": shares,
                "hides_rare_class": is_imbalanced and is_share_of_rows(grid.metric),
            }
        )
    return rows


def _class_rows(dataset: Row, confusions: list[Row]) -> dict[str, int]:
    if dataset["class_labels"]:
        return dict(zip(dataset["class_labels"], dataset["class_rows"], strict=True))
    # Runs of format 1 did not store the counts, so the test rows stand in.
    tested: Counter[str] = Counter()
    for row in confusions:
        if row["dataset"] == dataset["dataset"]:
            tested[row["truth"]] += row["rows"]
    return dict(sorted(tested.items()))
