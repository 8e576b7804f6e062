"""Users' transformers and samplers as steps, before learners that take matrices and frames."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from bench._datasets.table import TIME
from bench._methods.cache import Cache
from bench._study.identity import OUTER_FOLD
from tests.support.jobs import cell_for, mixed_table, plan_of, run_cell, table_of, without_times

over_sampling = pytest.importorskip("imblearn.over_sampling")
pytestmark = pytest.mark.usefixtures("outside")

STEPS = {
    "smote": {"use": "imblearn.over_sampling.SMOTE", "tune": {"k_neighbors": {"low": 1, "high": 3}}},
    "under": "imblearn.under_sampling.RandomUnderSampler",
    "clip": {"use": "outside.Clip", "tune": {"quantile": {"low": 0.8, "high": 1}}},
    "coded": {"use": "skrub.TableVectorizer", "input": "frame"},
}
FRAME_LEARNER = {"use": "outside.by_type", "input": "frame"}


def imbalanced_table():
    table = mixed_table(150)
    table.values[::11, 4] = np.nan
    levels = (*table.levels[:4], ("0", "1", "2"))
    return replace(table, target=(table.target == 2).astype(int), classes=("no", "yes"), levels=levels)


@pytest.fixture(scope="module", params=["subsample", "time"])
def whole_cell(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(request.path.parent)
        plan = plan_of(
            learners=["rpart", FRAME_LEARNER],
            steps=STEPS,
            variants=["none", "scale+smote", "under+clip", "ro+pca", "fil", "coded+under"],
            metric="pr_auc",
            tuning={"evaluations": 2, "folds": 2},
            resampling={"kind": "time", "column": "day", "folds": 2} if request.param == "time" else {},
        )
        table = replace(imbalanced_table(), set_aside={TIME: np.random.default_rng(0).permutation(150)})
        records = run_cell(plan, table, positive="yes")
    assert {(record["status"], record.get("message")) for record in records.values()} == {("ok", None)}
    return plan, table, {index: without_times(record) for index, record in records.items()}


def test_no_row_outside_the_training_rows_reaches_a_step_a_sampler_or_a_frame(whole_cell):
    plan, table, expected = whole_cell
    cell = cell_for(plan, table)
    # One test row stays as a probe of the fitted pipeline.
    others = np.setdiff1d(np.arange(150), [*cell.train_rows, cell.test_rows[0]])
    values, target = table.values.copy(), table.target.copy()
    values[others, :4] = np.random.default_rng(1).normal(1000, 500, (len(others), 4))
    values[others, 4] = 2
    target[others] = 1 - target[others]
    records = run_cell(plan, replace(table, values=values, target=target), positive="yes")
    for index, before in expected.items():
        after = without_times(records[index])
        for name in ("status", "params", "trace_params", "trace_score", "test_row"):
            assert after.get(name) == before.get(name), (plan.pipelines[index], name)
        assert after["test_row"] == cell.test_rows.tolist()
        assert after["probabilities"][:2] == pytest.approx(before["probabilities"][:2], abs=1e-6)


def test_results_are_the_same_without_a_cache_and_in_another_order(whole_cell):
    plan, table, expected = whole_cell
    records = run_cell(plan, table, order=reversed(expected), cache=Cache(0), positive="yes")
    assert {index: without_times(record) for index, record in records.items()} == expected


def test_scale_and_smote_give_what_the_libraries_do_by_hand():
    random = np.random.default_rng(0)
    target = (random.random(200) < 0.2).astype(int)
    table = table_of(random.normal(size=(200, 3)) * [1, 10, 100] + target[:, None], target)
    smote = {"use": "imblearn.over_sampling.SMOTE", "tune": {"k_neighbors": [4]}}
    learner = {"use": "sklearn.linear_model.LogisticRegression", "calibrate": False}
    plan = plan_of(learners=[learner], steps={"smote": smote}, variants=["scale+smote"])
    cell = cell_for(plan, table)

    def by_hand(fold, train, test):
        scaler = StandardScaler().fit(table.values[train])
        sampler = over_sampling.SMOTE(k_neighbors=4, random_state=cell.seed(fold, smote["use"]))
        model = LogisticRegression().fit(
            *sampler.fit_resample(scaler.transform(table.values[train]), target[train])
        )
        return model.predict_proba(scaler.transform(table.values[test]))

    record = run_cell(plan, table)[0]
    assert record["probabilities"] == pytest.approx(
        by_hand(OUTER_FOLD, cell.train_rows, cell.test_rows).ravel(), abs=1e-5
    )
    errors = [
        np.mean(by_hand(fold, train, test).argmax(axis=1) != target[test])
        for fold, (train, test) in enumerate(cell.inner_folds(3))
    ]
    assert record["inner_score"] == pytest.approx(np.mean(errors))


def test_learners_share_a_steps_work_on_the_inner_folds(tmp_path):
    clip = {"use": "outside.Clip", "params": {"log": str(tmp_path / "fits")}}
    run_cell(plan_of(learners=["rpart", "rbfsvm"], steps={"clip": clip}, variants=["clip"]), mixed_table())
    assert (tmp_path / "fits").read_text().split().count("48") == 3


def test_steps_run_as_written_but_the_papers_keep_their_order():
    plan = plan_of(steps=STEPS, variants=["smote+scale", "scale+smote", "fil+clip+ro"])
    assert [each.variant for each in plan.pipelines] == ["smote+scale", "scale+smote", "ro+clip+fil"]
