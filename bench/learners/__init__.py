"""The eight learners of Bischl, Schiffner and Weihs, as scikit-learn classifiers.

Each behaves as the R function in its docstring does. They take arrays, or data frames whose
non-numeric columns are categories, and accept missing values.
"""

from bench._methods.learners.discriminant import LDA, QDA
from bench._methods.learners.naive_bayes import NaiveBayes
from bench._methods.learners.networks import Multinom, NNet
from bench._methods.learners.rbfsvm import RBFSVM
from bench._methods.learners.trees import RandomForest, RPart

__all__ = ["LDA", "QDA", "RBFSVM", "Multinom", "NNet", "NaiveBayes", "RPart", "RandomForest"]
