"""A model gives labels back as what they were."""

import pytest

from bench._task.classification import typed_labels


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (("-1", "10"), [-1, 10]),
        (("FALSE", "TRUE"), [False, True]),
        (("0.0", "1.5"), [0.0, 1.5]),
        (("01", "2"), ["01", "2"]),
        (("2.1", "2.10"), ["2.1", "2.10"]),
    ],
)
def test_labels_come_back_as_what_they_were(labels, expected):
    assert repr(typed_labels(labels, are_strings=False).tolist()) == repr(expected)
