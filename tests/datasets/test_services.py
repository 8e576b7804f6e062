"""UCI and OpenML, against a loopback server that gives their documented replies."""

import hashlib
import json

import pandas as pd
import pytest

from bench._datasets.prepare import describe, fetch
from bench._datasets.table import Table
from bench._errors import InputError
from bench._sources.errors import UnavailableError
from bench._sources.spec import DatasetSpec

UCI = "https://archive.ics.uci.edu"
OPENML = "https://www.openml.org/api/v1/json"
CSV = b"ID,size,grade,colour,kind,price\n1,1.5,1,red,a,x\n2,2.5,2,NaN,b,y\n3,NaN,1,blue,a,y\n"
ARFF = b"""@relation r
@attribute row numeric
@attribute grade {1,2}
@attribute kind {a,b}
@attribute size real
@data
1,1,a,1.5
2,2,b,?
3,1,a,3.5
"""


def as_json(content):
    return json.dumps(content).encode()


def offer_uci(site, **changes):
    kinds = [
        ("ID", "ID", "Integer"),
        ("size", "Feature", "Continuous"),
        ("grade", "Feature", "Categorical"),
        ("colour", "Feature", "Categorical"),
        ("kind", "Target", "Categorical"),
        ("price", "Feature", "Binary"),
    ]
    data = {
        "uci_id": 17,
        "name": "Things",
        "data_url": f"{UCI}/static/public/17/data.csv",
        "target_col": ["kind"],
        "variables": [dict(zip(("name", "role", "type"), kind, strict=True)) for kind in kinds],
    }
    site.answer(f"{UCI}/api/dataset?id=17", as_json({"status": 200, "data": data | changes}))
    site.answer(data["data_url"], (308, b"", {"Location": f"{UCI}/api/static/public/17/data.csv"}))
    site.answer(f"{UCI}/api/static/public/17/data.csv", CSV)


def offer_openml(site, number, **changes):
    about = {
        "id": str(number),
        "name": f"Set {number}",
        "url": f"https://api.openml.org/data/v1/download/9{number}/set.arff",
        "parquet_url": f"https://data.openml.org/datasets/0000/{number}/dataset_{number}.pq",
        "md5_checksum": hashlib.md5(ARFF).hexdigest(),
        "default_target_attribute": "kind",
        "row_id_attribute": "row",
        "licence": "Public",
        "status": "active",
    }
    site.answer(f"{OPENML}/data/{number}", as_json({"data_set_description": about | changes}))
    site.answer(arff_url(number), ARFF)
    return about


def arff_url(number):
    return f"https://www.openml.org/data/v1/download/9{number}/set.arff"


def test_uci_roles_and_types_are_followed(home, site):
    offer_uci(site)
    [summary] = fetch(DatasetSpec(uci=17), home)
    table = Table.read(home.table(summary.content_hash))
    assert table.columns == ("size", "grade", "colour", "price")
    assert table.levels == (None, ("1", "2"), ("blue", "red"), ("x", "y"))
    assert (summary.class_counts, summary.missing_cells) == ({"a": 2, "b": 1}, 2)
    assert describe(DatasetSpec(uci=17), home) == [summary]


def test_one_of_several_uci_targets_must_be_chosen_and_the_others_go(home, site):
    offer_uci(site, target_col=["kind", "price"])
    with pytest.raises(InputError, match=r"'kind', 'price'. Set `target`"):
        fetch(DatasetSpec(uci=17), home)
    [summary] = fetch(DatasetSpec(uci=17, target="price"), home)
    assert Table.read(home.table(summary.content_hash)).columns == ("size", "grade", "colour")


def test_a_uci_set_without_a_csv_points_to_another_route(home, site):
    offer_uci(site, data_url=None)
    with pytest.raises(InputError, match=r"url: ..., member"):
        fetch(DatasetSpec(uci=17), home)
    site.answer(f"{UCI}/api/dataset?id=192", as_json({"status": 200, "data": {"name": "B", "data_url": ""}}))
    with pytest.raises(InputError, match=r"catalog's breast-tissue"):
        fetch(DatasetSpec(uci=192), home)


@pytest.mark.parametrize("http_status", [200, 404])
def test_an_unknown_uci_id_is_the_users_mistake(http_status, home, site):
    site.answer(f"{UCI}/api/dataset?id=9", (http_status, as_json({"status": 404, "message": "Not here"}), {}))
    with pytest.raises(InputError, match=r"Not here.*Check `uci`"):
        fetch(DatasetSpec(uci=9), home)


def test_uci_can_describe_a_set_and_fail_to_send_it(home, site):
    offer_uci(site)
    site.answer(f"{UCI}/static/public/17/data.csv", (502, b"", {}))
    with pytest.raises(UnavailableError, match=r"uci-17: .*data.csv.*502"):
        fetch(DatasetSpec(uci=17), home)
    assert describe(DatasetSpec(uci=17), home)[0].content_hash is None


@pytest.mark.parametrize("body", [b"[]", b'{"status": 200}', b'{"status": 2'])
def test_a_reply_that_is_not_as_documented_is_not_cached(body, home, site):
    site.answer(f"{UCI}/api/dataset?id=17", body)
    with pytest.raises(UnavailableError, match=r"not the JSON"):
        fetch(DatasetSpec(uci=17), home)
    assert not list(home.data.rglob("*"))


def test_an_openml_set_is_read_from_its_arff_once(home, site):
    offer_openml(site, 31, status="deactivated")
    [summary] = fetch(DatasetSpec(openml=31), home)
    assert Table.read(home.table(summary.content_hash)).columns == ("grade", "size")
    assert (summary.licence, summary.caveats) == ("Public", ("OpenML lists this version as deactivated.",))
    assert fetch(DatasetSpec(openml=31), home) == [summary]
    assert site.requests.count(arff_url(31)) == 1


@pytest.mark.parametrize("arff", [(404, b"", {}), ARFF.replace(b"1.5", b"1.6")], ids=["gone", "wrong md5"])
def test_openmls_parquet_copy_stands_in_and_gives_the_same_table(arff, home, site, read):
    about = offer_openml(site, 31)
    site.answer(arff_url(31), arff)
    frame = pd.DataFrame(
        {"row": [1, 2, 3], "grade": [1, 2, 1], "kind": list("aba"), "size": [1.5, None, 3.5]}
    )
    site.answer(about["parquet_url"], frame.to_parquet())
    features = [{"name": "grade", "data_type": "nominal"}, {"name": "size", "data_type": "numeric"}]
    site.answer(f"{OPENML}/data/features/31", as_json({"data_features": {"feature": features}}))
    [summary] = fetch(DatasetSpec(openml=31), home)
    assert summary.content_hash == read(ARFF, target="kind", drop=["row"]).hash
    assert describe(DatasetSpec(openml=31), home) == [summary]


def test_an_openml_error_is_quoted_and_not_retried(home, site):
    error = as_json({"error": {"code": "111", "message": "Unknown dataset"}})
    site.answer(f"{OPENML}/data/5", (412, error, {}))
    with pytest.raises(InputError, match=r"Unknown dataset"):
        fetch(DatasetSpec(openml=5), home)
    assert len(site.requests) == 1


def test_a_suite_expands_and_names_every_member_that_fails(home, site):
    suite = DatasetSpec(openml_suite=99)
    assert [summary.name for summary in describe(suite, home)] == ["openml-suite-99"]
    site.answer(f"{OPENML}/study/99", as_json({"study": {"data": {"data_id": ["1", "2", "3"]}}}))
    offer_openml(site, 1, name="Credit G")
    for number in (2, 3):
        offer_openml(site, number, name="twin")
        site.answer(arff_url(number), (404, b"", {}), ARFF)
    with pytest.raises(UnavailableError, match=r"twin-2: .*404.*\ntwin-3: .*404"):
        fetch(suite, home)
    assert [summary.rows for summary in describe(suite, home)] == [3, 0, 0]
    assert [(summary.name, summary.rows) for summary in fetch(suite, home)] == [
        ("credit-g", 3),
        ("twin-2", 3),
        ("twin-3", 3),
    ]
