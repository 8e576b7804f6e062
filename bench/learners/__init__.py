"""The eight learners of Bischl, Schiffner and Weihs, as scikit-learn classifiers.

Each behaves as the R function in its docstring does. They take arrays, or data frames whose
non-numeric columns are categories, and accept missing values.
"""

from bench.learners._bayes import NaiveBayes
from bench.learners._discriminant import LDA, QDA
from bench.learners._networks import Multinom, NNet
from bench.learners._svm import RBFSVM
from bench.learners._trees import RandomForest, RPart

__all__ = ["LDA", "QDA", "RBFSVM", "Multinom", "NNet", "NaiveBayes", "RPart", "RandomForest"]
