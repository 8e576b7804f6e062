"""The learners and steps that a study can name, with the papers' settings."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from bench._methods.ranges import Range

STEPS = ("ro", "pca", "fil")
PAPER_VARIANTS = ("none", "ro", "pca", "fil", "ro+pca", "ro+fil", "pca+fil", "ro+pca+fil")
AUTO = "auto"

# Part of every key of a job that uses the method. Raise a number when a change alters results;
# only those jobs are then computed again. `job` covers splits, coding and metrics.
REVISIONS = {
    "job": 1,
    "ro": 1,
    "pca": 1,
    "fil": 1,
    "kriging": 1,
    "skopt": 1,
    "random": 1,
    "bench.learners.LDA": 1,
    "bench.learners.QDA": 1,
    "bench.learners.Multinom": 1,
    "bench.learners.NaiveBayes": 1,
    "bench.learners.RBFSVM": 1,
    "bench.learners.NNet": 1,
    "bench.learners.RPart": 1,
    "bench.learners.RandomForest": 1,
    "bench.learners._logistic.SethiaLogistic": 1,
}


@dataclass(frozen=True)
class LearnerSettings:
    estimator: str
    fixed: dict[str, Any] = field(default_factory=dict)
    space: dict[str, Range] = field(default_factory=dict)


_SVM_RANGE = Range(low=2.0**-10, high=2.0**10, log=True)
_SMALL_FOREST = {"n_estimators": 10, "min_samples_leaf": 7}

LEARNERS = {
    "lda": LearnerSettings("bench.learners.LDA"),
    "qda": LearnerSettings("bench.learners.QDA"),
    "multinom": LearnerSettings("bench.learners.Multinom"),
    "naiveBayes": LearnerSettings("bench.learners.NaiveBayes"),
    "rbfsvm": LearnerSettings("bench.learners.RBFSVM", space={"C": _SVM_RANGE, "sigma": _SVM_RANGE}),
    "nnet": LearnerSettings("bench.learners.NNet", space={"decay": Range(low=0.001, high=0.1)}),
    "rpart": LearnerSettings(
        "bench.learners.RPart", space={"cp": Range(low=0.001, high=0.1), "minsplit": Range(low=5, high=50)}
    ),
    "randomForest": LearnerSettings(
        "bench.learners.RandomForest", space={"ntree": Range(low=100, high=2000)}
    ),
    "gaussian_nb": LearnerSettings("sklearn.naive_bayes.GaussianNB"),
    "lda_svd": LearnerSettings("sklearn.discriminant_analysis.LinearDiscriminantAnalysis", {"solver": "svd"}),
    "knn": LearnerSettings("sklearn.neighbors.KNeighborsClassifier", {"n_neighbors": 5}),
    "adaboost": LearnerSettings(
        "sklearn.ensemble.AdaBoostClassifier", {"n_estimators": 50, "learning_rate": 1.0}
    ),
    "gradient_boosting": LearnerSettings(
        "sklearn.ensemble.GradientBoostingClassifier", {"n_estimators": 100, "learning_rate": 0.1}
    ),
    "decision_tree": LearnerSettings("sklearn.tree.DecisionTreeClassifier", {"min_samples_leaf": 7}),
    "random_forest_10": LearnerSettings("sklearn.ensemble.RandomForestClassifier", _SMALL_FOREST),
    "extra_trees": LearnerSettings("sklearn.ensemble.ExtraTreesClassifier", _SMALL_FOREST),
    "logistic": LearnerSettings("bench._methods.learners.logistic.SethiaLogistic"),
    "linear_svm": LearnerSettings("sklearn.svm.LinearSVC", {"C": 1.0}),
}


def steps_of(variant: str) -> tuple[str, ...]:
    """The steps that a variant may use."""
    return STEPS if variant == AUTO else tuple(step for step in STEPS if step in variant.split("+"))
