import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from bench import learners, steps


@pytest.mark.parametrize(
    "estimator",
    [
        *(getattr(learners, name)() for name in learners.__all__),
        steps.PrincipalComponents(),
        steps.ImportanceFilter(),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_own_checks_pass(estimator):
    known = {
        "check_classifiers_train": "as in ksvm and SVC, the vote can differ from Platt's likeliest class"
    }
    is_svm = isinstance(estimator, learners.RBFSVM)
    outcomes = check_estimator(estimator, on_fail=None, expected_failed_checks=known if is_svm else None)
    assert {each["check_name"]: each["exception"] for each in outcomes if each["status"] == "failed"} == {}


def test_a_pipeline_takes_a_frame_with_categories_and_missing_values():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"size": random.normal(size=120), "noise": random.normal(size=120)})
    frame["colour"] = random.choice(["red", "green", "blue"], 120)
    frame.loc[:3, "noise"] = np.nan
    pipeline = make_pipeline(steps.PrincipalComponents(), steps.ImportanceFilter(0.7, 0), learners.RPart())
    assert cross_val_score(pipeline, frame, np.where(frame.colour == "green", "yes", "no")).min() == 1
