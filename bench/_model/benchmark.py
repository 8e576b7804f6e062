"""What a study's last analysed run says of the pipelines on one data set."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import pyarrow.compute as pc

from bench._analysis.stored import StoredRun
from bench._home import Home
from bench._store.run_tables import read_run_table, run_table_path

# A learner's name and a variant.
PipelineKey = tuple[str, str]


@dataclass(frozen=True)
class Benchmark:
    run_id: str
    metric: str
    # Each pipeline's first job key, which changes with the data, the protocol, its settings and its code.
    keys: dict[PipelineKey, str]
    # Best first. Pipelines without a successful job are left out.
    estimates: dict[PipelineKey, dict[str, Any]]
    beats_no_skill: dict[PipelineKey, bool | None]


def last_benchmark(home: Home, runs: list[str], dataset: str) -> Benchmark | None:
    analysed = [run_id for run_id in runs if run_table_path(home, run_id, "run_dataset_scores").exists()]
    if not analysed:
        return None
    run_id = analysed[-1]
    stored = StoredRun(home, run_id)
    metric = stored.coverage()["metric"]
    # Format 1 knew no other metric than error.
    column = "score" if metric else "error"
    rows = stored.rows("run_dataset_scores", family="all", dataset=dataset)
    # Of two that tie on this data set, the leaderboard's earlier one leads.
    places = {_key(row): place for place, row in enumerate(stored.rows("run_rankings", family="all"))}
    rows = [row for row in rows if row["rank"] is not None]
    rows.sort(key=lambda row: (row["rank"], places.get(_key(row), len(places))))
    jobs = read_run_table(home, run_id, "run_jobs")
    jobs = jobs.filter((pc.field("dataset") == dataset) & (pc.field("iteration") == 0))
    return Benchmark(
        run_id=run_id,
        metric=metric or "error",
        keys={_key(job): job["job_key"] for job in jobs.to_pylist()},
        estimates={
            _key(row): {
                "metric": metric or "error",
                **{f"score{end}": row[f"{column}{end}"] for end in ("", "_low", "_high")},
                "failures": row["failures"],
                "run_id": run_id,
            }
            for row in rows
        },
        beats_no_skill={_key(row): row["beats_no_skill"] for row in rows},
    )


def _key(row: dict[str, Any]) -> PipelineKey:
    return row["learner"], row["variant"]
