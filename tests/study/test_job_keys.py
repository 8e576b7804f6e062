import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench._study.identity import job_keys, method_hash
from bench._study.loading import load_study
from bench._study.resolving import resolve
from tests.support.studies import write_study

LEARNERS = ["lda", {"use": "knn", "tune": {"weights": ["uniform", "distance"], "p": [1, 2]}}, "rpart"]
USUAL = {"learners": ["rpart"], "variants": ["ro+fil"], "resampling": {"iterations": 1}}


def keys(content="content", **written):
    with tempfile.TemporaryDirectory() as folder:
        file = load_study(write_study(Path(folder), **(USUAL | written)))
        methods = [method_hash(each.pipeline) for each in resolve(file).pipelines]
    study = file.study
    return {
        key
        for method in methods
        for key in job_keys([content] * study.resampling.splits, study.seed, study.resampling, method, {})
    }


@settings(max_examples=20)
@given(st.permutations(range(3)), st.permutations(["none", "pca+ro", "fil"]), st.text("ab <'", min_size=1))
def test_order_and_display_names_are_not_in_a_key(order, variants, name):
    renamed = [
        {"name": f"x{name}", "use": "lda"},
        {"use": "knn", "tune": {"p": [2, 1], "weights": ["distance", "uniform"]}},
        "rpart",
    ]
    shuffled = keys(name="other", learners=[renamed[place] for place in order], variants=variants)
    assert shuffled == keys(learners=LEARNERS, variants=["none", "ro+pca", "fil"])
    assert len(shuffled) == 9


@pytest.mark.parametrize(
    "change",
    [
        {"content": "other"},
        {"seed": 2},
        {"resampling": {"iterations": 1, "test_fraction": 0.3}},
        {"resampling": {"iterations": 1, "stratify": True}},
        {"learners": [{"use": "rpart", "params": {"cp": 0.02}}]},
        {"variants": ["ro"]},
        {"steps": {"ro": {"quantile": 0.99}}},
        {"tuning": {"tuner": "random"}},
        {"tuning": {"folds": 4}},
    ],
    ids=str,
)
def test_all_that_defines_a_job_is_in_its_key(change):
    assert not keys() & keys(**change)


def test_what_a_job_does_not_use_is_not_in_its_key():
    untuned = {"learners": ["lda"], "variants": ["pca"]}
    assert keys(**untuned) == keys(
        **untuned, tuning={"folds": 5}, steps={"ro": {"alpha": 1}}, job_timeout="1h"
    )
    assert keys() < keys(resampling={"iterations": 2})
