"""What a study's last analysed run says of the pipelines on one data set."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import pyarrow.compute as pc

from bench._analysis.stages import judged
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
    # The run's choice; None if it recommends nothing.
    choice: PipelineKey | None
    # Best first. Pipelines without a successful job are left out.
    estimates: dict[PipelineKey, dict[str, Any]]
    beats_no_skill: dict[PipelineKey, bool | None]


def last_benchmark(home: Home, runs: list[str], dataset: str) -> Benchmark | None:
    analysed = [run_id for run_id in runs if run_table_path(home, run_id, "run_dataset_scores").exists()]
    if not analysed:
        return None
    stored = judged(home, analysed[-1])
    choice, baseline = stored.choice.pipeline if stored.choice else None, stored.baselines.get(dataset)
    rows = [row for row in stored.dataset_scores.get(dataset, []) if row.rank]
    estimates: dict[PipelineKey, dict[str, Any]] = {}
    for row in rows:
        scores = row.score, row.score_low, row.score_high
        if row.pipeline == choice and baseline and baseline.promised is not None:
            scores = baseline.promised, baseline.promised_low, baseline.promised_high
        named = dict(zip(("score", "score_low", "score_high"), scores, strict=True))
        estimates[row.pipeline] = {
            "metric": row.metric,
            **named,
            "failures": row.failures,
            "run_id": stored.run_id,
        }
    jobs = read_run_table(home, stored.run_id, "run_jobs").filter(pc.field("dataset") == dataset)
    firsts = jobs.sort_by([("iteration", "descending")]).to_pylist()
    return Benchmark(
        run_id=stored.run_id,
        metric=baseline.metric if baseline else stored.coverage.metric,
        keys={(job["learner"], job["variant"]): job["job_key"] for job in firsts},
        choice=choice,
        estimates=estimates,
        beats_no_skill={row.pipeline: row.beats_no_skill for row in rows},
    )
