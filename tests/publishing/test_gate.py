"""Only a model that was tested is published, the one before it is kept, and every run says what it did."""

import contextlib
import json
import shutil
import time

import joblib
import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

import bench
from bench._analysis.stored import StoredRun
from bench._model.files import load_model
from bench._model.time_limit import OutOfTime, time_limit
from bench._publishing.stage import publish_choice
from bench._report.answer import summary
from bench._runs.housekeeping.pruning import prune
from bench._runs.outcome import require_success
from tests.support.killing import call_and_kill
from tests.support.studies import plan_run, rows, write_study
from tests.support.weekly import RIDGE, STUMP, Weekly, clean_rmse, deliveries

FEATURES = ["distance", "stops", "rain"]
CHAMPION = {"name": "champion", "model": "eta.model", "trained_until": "2026-01-25"}


@pytest.fixture
def weekly(home, tmp_path):
    return Weekly(home, tmp_path)


def with_champion(weekly, model):
    old = deliveries(21)
    joblib.dump(model.fit(old[FEATURES], old["minutes"]), weekly.model)
    weekly.settings |= {"learners": [CHAMPION, RIDGE], "compare": {"control": "champion"}}


def test_a_model_is_fitted_on_tested_rows_and_a_rollback_holds(weekly, home):
    first = weekly.run(deliveries(42))
    assert (first.published, weekly.card["rows"], weekly.card["sha256"]) == (True, 420, first.sha256)
    card, old = weekly.card, weekly.model.read_bytes()
    # One day of a new week is not tested yet, so the model would be the same.
    assert weekly.run(deliveries(43)).outcome == "in_place"
    second = weekly.run(deliveries(49))
    assert second.published
    assert (
        weekly.previous.read_bytes(),
        json.loads(weekly.previous.with_suffix(".model.json").read_text()),
    ) == (old, card)
    weekly.roll_back()
    prune(home, 1, ())
    assert weekly.run(options={"fresh": True}).outcome == "rolled_back"
    assert weekly.model.read_bytes() == old
    assert rows("SELECT published, learner, sha256 FROM publications") == [
        (True, "ridge", first.sha256),
        (True, "ridge", second.sha256),
        (False, "ridge", None),
    ]


def test_a_failing_champion_stays_and_raises_an_alarm(weekly):
    with_champion(weekly, Ridge())
    old, frame = weekly.model.read_bytes(), deliveries(42)
    frame.iloc[-5, 0] = np.nan
    assert weekly.run(frame).outcome == "champion_failed"
    [alarm] = StoredRun(weekly.home, weekly.run_id).alarms
    assert alarm.message.startswith("champion failed on deliveries in the period from 2026-02-09")
    assert not any(line.startswith("Use") for line in summary(weekly.home, weekly.run_id))
    assert weekly.model.read_bytes() == old


def test_a_promotion_keeps_the_users_files_and_a_week_without_rows_is_calm(weekly, tmp_path):
    with_champion(weekly, DecisionTreeRegressor(max_depth=1))
    old = weekly.model.read_bytes()
    weekly.previous.write_text("a backup")
    with pytest.raises(bench.InputError, match="benchgrid did not write it"):
        weekly.run(deliveries(42))
    assert (weekly.previous.read_text(), weekly.model.read_bytes()) == ("a backup", old)
    assert rows("SELECT outcome FROM publications") == [("error",)]
    weekly.previous.unlink()
    assert weekly.publish().published
    assert [each.read_bytes() for each in tmp_path.glob("eta.original-*")] == [old]

    assert weekly.run(fail_on_regression=True).outcome == "no_new_rows"
    require_success(weekly.home, weekly.run_id)
    assert (
        "Keep champion, the control: no row is newer than 2026-02-15"
        in summary(weekly.home, weekly.run_id)[0]
    )
    assert weekly.run(deliveries(49)).outcome == "control_stays"
    assert rows("SELECT min(test_row) FROM predictions") == [(840,)]


@pytest.mark.slow_fault
def test_broken_data_publish_nothing_until_repaired_and_a_new_name_closes_no_alarm(weekly):
    weekly.run(deliveries(42))
    in_cents = deliveries(43)
    in_cents.loc[42, "minutes"] *= 100
    assert weekly.run(in_cents).outcome == "alarm"
    since = rows("SELECT kind, since_run_id, began_at::DATE::VARCHAR FROM alarms")
    assert [(kind, day) for kind, _, day in since] == [("shifted", "2026-02-16")]
    shutil.rmtree(weekly.home.data)
    renamed = [weekly.settings["datasets"][0] | {"name": "north"}]
    assert weekly.run(datasets=renamed).outcome == "alarm"
    assert rows("SELECT kind, since_run_id, began_at::DATE::VARCHAR FROM alarms") == since

    mistyped = deliveries(49)
    mistyped.iloc[[900, 910], -1] += np.timedelta64(36 * 365, "D")
    withheld = weekly.run(mistyped)
    assert (withheld.outcome, "2062-02-10" in withheld.reason) == ("warning", True)
    assert weekly.run(deliveries(49)).published
    assert clean_rmse(weekly.model) < 2.1


@pytest.mark.slow_fault
def test_a_clearly_worse_pipeline_needs_to_be_accepted(weekly):
    weekly.run(deliveries(42))
    assert weekly.run(learners=[STUMP]).outcome == "worse_than_current"
    weekly.accept()
    assert weekly.run().published


@pytest.mark.slow_fault
def test_a_fit_that_is_worse_than_its_jobs_fails_its_trial(weekly, tmp_path):
    (tmp_path / "fickle.py").write_text(
        "from sklearn.linear_model import Ridge\n"
        "class Fickle(Ridge):\n"
        "    def fit(self, X, y):\n"
        "        return super().fit(X, y * (2 if len(y) > 800 else 1))\n"
    )
    resampling = {"kind": "time", "column": "day", "period": "7d", "last": 3}
    assert (
        weekly.run(deliveries(42), learners=["fickle.Fickle"], resampling=resampling).outcome
        == "failed_trial"
    )
    assert not weekly.model.exists()


def test_a_control_that_stays_is_published_unless_another_pipeline_is_in_place(weekly):
    twin = RIDGE | {"name": "twin"}
    assert weekly.run(deliveries(42), learners=[RIDGE, twin], compare={"control": "ridge"}).published
    assert weekly.run(deliveries(49)).published
    assert weekly.run(deliveries(56), compare={"control": "twin"}).outcome == "control_stays"
    assert weekly.card["learner"] == "ridge"


@pytest.mark.slow_fault
def test_nothing_is_published_that_should_not_be(weekly, tmp_path):
    assert weekly.run(deliveries(42), {"iterations": 2}).outcome == "partial_run"
    older = weekly.analyse(learners=[RIDGE, STUMP])
    newer = weekly.analyse()
    assert weekly.publish(older).outcome == "newer_run"
    weekly.path.write_text(weekly.path.read_text() + "seed: 5\n")
    assert weekly.publish(newer).outcome == "study_changed"
    with pytest.raises(bench.InputError, match="is no benchgrid model"):
        weekly.run(publish={"path": "deliveries.csv"})
    noise = deliveries(42).assign(minutes=deliveries(42, seed=1)["minutes"])
    assert weekly.run(noise, name="noise", publish={"path": "eta.model"}).outcome == "no_choice"
    assert not weekly.model.exists()
    plan_run(weekly.home, weekly.path, fresh=True)
    bench._store.database.refresh_database(weekly.home)
    assert rows("SELECT outcome FROM publications WHERE study = 'noise'") == [("no_choice",), ("pending",)]


@pytest.mark.slow_fault
def test_a_kill_at_any_point_leaves_a_whole_model_and_a_retry_keeps_the_old_one(weekly, home, tmp_path):
    weekly.run(deliveries(42))
    first, old = weekly.run_id, weekly.model.read_bytes()
    second = weekly.analyse(deliveries(49))
    saved = {
        path: path.read_bytes() for path in [*tmp_path.glob("eta.*"), *home.runs.rglob("run_publications*")]
    }
    changes, seen = 0, set()
    while call_and_kill(changes, publish_choice, home, weekly.path, second, print):
        seen.add(load_model(weekly.model).estimate_["run_id"])
        assert weekly.publish(second).published
        assert load_model(weekly.model).estimate_["run_id"] == weekly.card["run_id"] == second
        assert weekly.previous.read_bytes() == old
        for path in tmp_path.glob("eta.previous*"):
            path.unlink()
        for path, content in saved.items():
            path.write_bytes(content)
        changes += 1
    assert seen == {first, second}


@pytest.mark.slow_fault
def test_mlflow_gets_one_version_for_each_model_and_a_deleted_one_stays_deleted(
    weekly, tmp_path, monkeypatch
):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    with pytest.raises(bench.InputError, match="set MLFLOW_TRACKING_URI"):
        weekly.analyse(deliveries(42), publish={"mlflow": "eta"})
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    import mlflow

    assert [weekly.run().model, weekly.run().outcome] == ["models:/eta/1", "in_place"]
    client = mlflow.MlflowClient()
    client.delete_experiment(client.get_experiment_by_name("benchgrid-eta").experiment_id)
    assert weekly.run(deliveries(49)).model == "models:/eta/2"
    client.delete_model_version("eta", "2")
    assert weekly.run().outcome == "rolled_back"


@pytest.mark.parametrize(
    ("address", "name", "is_in_the_home"),
    [
        ("databricks", "/Shared/benchgrid-eta", False),
        ("arn:aws:sagemaker:eu-west-1:000000000000:mlflow-tracking-server/made-up", "benchgrid-eta", False),
        ("azureml://made-up.invalid/mlflow/v1.0", "benchgrid-eta", False),
        ("postgresql+psycopg://made-up.invalid/mlflow", "benchgrid-eta", True),
    ],
)
def test_an_experiment_is_named_and_placed_as_its_service_needs(home, address, name, is_in_the_home):
    """No service is reached: the client only notes its calls."""
    from unittest.mock import Mock

    from bench._publishing.mlflow_registry import MlflowRegistry

    registry = MlflowRegistry.__new__(MlflowRegistry)
    registry._home, registry._client = home, Mock(tracking_uri=address)
    registry._client.get_experiment_by_name.return_value = None
    registry._experiment("eta")
    location = (home.root / "mlflow" / "eta").as_uri() if is_in_the_home else None
    registry._client.create_experiment.assert_called_once_with(name, location)


def test_a_time_limit_ends_a_fit_that_catches_every_error():
    def stubborn():
        while True:
            with contextlib.suppress(Exception):
                time.sleep(1)

    with pytest.raises(OutOfTime), time_limit(0.05):
        stubborn()


def test_a_study_that_extends_another_does_not_replace_its_model(tmp_path):
    from bench._study.loading import load_study

    base = write_study(tmp_path, publish={"path": "m.model"})
    (tmp_path / "trial.yaml").write_text(f"extends: {base.name}\n")
    assert load_study(tmp_path / "trial.yaml").study.publish is None


def test_labels_within_the_gap_are_neither_judged_nor_trained_on(weekly):
    def known_after_a_week(days):
        frame = deliveries(days)
        frame.loc[(frame.index >= days - 3) & (frame["minutes"] > 55), "minutes"] = None
        return frame

    weekly.settings["resampling"] |= {"gap": "7d"}
    for days in (49, 56):
        assert weekly.run(known_after_a_week(days)).published
        assert weekly.card["rows"] == 420
        assert clean_rmse(weekly.model) < 2.3


def test_a_renamed_learner_keeps_its_score_alarm(weekly):
    weekly.run(deliveries(42))
    frame = deliveries(49)
    last = frame.index >= 42
    frame.loc[last, "minutes"] += np.random.default_rng(0).normal(0, 2.5, last.sum())
    assert weekly.run(frame).outcome == "alarm"
    assert weekly.run(learners=[RIDGE | {"name": "linear"}]).outcome == "alarm"
    weekly.accept()
    assert weekly.run().outcome != "alarm"


def test_a_rolled_back_model_does_not_return_under_another_seed(weekly):
    weekly.run(deliveries(42))
    weekly.run(deliveries(49))
    weekly.roll_back()
    assert weekly.run(seed=2).outcome == "rolled_back"


def test_another_pipeline_by_another_metric_waits_for_acceptance(weekly):
    weekly.run(deliveries(42))
    shrunk = RIDGE | {"name": "shrunk", "params": {"alpha": 200}}
    assert weekly.run(learners=[shrunk], metric="mae").outcome == "worse_than_current"


def test_another_studys_model_is_not_replaced(weekly):
    weekly.run(deliveries(42))
    with pytest.raises(bench.InputError, match="the model that study eta publishes"):
        weekly.run(deliveries(49), name="other")


def test_fit_warns_of_an_open_data_alarm(weekly):
    weekly.run(deliveries(42))
    frame = deliveries(49)
    frame.loc[frame.index >= 42, "rain"] = None
    weekly.run(frame)
    with pytest.warns(UserWarning, match="An alarm about the data is open.*'rain'"):
        bench.fit(weekly.path)
