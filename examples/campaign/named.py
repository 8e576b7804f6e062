"""A pipeline that picks its columns by name."""

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler


def logistic():
    money = make_pipeline(SimpleImputer(strategy="median"), FunctionTransformer(np.log1p), StandardScaler())
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["job", "channel"]),
        (money, ["balance"]),
        (StandardScaler(), ["age", "calls"]),
    )
    return Pipeline([("columns", columns), ("clf", LogisticRegression())])
