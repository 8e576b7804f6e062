import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline

from bench.learners import LDA, QDA, RBFSVM, Multinom, NaiveBayes, NNet, RandomForest, RPart
from bench.steps import PrincipalComponents
from tests.support import reference

LEARNERS = {
    "lda": lambda seed: LDA(),
    "qda": lambda seed: QDA(),
    "multinom": lambda seed: Multinom(),
    "naiveBayes": lambda seed: NaiveBayes(),
    "rbfsvm": lambda seed: RBFSVM(C=4, sigma=0.0625),
    "rpart": lambda seed: RPart(cp=0.02, minsplit=15),
    "nnet": lambda seed: NNet(decay=0.01, random_state=seed),
    "randomForest": lambda seed: RandomForest(ntree=300, random_state=seed),
}
RANDOM = {"nnet", "randomForest"}


def mean_error(dataset, learner, variant):
    X, y, folds = reference.table(dataset)
    errors = []
    for seed in range(5 if learner in RANDOM else 1):
        for fold in range(5):
            model = LEARNERS[learner](5 * seed + fold)
            if variant == "pca":
                model = make_pipeline(PrincipalComponents(), model)
            model.fit(X[folds != fold], y[folds != fold])
            errors.append(np.mean(model.predict(X[folds == fold]) != y[folds == fold]))
    return np.mean(errors)


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("dataset", reference.TABLES)
def test_errors_agree_with_r(dataset, learner):
    rows = reference.expected("learner_errors", dataset).query("learner == @learner")
    assert len(rows) == 2
    for row in rows.itertuples():
        if np.isnan(row.error):
            with pytest.raises(ValueError, match="singular"):
                mean_error(dataset, learner, row.variant)
            continue
        if learner in ("lda", "qda", "naiveBayes"):
            tolerance = 1e-5
        elif (learner, dataset) == ("multinom", "sonar"):
            tolerance = 0.05
        else:
            tolerance = 0.015 + 3 * row.sd_over_seeds
        assert mean_error(dataset, learner, row.variant) == pytest.approx(row.error, abs=tolerance), row


# Wrong test rows in all, with row i in fold i mod 5, from R 4.5.3 with MASS, e1071, kernlab and rpart.
WRONG_ROWS_IN_R = {
    load_wine: {"lda": 2, "qda": 1, "naiveBayes": 5, "rbfsvm": 3, "rpart": 17},
    load_breast_cancer: {"lda": 26, "qda": 23, "naiveBayes": 36, "rbfsvm": 14, "rpart": 40},
}


@pytest.mark.parametrize("learner", WRONG_ROWS_IN_R[load_wine])
@pytest.mark.parametrize("load", WRONG_ROWS_IN_R)
def test_errors_on_bundled_data_agree_with_r(load, learner):
    X, y = load(return_X_y=True)
    predicted = cross_val_predict(LEARNERS[learner](0), X, y, cv=PredefinedSplit(np.arange(len(y)) % 5))
    tolerance = 0.015 * len(y) if learner in ("rbfsvm", "rpart") else 0
    assert np.count_nonzero(predicted != y) == pytest.approx(WRONG_ROWS_IN_R[load][learner], abs=tolerance)


def threenorm(rows, p, random):
    a = 2 / np.sqrt(p)
    y = random.integers(2, size=rows)
    first = random.choice([-a, a], size=(rows, 1)) * np.ones(p)
    return random.normal(size=(rows, p)) + np.where(y[:, None] == 0, first, a * (-1) ** np.arange(p)), y


@pytest.mark.parametrize(("p", "r_error"), [(2, 0.11), (6, 0.18), (10, 0.24), (20, 0.31)])
def test_threenorm_defeats_rpart_unless_it_is_rotated(p, r_error):
    random = np.random.default_rng(p)
    plain, rotated = [], []
    for _ in range(20):
        train, test = threenorm(1000, p, random), threenorm(1000, p, random)
        plain.append(1 - RPart().fit(*train).score(*test))
        rotated.append(1 - make_pipeline(PrincipalComponents(), RPart()).fit(*train).score(*test))
    assert np.mean(plain) == pytest.approx(r_error, abs=0.015)
    assert np.mean(rotated) == pytest.approx(0.125, abs=0.015)
