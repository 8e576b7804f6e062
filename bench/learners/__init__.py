"""The eight learners of Bischl, Schiffner and Weihs, as scikit-learn classifiers.

Each behaves as the R function in its docstring does. They take arrays, or data frames whose
non-numeric columns are categories, and accept missing values.
"""

from bench._methods.learners.lda import LDA
from bench._methods.learners.multinom import Multinom
from bench._methods.learners.naive_bayes import NaiveBayes
from bench._methods.learners.nnet import NNet
from bench._methods.learners.qda import QDA
from bench._methods.learners.random_forest import RandomForest
from bench._methods.learners.rbfsvm import RBFSVM
from bench._methods.learners.rpart import RPart

__all__ = ["LDA", "QDA", "RBFSVM", "Multinom", "NNet", "NaiveBayes", "RPart", "RandomForest"]
