"""The three pre-processing steps of Bischl, Schiffner and Weihs, as scikit-learn estimators.

They take arrays, or data frames whose non-numeric columns are categories, and accept missing values.
"""

from bench._methods.steps.fil import ImportanceFilter
from bench._methods.steps.pca import PrincipalComponents
from bench._methods.steps.ro import OutlierRemoval

__all__ = ["ImportanceFilter", "OutlierRemoval", "PrincipalComponents"]
