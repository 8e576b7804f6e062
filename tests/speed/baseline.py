"""The first paper's protocol as one would write it with scikit-learn and scikit-optimize.

Where the two differ, it takes the cheaper way: impurity importance, no probabilities, no storing.
"""

import time
from functools import cache

import numpy as np
from scipy.stats import chi2, qmc
from sklearn.covariance import MinCovDet
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from skopt import gp_minimize

FOLDS, INITIAL, STEPS = 3, 10, 40
# Tuned parameters, and the estimator at a point of the unit cube.
LEARNERS = {
    "lda": (0, LinearDiscriminantAnalysis),
    "qda": (0, QuadraticDiscriminantAnalysis),
    "multinom": (0, lambda: LogisticRegression(C=np.inf, max_iter=100)),
    "naiveBayes": (0, GaussianNB),
    "rbfsvm": (
        2,
        lambda a, b: make_pipeline(StandardScaler(), SVC(C=2 ** (20 * a - 10), gamma=2 ** (20 * b - 10))),
    ),
    "nnet": (
        1,
        lambda a: MLPClassifier((3,), "logistic", solver="lbfgs", max_iter=100, alpha=0.001 + 0.099 * a),
    ),
    "rpart": (
        2,
        lambda a, b: DecisionTreeClassifier(ccp_alpha=0.001 + 0.099 * a, min_samples_split=5 + round(45 * b)),
    ),
    "randomForest": (1, lambda a: RandomForestClassifier(100 + round(1900 * a))),
    "own": (1, lambda a: KNeighborsClassifier(1 + round(29 * a))),
}


def step_parameters(variant):
    return ("ro" in variant) + ("fil" in variant)


def _inliers(X, alpha):
    try:
        return MinCovDet(support_fraction=alpha).fit(X).dist_ < chi2.ppf(0.975, X.shape[1])
    except ValueError:
        return np.ones(len(X), bool)


def preprocess(variant, point, X, y, test, truth):
    if "ro" in variant:
        kept = np.ones(len(y), bool)
        for label in np.unique(y):
            kept[y == label] = _inliers(X[y == label], 0.5 + 0.5 * point[0])
        X, y = X[kept], y[kept]
    if "pca" in variant:
        rotation = make_pipeline(StandardScaler(), PCA()).fit(X)
        X, test = rotation.transform(X), rotation.transform(test)
    if "fil" in variant:
        ranking = np.argsort(-RandomForestClassifier(1000).fit(X, y).feature_importances_)
        best = ranking[: round((0.7 + 0.3 * point[-1]) * len(ranking))]
        X, test = X[:, best], test[:, best]
    return X, y, test, truth


def error(learner, point, X, y, test, truth):
    try:
        return 1 - LEARNERS[learner][1](*point).fit(X, y).score(test, truth)
    except (ValueError, np.linalg.LinAlgError):
        return 1.0


def inner_folds(X, y):
    splits = KFold(FOLDS, shuffle=True, random_state=0).split(X)
    return [(X[train], y[train], X[test], y[test]) for train, test in splits]


def minimise(objective, q):
    options = {"n_initial_points": INITIAL * q, "initial_point_generator": "lhs", "acq_func": "EI"}
    return gp_minimize(
        objective, [(0.0, 1.0)] * q, n_calls=(INITIAL + STEPS) * q, random_state=0, **options
    ).x


def cpu_seconds(call, *arguments):
    started = time.process_time()
    value = call(*arguments)
    return time.process_time() - started, value


def whole_job(learner, variant, X, y):
    """Everything, with nothing scaled up."""
    own, folds = LEARNERS[learner][0], inner_folds(X, y)

    def fold_error(point, fold):
        return error(learner, point[:own], *preprocess(variant, point[own:], *fold))

    best = minimise(
        lambda point: np.mean([fold_error(point, fold) for fold in folds]), own + step_parameters(variant)
    )
    fold_error(best, (X, y, *folds[0][2:]))


@cache
def tuner_seconds(q):
    """One whole search on an objective that costs nothing."""
    random = np.random.default_rng(0)

    def bowl(point):
        return np.sum((np.array(point) - 0.3) ** 2) + random.normal(0, 0.02)

    return cpu_seconds(minimise, bowl, q)[0] if q else 0.0


def sampled_jobs(learners, variant, X, y):
    """Each learner's job, scaled up from one point of a Latin hypercube on each inner fold."""
    points, seconds = qmc.LatinHypercube(4, scramble=False, rng=0).random(FOLDS), dict.fromkeys(learners, 0.0)
    for point, fold in zip(points, inner_folds(X, y), strict=True):
        in_steps, processed = cpu_seconds(preprocess, variant, point[2:], *fold)
        for learner in learners:
            seconds[learner] += (
                in_steps + cpu_seconds(error, learner, point[: LEARNERS[learner][0]], *processed)[0]
            )
    sizes = {learner: LEARNERS[learner][0] + step_parameters(variant) for learner in learners}
    return {
        learner: seconds[learner] * ((INITIAL + STEPS) * q + 1 / FOLDS) + tuner_seconds(q)
        for learner, q in sizes.items()
    }
