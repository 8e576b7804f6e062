"""Which of a key's records a study takes. The records are made up, and nothing is computed."""

from datetime import datetime, timedelta

import pyarrow as pa
import pytest

import bench
from bench._store.records import gather, records_table
from bench._store.run_tables import read_run_table
from bench._store.upgrades import upgraded_records
from tests.support.studies import plan_run, write_study

NOTE = "no point could be scored on the inner folds, so the first one was used"
WEIGHTED = {"use": "sklearn.svm.SVC", "params": {"class_weight": {0: 2}}}
NO_PREDICTIONS = {"store": {"predictions": False}, "metric": "mcc"}
FIVE_SCORES = pa.table({name: [0.5] for name in ("error", "accuracy", "f1", "auc", "cross_entropy")})
FORMAT_1 = {"cores": None, "score_ids": upgraded_records(FIVE_SCORES)["score_ids"][0].as_py()}


def study_with_records(home, folder, settings, *records):
    """A study of one job, which has these records from other studies, oldest first."""
    settings = {"resampling": {"iterations": 1}, "reuse": "any-version"} | settings
    run_id = plan_run(home, write_study(folder, name="elsewhere", **settings))
    [key] = read_run_table(home, run_id, "run_jobs")["job_key"].to_pylist()
    usual = {"job_key": key, "status": "ok", "stored_outputs": ["predictions", "traces"], "cores": 1}
    made = [
        usual | {"run_id": f"r{age}", "finished_at": datetime(2026, 1, 1) + timedelta(age)} | record
        for age, record in enumerate(records)
    ]
    gather(home, [records_table(made)])
    return write_study(folder, **settings)


@pytest.mark.parametrize(
    ("settings", "record", "is_reused"),
    [
        ({"learners": [WEIGHTED]}, FORMAT_1 | {"status": "failed"}, False),
        ({"learners": [WEIGHTED]}, {"status": "failed"}, True),
        ({"learners": ["logistic"]}, FORMAT_1 | {"status": "failed"}, True),
        ({"learners": ["rpart"]}, FORMAT_1 | {"notes": NOTE}, False),
        ({"variants": ["fil"]}, FORMAT_1 | {"notes": NOTE}, True),
        (NO_PREDICTIONS, FORMAT_1 | {"stored_outputs": []}, False),
        (NO_PREDICTIONS, {"stored_outputs": [], "score_ids": ["brier", "mcc"]}, True),
        (NO_PREDICTIONS | {"metric": "auc"}, FORMAT_1 | {"stored_outputs": []}, True),
    ],
)
def test_a_record_is_reused_unless_it_is_wrong_or_lacks_the_metric(
    home, tmp_path, settings, record, is_reused
):
    assert bench.plan(study_with_records(home, tmp_path, settings, record)).finished == is_reused


def test_a_finished_result_comes_before_a_newer_failure_of_another_study(home, tmp_path):
    others = ({"status": "timeout", "timeout_seconds": 60}, {"status": "failed"})
    run_id = plan_run(home, study_with_records(home, tmp_path, {"job_timeout": 60}, {}, *others))
    assert read_run_table(home, run_id, "run_jobs")["computed_by"].to_pylist() == ["r0"]
