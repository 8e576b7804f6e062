"""The three pre-processing steps of Bischl, Schiffner and Weihs, as scikit-learn estimators.

They take arrays, or data frames whose non-numeric columns are categories, and accept missing values.
"""

from bench.steps._filter import ImportanceFilter
from bench.steps._outliers import OutlierRemoval
from bench.steps._pca import PrincipalComponents

__all__ = ["ImportanceFilter", "OutlierRemoval", "PrincipalComponents"]
