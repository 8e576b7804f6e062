"""A small new method: a linear model on random Fourier features (Rahimi and Recht 2007)."""

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


class _RandomFeatures(BaseEstimator):
    """`gamma` is the kernel's inverse width for one column, and `penalty` the strength of the L2 penalty."""

    def __init__(self, gamma=1.0, penalty=1.0, components=300, random_state=None):
        self.gamma = gamma
        self.penalty = penalty
        self.components = components
        self.random_state = random_state

    def fit(self, X, y):
        features = RBFSampler(
            gamma=self.gamma / X.shape[1], n_components=self.components, random_state=self.random_state
        )
        self.model_ = make_pipeline(StandardScaler(), features, self._linear_model()).fit(X, y)
        return self

    def predict(self, X):
        return self.model_.predict(X)


class Classifier(ClassifierMixin, _RandomFeatures):
    def _linear_model(self):
        return LogisticRegression(C=1 / self.penalty, max_iter=1000)

    @property
    def classes_(self):
        return self.model_.classes_

    def predict_proba(self, X):
        return self.model_.predict_proba(X)


class Regressor(RegressorMixin, _RandomFeatures):
    def _linear_model(self):
        return Ridge(alpha=self.penalty)
