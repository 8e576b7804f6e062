"""`predict` refuses a batch whose column has gone blank or been recoded, and still takes one odd row."""

import json

import numpy as np
import pandas as pd
import pytest

import bench
from bench._home import Home
from bench._model.files import save_model
from bench._model.mlflow_format import save_for_mlflow
from tests.support.studies import benchgrid, write_study

pytestmark = pytest.mark.filterwarnings("ignore:Nothing is known")
_RANDOM = np.random.default_rng(0)
FLATS = pd.DataFrame(
    {
        "area": _RANDOM.uniform(30, 120, 200).round(1),
        "floor": np.where(_RANDOM.random(200) < 0.2, np.nan, _RANDOM.integers(0, 9, 200)),
        "heating": _RANDOM.choice(["gas", "NA", "None"], 200),
        "lift": _RANDOM.choice(["1.1", "1.10"], 200),
    }
)
RENTS = 9 * FLATS["area"] + 80 * (FLATS["lift"] == "1.10") + _RANDOM.normal(0, 90, 200).round()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flats")
    FLATS.assign(rent=RENTS).to_csv(folder / "flats.csv", index=False)
    datasets = [{"path": "flats.csv", "target": "rent", "categorical": ["lift"]}]
    study = write_study(folder, datasets=datasets, learners=["sklearn.linear_model.Ridge"])
    return bench.fit(study, home=Home.open(folder / "home").root)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"area": np.nan}, "'area' is empty in 100% of the rows"),
        ({"floor": np.nan}, "'floor' is empty in 100% of the rows"),
        ({"heating": "G"}, "'heating' has levels that training did not have"),
        ({"area": FLATS["area"] * 10.76}, "'area' is far outside its training range of 30.2 to 119.7"),
    ],
)
@pytest.mark.filterwarnings("ignore:Column", "ignore:Empty here")
def test_a_broken_column_is_refused_unless_forced(model, change, said):
    broken = FLATS.assign(**change)
    for size in (50, 200):
        with pytest.raises(bench.InputError, match=said):
            model.predict(broken[:size])
    alone = model.predict(broken[:1])
    try:
        assert model.set_params(force=True).predict(broken)[0] == pytest.approx(alone[0])
    finally:
        model.set_params(force=False)


def test_a_value_far_outside_the_training_range_is_named(model):
    with pytest.warns(UserWarning, match="'area' is far outside .* in 1 row, as with 8000"):
        model.predict(FLATS[:1].assign(area=8000.0))


def test_the_command_refuses_and_can_be_forced(model, tmp_path):
    save_model(model, tmp_path / "m")
    FLATS.assign(area=np.nan).to_csv(tmp_path / "new.csv", index=False)
    refused = benchgrid("predict", tmp_path / "m", tmp_path / "new.csv", expect=2)
    assert (refused.stdout, "--force" in refused.stderr) == ("", True)
    assert (
        len(benchgrid("predict", tmp_path / "m", tmp_path / "new.csv", "--force").stdout.splitlines()) == 201
    )


@pytest.mark.slow_fault
def test_mlflows_request_handler_changes_no_cell(model, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    import mlflow
    from mlflow.pyfunc.scoring_server import invocations

    save_for_mlflow(model, tmp_path / "model")
    served = mlflow.pyfunc.load_model(tmp_path / "model")

    def ask(body, kind="application/json"):
        text = body if isinstance(body, str) else json.dumps(body)
        return json.loads(invocations(text, kind, served, served.metadata.get_input_schema()).response)[
            "predictions"
        ]

    rows = FLATS.query("heating == 'gas'")[:8]
    assert ask(rows.to_csv(index=False), "text/csv") == pytest.approx(model.predict(rows))
    with pytest.raises(mlflow.MlflowException) as refused:
        ask(FLATS[:8].to_csv(index=False), "text/csv")
    assert "Send JSON" in str(refused.value.serialize_as_json())
    row = {"area": 50, "heating": "NA", "lift": "1.10"}
    assert ask({"dataframe_records": [row]}) == pytest.approx(model.predict([row | {"floor": None}]))
    blank = [row | {"area": None, "floor": 1}] * 20
    with pytest.raises(mlflow.MlflowException):
        ask({"dataframe_records": blank})
    assert len(ask({"dataframe_records": blank, "params": {"force": True}})) == 20


def test_a_batch_with_more_missing_values_or_equal_rows_gets_a_warning(model):
    with pytest.warns(UserWarning, match="is empty in 3[34]% of the rows"):
        model.predict(
            FLATS.mask((np.arange(len(FLATS)) % 3 == 0)[:, None] & (FLATS.columns == FLATS.columns[0]))
        )
    with pytest.warns(UserWarning, match="Each column has one value in all 20 rows"):
        model.predict(FLATS.iloc[[0] * 20])
