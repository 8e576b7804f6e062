"""The home keeps a study's models, and one that is put back stays in place."""

import getpass

import joblib
import pytest
from sklearn.tree import DecisionTreeRegressor

import bench
from bench._cli import publishing
from bench._errors import DamagedFileError
from bench._publishing.kept_models import kept_models, sha256_in_place
from bench._publishing.rollback import roll_back
from bench._runs.housekeeping.pruning import prune
from bench._runs.sign_off import SignOff
from bench._store.run_tables import run_table_path, runs_by_study
from tests.support.studies import rows
from tests.support.weekly import RIDGE, Weekly, deliveries


@pytest.fixture
def weekly(home, tmp_path):
    return Weekly(home, tmp_path)


def kept(home):
    return [model.sha256 for model in kept_models(home, runs_by_study(home)["eta"])]


def test_a_rollback_is_on_record_and_holds_even_if_its_runs_outcome_is_damaged(weekly, home, capsys):
    first, old = weekly.run(deliveries(42)), weekly.model.read_bytes()
    with pytest.raises(bench.InputError, match="no model of eta from before the one in place"):
        publishing.rollback("eta")
    second, rejected_run = weekly.run(deliveries(49)), weekly.run_id
    publishing.rollback("eta", comment=" It overshoots. ")
    assert (weekly.model.read_bytes(), weekly.card["sha256"]) == (old, first.sha256)
    assert rows("SELECT run_id, rolled_back_by, comment, restored_sha256 FROM run_rollbacks") == [
        (rejected_run, getpass.getuser(), "It overshoots.", first.sha256)
    ]
    capsys.readouterr()
    publishing.models("eta")
    listed = {line.split()[0]: "in place" in line for line in capsys.readouterr().out.splitlines() if line}
    assert (listed[first.sha256[:12]], listed[second.sha256[:12]]) == (True, False)
    assert weekly.run().outcome == "rolled_back"

    outcomes = run_table_path(home, rejected_run, "run_publications")
    outcomes.write_bytes(outcomes.read_bytes()[:-9])
    prune(home, 1, ())
    for run_id in (weekly.run_id, rejected_run):
        with pytest.raises(DamagedFileError, match="cannot tell whether that run's model was rolled back"):
            weekly.publish(run_id)
    assert weekly.model.read_bytes() == old


@pytest.mark.slow_fault
def test_a_rollback_holds_if_its_runs_manifest_is_damaged(weekly, home):
    weekly.run(deliveries(42))
    weekly.run(deliveries(49))
    roll_back(home, "eta", None, SignOff.of())
    run_table_path(home, weekly.run_id, "run_jobs").unlink()
    assert weekly.run().outcome == "rolled_back"


@pytest.mark.slow_fault
def test_a_users_own_champion_can_be_put_back(weekly, home):
    old = deliveries(21)
    stump = DecisionTreeRegressor(max_depth=1).fit(old[["distance", "stops", "rain"]], old["minutes"])
    joblib.dump(stump, weekly.model)
    champion = weekly.model.read_bytes()
    learners = [{"name": "champion", "model": "eta.model", "trained_until": "2026-01-25"}, RIDGE]
    promoted = weekly.run(deliveries(42), learners=learners, compare={"control": "champion"})
    roll_back(home, "eta", None, SignOff.of())
    assert weekly.model.read_bytes() == champion
    assert weekly.run().outcome == "rolled_back"
    roll_back(home, "eta", promoted.sha256[:8], SignOff.of())
    assert sha256_in_place(home, runs_by_study(home)["eta"]) == promoted.sha256


@pytest.mark.slow_fault
def test_prune_thins_the_models_out_and_a_damaged_one_is_not_put_back(weekly, home):
    hashes = [weekly.run(deliveries(days)).sha256 for days in (42, 49, 56, 63)]
    assert kept(home) == hashes[::-1]
    roll_back(home, "eta", hashes[0], SignOff.of())
    prune(home, 1, ())
    assert kept(home) == [hashes[3], hashes[2], hashes[0]]
    assert len(list(home.runs.glob("*/models/*.model"))) == 3

    next(home.runs.glob(f"*/models/{hashes[2]}.model")).write_bytes(b"cut off")
    with pytest.raises(DamagedFileError):
        roll_back(home, "eta", hashes[2], SignOff.of())
    for model_id, message in ((hashes[0], "in place already"), ("../eta", "no published model")):
        with pytest.raises(bench.InputError, match=message):
            roll_back(home, "eta", model_id, SignOff.of())
    weekly.model.unlink()
    with pytest.raises(bench.InputError, match="This host finds no model"):
        roll_back(home, "eta", hashes[3], SignOff.of())


@pytest.mark.slow_fault
def test_in_mlflow_the_earlier_model_becomes_the_newest_version(weekly, home, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    first = weekly.run(deliveries(42), publish={"mlflow": "eta"})
    weekly.run(deliveries(49))
    [sentence] = roll_back(home, "eta", None, SignOff.of())
    assert sentence == f"Rolled models:/eta/3 back to model {first.sha256[:12]}, ridge."
    assert sha256_in_place(home, runs_by_study(home)["eta"]) == first.sha256
    assert weekly.run().outcome == "rolled_back"
