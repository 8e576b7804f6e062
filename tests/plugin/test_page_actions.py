"""What the pages ask for, carried out as the task does it, without Airflow."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
import yaml
from starlette.datastructures import QueryParams

from bench import _secrets
from bench._errors import InputError
from bench._publishing.kept_models import kept_models
from bench._runs.driving import finishing
from bench._study.loading import load_study
from benchgrid_airflow._actions.new_study import require_free_name
from benchgrid_airflow._actions.performing import perform
from benchgrid_airflow._actions.store import TOO_LATE, Action, ActionFiles, Upload
from benchgrid_airflow._page.table_form import settings_from
from tests.support.studies import compute


def performed(home, kind, content, **details):
    upload = Upload(name="mine.csv")
    upload.path(home).parent.mkdir(parents=True, exist_ok=True)
    upload.path(home).write_bytes(
        content if isinstance(content, bytes) else content.to_csv(index=False).encode()
    )
    action = Action(kind=kind, user_id="1", user_name="admin", upload=upload, **details)
    files = ActionFiles(home, action.id)
    files.save(action)
    perform(home, action.id)
    return files.result(), files


def table(labels=("no", "yes")):
    random = np.random.default_rng(0)
    x, other = random.normal(size=(2, 80)).round(3)
    return pd.DataFrame({"x": x, "other": other, "y": np.array(labels)[(x + other / 2 > 0).astype(int)]})


@pytest.mark.parametrize("text", ["\nlearners: [own.Learner]\n#", "\u2028steps: {}", "{{ 1 + 1 }}', \"]"])
def test_a_tables_text_stays_text_in_its_study(home, text):
    frame = table(("no", f"yes{text}!")).rename(columns={"y": f"y{text}!"}).assign(**{f"same{text}!": 1})
    [*_, target, _] = performed(home, "inspect", frame)[0].preview.names
    result, _ = performed(home, "create", frame, settings={"target": target}, new_name="mine")
    assert (result.error, result.questions) == (None, [])
    study = load_study(home.studies / "mine.yaml").study
    assert [each.use for each in study.learners] == ["baseline", "elastic_net", "lightgbm", "portfolio"]
    assert study.datasets[0].target == target


@pytest.mark.parametrize(
    "name", ["", "../up", ".hidden", "a b", "a\n", "QuickStart", "benchgrid_page_actions"]
)
def test_a_new_study_needs_a_plain_name_of_its_own(home, name):
    with pytest.raises(InputError, match="name"):
        require_free_name(home, name)


def test_a_form_sets_only_what_it_has_offered(home):
    shown, _ = performed(home, "inspect", table())
    assert settings_from(QueryParams("step=target&target=2&task=own.Task&url=x"), {}, shown) == {
        "target": "y"
    }
    assert settings_from(QueryParams("step=reader&encoding=rot13&path=x"), {}, shown) == {}
    with pytest.raises(InputError, match="Choose the target"):
        settings_from(QueryParams("step=target&target=y"), {}, shown)


def test_a_pickle_is_refused_under_the_users_name_for_it(home):
    result, _ = performed(home, "inspect", pickle.dumps(table()))
    assert result.error.startswith("mine.csv is a Python pickle, which benchgrid does not read.")


def test_an_action_that_has_waited_too_long_changes_nothing(home):
    result, _ = performed(home, "create", table(), settings={"target": "y"}, new_name="mine", asked_at=0)
    assert (result.error, list(home.studies.glob("*"))) == (TOO_LATE, [])


def fit_and_predict(home, frame, target):
    """Make a study of the table, with a quicker learner than its own, and predict the same rows."""
    assert performed(home, "create", frame, settings={"target": target}, new_name="mine")[0].error is None
    path = home.studies / "mine.yaml"
    quick = {"learners": ["lda"], "compare": {}, "explain": {}, "resampling": {"iterations": 2}}
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | quick))
    run_id = compute(home, path, workers=1).run_id
    finishing.analyse(home, run_id)
    of_run = {"study": "mine", "run_id": run_id}
    assert performed(home, "fit", b"", dataset="mine", **of_run)[0].error is None

    [model] = kept_models(home, [run_id])
    return performed(home, "predict", frame, model_sha256=model.sha256, **of_run)


def test_a_table_cannot_have_its_model_read_the_environment(home, monkeypatch):
    """A model file stands a variable in for what looks like a secret, and here a label looks like one."""
    monkeypatch.setattr(_secrets, "_known_secrets", {})
    monkeypatch.setenv("MADE_UP_TOKEN", "of-the-server")
    name = "http://127.0.0.1/?made_up_token=a-label"
    frame = table(("no", "a-label")).rename(columns={"y": name})
    result, files = fit_and_predict(home, frame, name)
    assert result.error is None
    predictions = files.predictions.read_text()
    assert "of-the-server" not in predictions
    assert (pd.read_csv(io.StringIO(predictions))["predicted"] == "no").sum() > 30


def test_a_model_and_its_predictions_repeat_the_answers_warning(home):
    frame = table().assign(y=["no", "yes"] * 40)
    prediction = fit_and_predict(home, frame, "y")[0]
    assert any("baseline" in warning for warning in prediction.warnings)
