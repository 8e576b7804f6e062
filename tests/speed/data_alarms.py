"""How often calm data raise a data alarm, and the smallest changes that are seen.

python -m tests.speed.data_alarms
"""

import numpy as np

from bench._columns.schema import Schema
from bench._datasets.summary import DatasetSummary
from bench._datasets.table import TIME, Table
from bench._monitoring.data_alarms import data_alarms
from bench._monitoring.profile import profile_of
from bench._monitoring.versions import TableVersion
from bench._study.spec import Study

DAY = 86_400 * 10**6
NAMES = (
    *(f"{kind}{number}" for kind in ("normal", "skewed", "count", "flag") for number in range(3)),
    *("gappy", "rounded", "month", "plan", "region", "shop", "product", "rare"),
)
LEVELS = dict(zip(NAMES[-5:], (3, 12, 60, 2000, 2), strict=True))
STUDY = Study.model_validate(
    {"name": "weekly", "datasets": ["iris"], "learners": ["lda"]}
    | {"resampling": {"kind": "time", "column": "day", "period": "7d"}}
)


def calm_week(random, number, rows=1000):
    """Twenty columns of the usual kinds, and last the class, of which one is a fifth of the rows."""
    normal = random.normal(size=(5, rows))
    columns = [*normal[:3], *random.lognormal(size=(3, rows)), *random.poisson([[0.3], [2], [30]], (3, rows))]
    columns += [*(random.random((3, rows)) < [[0.02], [0.2], [0.5]])]
    columns += [np.where(random.random(rows) < 0.3, np.nan, normal[3]), normal[4].round()]
    columns += [np.full(rows, number * 7 // 30 % 12)]
    for count in LEVELS.values():
        shares = 1 / np.arange(1, count + 1) ** (7 if count == 2 else 1)
        columns.append(random.choice(count, rows, p=shares / shares.sum()))
    return dict(zip((*NAMES, "y"), np.array([*columns, random.random(rows) < 0.2], float), strict=True))


def version(weeks, previous=None, study=STUDY):
    """The table of these weeks, as the run after `previous` sees it."""
    cells = {name: np.concatenate([week[name] for week in weeks]) for name in weeks[0]}
    days = [
        4 + 7 * number + np.arange(len(week["y"])) * 7 // len(week["y"]) for number, week in enumerate(weeks)
    ]
    levels = tuple(tuple(map(str, range(LEVELS[name] + 9))) if name in LEVELS else None for name in NAMES)
    values, target = np.column_stack([cells[name] for name in NAMES]), cells["y"].astype(np.int64)
    table = Table(
        values, Schema.plain(NAMES, levels), levels, target, ("no", "yes"), {TIME: np.concatenate(days) * DAY}
    )
    about = {"target": "y", "rows": len(target), "table_schema": table.schema}
    summary = DatasetSummary(name="data", content_hash=None, newest_time="1970", **about)
    return TableVersion.of(table, profile_of(table, summary, study, previous and previous.profile), NAMES)


def history(random, weeks=12):
    return [calm_week(random, number) for number in range(weeks)]


def false_alarms(seed, weeks=50):
    """The calm weeks that raise an alarm, against a reference that never moves."""
    random = np.random.default_rng(seed)
    table = history(random)
    reference = checked = version(table)
    raised = 0
    for week in range(weeks):
        table.append(calm_week(random, 12 + week))
        current = version(table, checked)
        raised += bool(data_alarms(reference, checked, current))
        checked = current
    return raised


CHANGES = {
    "a shift, in standard deviations": ("normal0", (0.2, 0.3, 0.4), lambda cells, size, draw: cells + size),
    "gaps, as a share of rows": (
        "normal0",
        (0.05, 0.11),
        lambda cells, size, draw: np.where(draw < size, np.nan, cells),
    ),
    "a new level, as a share of rows": (
        "plan",
        (0.05, 0.12),
        lambda cells, size, draw: np.where(draw < size, 3, cells),
    ),
    "a class's share, from 0.2 to": ("y", (0.25, 0.3, 0.33), lambda cells, size, draw: 1.0 * (draw < size)),
}


def seen_share(name, size, change, seeds=100):
    seen = 0
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        table, week = history(random), calm_week(random, 12)
        week[name] = change(week[name], size, random.random(1000))
        reference = version(table)
        alarms = data_alarms(reference, reference, version([*table, week], reference))
        seen += any(each.feature in (name, None) for each in alarms)
    return seen / seeds


if __name__ == "__main__":
    counts = [false_alarms(seed) for seed in range(100)]
    print(f"calm weeks with an alarm: {sum(counts)} of {50 * len(counts)}; most in 50 weeks: {max(counts)}")
    for what, (name, sizes, change) in CHANGES.items():
        print(what, {size: seen_share(name, size, change) for size in sizes})
