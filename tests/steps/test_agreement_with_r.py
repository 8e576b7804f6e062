import numpy as np
import pytest

from bench.steps import ImportanceFilter, OutlierRemoval
from tests.support import reference

# Our stated departure. In these classes at least h rows share one value at alpha 0.5 (petal width,
# insulin, rectangularity). R drops all their other rows; we keep them whole, so they are compared apart.
EXACT_FITS = {"iris": [(0.5, "csetosa")], "pima": [(0.5, "cpos")], "vehicle": [(0.5, "cbus")]}


@pytest.mark.parametrize("dataset", ["iris", "crabs", "pima", "vehicle"])
def test_removed_rows_overlap_those_of_r(dataset):
    X, y, _ = reference.table(dataset)
    shared_rows = all_rows = 0
    whole = []
    for row in reference.expected("outliers", dataset).itertuples():
        step = OutlierRemoval(row.alpha, 1)
        ours = set(np.flatnonzero(step.fit_predict(X, y) == -1))
        whole += [(row.alpha, label) for label in step.whole_classes_]
        theirs = {
            int(index) for index in row.always_removed.split() if y[int(index)] not in step.whole_classes_
        }
        shared_rows += len(ours & theirs)
        all_rows += len(ours | theirs)
    assert shared_rows / all_rows >= 0.8
    assert whole == EXACT_FITS.get(dataset, [])


@pytest.mark.parametrize("dataset", reference.TABLES)
def test_importances_agree_with_r(dataset):
    X, y, _ = reference.table(dataset)
    theirs = reference.expected("importance", dataset).set_index("variable").importance[X.columns]
    ours = ImportanceFilter(1, 1).fit(X, y).importances_
    assert np.corrcoef(ours, theirs)[0, 1] >= 0.95
    assert ours.max() == pytest.approx(theirs.max(), rel=0.15)
