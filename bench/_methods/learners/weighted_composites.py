"""Composites that take `sample_weight` as a plain estimator does. Model files may hold these classes."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn import config_context
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest

from bench._arrays import Array, Floats


class WeightedPipeline(Pipeline):
    """A pipeline that passes `sample_weight` through its samplers to its last step."""

    def fit(self, X: Any, y: Any = None, sample_weight: Floats | None = None) -> Self:
        with config_context(enable_metadata_routing=False):
            for _, step in self.steps[:-1]:
                if hasattr(step, "fit_resample"):
                    before = X, y
                    X, y = step.fit_resample(X, y)
                    if sample_weight is not None:
                        sample_weight = _after_sampling(step, before, (X, y), sample_weight)
                elif hasattr(step, "fit_transform"):
                    X = step.fit_transform(X, y)
                elif step not in (None, "passthrough"):
                    X = step.fit(X, y).transform(X)
            self.steps[-1][1].fit(X, y, sample_weight=sample_weight)
        return self

    def get_metadata_routing(self) -> Any:
        """Request the weights for the pipeline itself, and not for its steps."""
        request = MetadataRequest(owner=type(self).__name__)
        request.fit.add_request(param="sample_weight", alias=True)
        return request


class _ByClass:
    """A mixin that turns on metadata routing, the only way in which multiclass wrappers pass on weights."""

    def fit(self, X: Any, y: Any, sample_weight: Floats | None = None) -> Self:
        with config_context(enable_metadata_routing=True):
            super().fit(X, y, sample_weight=sample_weight)  # type: ignore[misc]
        return self


class WeightedOneVsRest(_ByClass, OneVsRestClassifier):
    """A OneVsRestClassifier that takes `sample_weight`."""


class WeightedOneVsOne(_ByClass, OneVsOneClassifier):
    """A OneVsOneClassifier that takes `sample_weight`."""


def _after_sampling(sampler: Any, before: tuple[Any, Any], after: tuple[Any, Any], weights: Floats) -> Floats:
    """Return the weights after resampling: a kept row's own, and for a new row its class's mean."""
    import pandas as pd

    kept = getattr(sampler, "sample_indices_", None)
    if kept is not None and len(kept) == len(after[1]):
        return np.asarray(weights[kept])
    given = pd.Series(weights)
    of_row = given.groupby(_row_hashes(*before)).mean().reindex(_row_hashes(*after)).to_numpy()
    of_class = given.groupby(np.asarray(before[1])).mean().reindex(np.asarray(after[1])).to_numpy()
    return np.asarray(np.where(np.isnan(of_row), of_class, of_row))


def _row_hashes(X: Any, y: Any) -> Array:
    """Hash each row together with its label."""
    import pandas as pd

    # A random projection tells sparse rows apart without making them dense.
    rows = pd.DataFrame(X @ np.random.default_rng(0).random(X.shape[1]) if issparse(X) else X)
    hashes = pd.util.hash_pandas_object(rows, index=False).to_numpy()
    return np.asarray(hashes + pd.util.hash_array(np.asarray(y)))
