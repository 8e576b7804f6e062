"""OpenML's tasks and suites on a loopback mirror.

The replies follow the source of OpenML's server (github.com/openml/OpenML, in openml_OS): the example of
GET /task/{id} in its API description, the template study-get.tpl.php, and core/MY_Api_Model.php, which
turns XML into JSON and sends every error with status 412.
"""

import csv
import gzip
import hashlib
import json
import re

import numpy as np
import pytest

import bench
from bench import _limits as limits
from bench._datasets.prepare import describe, fetch
from bench._errors import InputError
from bench._runs.planning.fetching import described_datasets, fetched_datasets
from bench._runs.request import new_request
from bench._sources.errors import UnavailableError
from bench._sources.spec import DatasetSpec
from bench._study.loading import load_study
from tests.support.needs import shared
from tests.support.studies import compute, rows, write_study

API = "https://www.openml.org/api/v1/json"
CLASSIFICATION, REGRESSION = "Supervised Classification", "Supervised Regression"
ROWS = 24
VALUES = np.random.default_rng(0).normal(size=ROWS).round(3)
# As a task's target, `stars` has so few values that it would pass for classes.
ARFF = (
    "@relation r\n@attribute x numeric\n@attribute kind {a,b}\n@attribute stars numeric\n@data\n"
    + "".join(f"{x},{'ab'[row % 2]},{row % 3}\n" for row, x in enumerate(VALUES))
)
# Two repeats of three folds.
TEST_ROWS = [
    sorted(fold.tolist())
    for seed in (1, 2)
    for fold in np.split(np.random.default_rng(seed).permutation(ROWS), 3)
]
SPLITS = (
    "@relation r_splits\n\n@attribute type {TRAIN,TEST}\n@attribute rowid numeric\n"
    "@attribute repeat numeric\n@attribute fold numeric\n\n@data\n"
) + "".join(
    f"{'TEST' if row in test else 'TRAIN'},{row},{split // 3},{split % 3}\n"
    for split, test in enumerate(TEST_ROWS)
    for row in reversed(range(ROWS))
)


def answer(site, route, **content):
    site.answer(f"{API}/{route}", json.dumps(content).encode())


def data_url(number):
    return f"https://www.openml.org/data/v1/download/{number}/set.arff"


def splits_url(number):
    return f"https://www.openml.org/api_splits/get/{number}/Task_{number}_splits.arff"


def offer_data(site, number, name, arff=ARFF, target="stars"):
    about = {
        "id": str(number),
        "name": name,
        "url": data_url(number),
        "md5_checksum": hashlib.md5(arff.encode()).hexdigest(),
        "default_target_attribute": target,
    }
    answer(site, f"data/{number}", data_set_description=about)
    site.answer(data_url(number), arff.encode())


def offer_task(site, number, data, kind=CLASSIFICATION, target="kind"):
    procedure = {
        "type": "crossvalidation",
        "data_splits_url": splits_url(number).replace("www", "api"),
        "parameter": [{"name": "number_repeats", "value": "2"}, {"name": "percentage"}],
    }
    inputs = [
        {"name": "source_data", "data_set": {"data_set_id": str(data), "target_feature": target}},
        {"name": "estimation_procedure", "estimation_procedure": procedure},
        {"name": "cost_matrix", "cost_matrix": []},
    ]
    answer(site, f"task/{number}", task={"task_id": str(number), "task_type": kind, "input": inputs})
    site.answer(splits_url(number), SPLITS.encode())


def offer_suite(site, data_ids, task_ids):
    members = {"data": {"data_id": list(map(str, data_ids))}, "tasks": {"task_id": list(map(str, task_ids))}}
    answer(site, "study/7", study={"id": "7", "main_entity_type": "task", **members})


@pytest.fixture
def task(site):
    offer_data(site, 1, "First")
    offer_task(site, 11, 1)
    return DatasetSpec(openml_task=11)


@pytest.fixture
def suite(site, task):
    offer_data(site, 2, "Prices")
    offer_task(site, 12, 2, REGRESSION, "stars")
    offer_data(site, 3, "Broken", ARFF + "1,c,1\n")
    offer_data(site, 4, "Last", ARFF.replace(",a,", ",b,", 1))
    offer_task(site, 13, 3)
    offer_task(site, 14, 4)
    offer_suite(site, [1, 2, 3, 4], [14, 13, 12, 11])
    return {"openml_suite": 7}


def chosen_for(home, tmp_path, entry, lister=fetched_datasets, **options):
    study = write_study(tmp_path / "study", datasets=[entry])
    arguments = [home, new_request(home, study, **options), load_study(study)]
    found = lister(*arguments, print) if lister is fetched_datasets else lister(*arguments)
    return {each.summary.name: each.skipped or each.selected for each in found}


def test_the_official_test_rows_are_the_ones_scored_and_another_kind_of_task_is_listed(
    home, tmp_path, site, suite
):
    offer_task(site, 12, 2, "Clustering")
    study = write_study(tmp_path / "study", datasets=[suite])
    compute(home, study, datasets=["first", "prices"])
    scored = rows("SELECT iteration, test_row, truth FROM predictions ORDER BY ALL")
    assert scored == [(split, row, "ab"[row % 2]) for split, test in enumerate(TEST_ROWS) for row in test]
    [(name, reason)] = rows("SELECT dataset, skipped FROM run_datasets WHERE skipped IS NOT NULL")
    assert name == "prices"
    assert "Clustering" in reason


def test_a_task_has_its_own_target_and_is_downloaded_once(home, site, task):
    [summary] = fetch(task, home)
    assert (summary.class_counts, summary.official_splits) == ({"a": 12, "b": 12}, 6)
    assert fetch(task, home) == describe(task, home) == [summary]
    assert site.requests.count(splits_url(11)) == 1


def test_a_task_can_take_the_studys_splits(home, site, task):
    [summary] = fetch(DatasetSpec(openml_task=11, splits="study"), home)
    assert summary.content_hash == fetch(DatasetSpec(openml=1, target="kind"), home)[0].content_hash
    assert splits_url(11) not in site.requests


def test_a_regression_task_is_known_by_its_type(home, suite):
    [summary] = fetch(DatasetSpec(openml_task=12), home)
    assert (summary.task, summary.target_range) == ("regression", (0, 2))


@pytest.mark.parametrize("body", [SPLITS[:-12], SPLITS[: SPLITS.rindex("T", 0, -12)], "no,splits\n1,2\n"])
def test_cut_off_splits_are_not_used_or_cached(body, home, site, task):
    site.answer(splits_url(11), body.encode(), SPLITS.encode())
    with pytest.raises(UnavailableError, match="does not hold the task's splits"):
        fetch(task, home)
    assert fetch(task, home)[0].official_splits == 6


@pytest.mark.parametrize(
    "body",
    [
        b'{"error":{"code":"107","message":"Database connection error. Usually due to high server load."}}',
        b"<oml:error><oml:code>107</oml:code><oml:message>Database connection error</oml:message>",
    ],
)
def test_high_load_is_waited_out(body, home, site, task):
    site.replies[f"{API}/task/11"][:0] = [(412, body, {})] * 2
    lines = []
    assert fetch(task, home, on_progress=lines.append)[0].rows == ROWS
    assert sum("Database connection error" in line for line in lines) == 2


def test_a_suite_can_take_the_studys_splits_and_leaves_out_what_cannot_be_run(home, site, suite):
    first, prices, broken, last = fetch(DatasetSpec(**suite, splits="study"), home)
    assert first.content_hash == fetch(DatasetSpec(openml=1), home)[0].content_hash
    assert (first.official_splits, last.rows) == (0, ROWS)
    assert (first.task, prices.task) == ("classification", "regression")
    assert "line 30: 'kind' is 'c'" in broken.left_out
    assert "{openml: 3}" in broken.left_out


def test_a_suite_narrowed_to_a_member_downloads_only_that(home, tmp_path, site, suite):
    assert chosen_for(home, tmp_path, suite, described_datasets, datasets=["last"]) == {
        "openml-suite-7": False
    }
    chosen = chosen_for(home, tmp_path, suite, datasets=["last"])
    assert chosen == {"first": False, "prices": False, "broken": False, "last": True}
    assert [url for url in site.requests if url.endswith(".arff")] == [data_url(4), splits_url(14)]
    assert chosen_for(home, tmp_path, suite, described_datasets, datasets=["last"]) == chosen
    with pytest.raises(InputError, match="Did you mean 'last'"):
        chosen_for(home, tmp_path, suite, datasets=["lasst"])


def test_members_that_arrived_are_used_if_others_may_be_skipped(home, tmp_path, site, suite):
    site.answer(data_url(1), (404, b"", {}))
    chosen = chosen_for(home, tmp_path, suite, skip_unavailable=True)
    assert chosen["last"] is True
    assert "404" in chosen["first"]
    assert "'kind' is 'c'" in chosen["broken"]


def test_a_member_too_wide_for_the_learners_is_left_out(home, tmp_path, site, suite, monkeypatch):
    monkeypatch.setattr(limits, "CODED_WIDTH", 10)
    offer_data(site, 4, "Last", re.sub(r"(\d)\.(\d)\d*", r"\1_of_\2", ARFF.replace("x numeric", "x string")))
    offer_task(site, 12, 2, "Clustering")
    fetch(DatasetSpec(**suite), home)
    forecast = bench.plan(write_study(tmp_path / "study", datasets=[suite]))
    assert forecast.jobs == 6
    assert any(warning.startswith("last: left out: one-hot") for warning in forecast.warnings)


def test_openmls_recorded_regression_set_is_known_in_a_suite_without_tasks(home, site, task):
    description = gzip.decompress(shared("cases/openml-suite/api-v1-jd-561.json.gz").read_bytes())
    site.answer(f"{API}/data/561", description)
    arff = gzip.decompress(shared("cases/openml-suite/data-v1-dl-52739.arff.gz").read_bytes())
    site.answer(json.loads(description)["data_set_description"]["url"], arff)
    answer(site, "study/7", study={"data": {"data_id": ["561", "1"]}})
    cpu, first = fetch(DatasetSpec(openml_suite=7), home)
    assert (cpu.task, cpu.rows) == ("regression", 209)
    assert first.rows == ROWS


def test_tabarenas_list_has_51_members_of_both_tasks(home, site):
    with shared("cases/openml-suite/tabarena_dataset_metadata.csv").open() as file:
        members = list(csv.DictReader(file))
    for each in members:
        offer_data(site, each["dataset_id"], each["openml_dataset_name"])
        kind = REGRESSION if each["problem_type"] == "regression" else CLASSIFICATION
        offer_task(site, each["task_id"], each["dataset_id"], kind, "stars")
    offer_suite(site, [each["dataset_id"] for each in members], [each["task_id"] for each in members])
    summaries = fetch(DatasetSpec(openml_suite=7), home)
    assert [summary.official_splits for summary in summaries] == [6] * 51
    assert sum(summary.task == "regression" for summary in summaries) == 13
