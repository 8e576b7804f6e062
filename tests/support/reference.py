"""R's results in ../shared/reference."""

import pandas as pd

from tests.support.needs import shared

TABLES = ["iris", "crabs", "pima", "sonar", "vehicle", "shuttle"]


def table(name):
    frame = pd.read_csv(shared(f"reference/tables/{name}.csv"))
    return frame.drop(columns=["class", "fold"]), frame["class"].to_numpy(), frame["fold"].to_numpy()


def expected(file, dataset):
    frame = pd.read_csv(shared(f"reference/{file}.csv"))
    return frame[frame.dataset == dataset]
