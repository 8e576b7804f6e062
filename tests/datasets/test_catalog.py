import csv
import gzip
import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_wine

from bench._datasets.prepare import describe, fetch
from bench._datasets.table import Table
from bench._sources import from_catalog
from bench._sources.catalog import load_catalog
from bench._sources.errors import UnavailableError
from bench._sources.spec import DatasetSpec
from tests.support.mirror import serve_mirror
from tests.support.needs import shared

CATALOG = load_catalog()
# Job keys depend on these, so they never change.
HASHES = json.loads(Path(__file__).with_name("catalog_hashes.json").read_text())
REPACKED = "data/repacked/archive.ics.uci.edu"
NOT_SERVED = ("coronary-heart-surgery", "phoneme", "poker")
SERVED = [name for name, entry in CATALOG.items() if entry.parts and name not in NOT_SERVED]


@pytest.fixture
def mirror(monkeypatch):
    with serve_mirror() as url:
        monkeypatch.setenv("BENCHGRID_MIRROR", url)
        yield


def measured(name):
    def letters(text):
        return re.sub("[^a-z0-9]", "", text.lower())

    with shared("data/datasets.csv").open() as file:
        [row] = [row for row in csv.DictReader(file) if letters(row["name"]) == letters(name)]
    return row


def fetch_one(home, name, **settings):
    [summary] = fetch(DatasetSpec(name=name, **settings), home)
    return summary


def test_the_catalog_holds_the_sets_of_both_papers_with_their_credit():
    papers = [paper for entry in CATALOG.values() for paper in entry.papers]
    assert (papers.count("bischl"), papers.count("sethia")) == (36, 10)
    assert [name for name, entry in CATALOG.items() if not entry.credit] == ["coronary-heart-surgery"]


@pytest.mark.parametrize("name", SERVED)
def test_a_set_has_the_measured_shape(name, home, mirror):
    row, summary = measured(name.removesuffix("-train")), fetch_one(home, name)
    assert summary.content_hash == HASHES[name]
    found = (summary.rows, summary.numeric, summary.categorical, summary.missing_cells)
    assert found == tuple(int(row[key]) for key in ("rows", "num", "cat", "missing_cells"))
    assert summary.classes == (2 if name in ("abalone", "heart-cleveland") else int(row["classes"]))
    if summary.classes == 2:
        assert summary.positive == min(reversed(summary.class_counts), key=summary.class_counts.get)
    if row["paper_one_hot"]:
        assert summary.coded_width == int(row["paper_one_hot"])


def test_open_targets_are_settled_as_the_caveats_say(home, mirror):
    assert fetch_one(home, "glass2").class_counts == {"float": 87, "non-float": 76}
    assert fetch_one(home, "heart-cleveland").class_counts == {"absent": 164, "present": 139}
    assert fetch_one(home, "abalone").class_counts == {"old": 2081, "young": 2096}
    assert fetch_one(home, "crabs").class_counts == {"B": 100, "O": 100}


def test_the_unix_compressed_set_has_the_values_of_its_plain_copy(home, mirror):
    plain = np.loadtxt(shared("data/converted/waveform5000.csv.gz"), delimiter=",", skiprows=1)
    table = Table.read(home.table(fetch_one(home, "waveform5000").content_hash))
    assert np.array_equal(np.column_stack([table.values, table.target]), plain)


def test_phoneme_is_read_from_a_file_of_its_layout(home, site):
    body = gzip.decompress(shared("data/converted/phoneme.csv.gz").read_bytes())
    site.answer(CATALOG["phoneme"].parts[0].url, body)
    summary = fetch_one(home, "phoneme")
    assert (summary.rows, summary.numeric, summary.categorical) == (4509, 256, 0)
    assert list(summary.class_counts) == ["aa", "ao", "dcl", "iy", "sh"]


def test_poker_joins_its_two_files_and_refuses_a_short_one(home, site, monkeypatch):
    entry = CATALOG["poker"]
    train = shared(f"data/mirror/{entry.parts[0].url.removeprefix('https://')}").read_bytes()
    site.answer(entry.parts[0].url, train)
    site.answer(entry.parts[1].url, b"1,1,1,13,2,4,2,3,1,12,0\r\n" * 7)
    with pytest.raises(UnavailableError, match="25,017 rows, not 1,025,010"):
        fetch_one(home, "poker")
    assert describe(DatasetSpec(name="poker"), home)[0].content_hash is None

    smaller = entry.model_copy(update={"shape": entry.shape.model_copy(update={"rows": 25_017})})
    monkeypatch.setitem(CATALOG, "poker", smaller)
    table = Table.read(home.table(fetch_one(home, "poker").content_hash))
    assert table.values.shape == (25_017, 10)
    assert table.values[-1].tolist() == [1, 1, 1, 13, 2, 4, 2, 3, 1, 12]
    assert site.requests.count(entry.parts[0].url) == 1


def test_an_archive_with_another_table_inside_is_not_cached(home, site):
    site.answer(CATALOG["cover-type"].parts[0].url, gzip.compress(b"1,2\n3,4\n"))
    with pytest.raises(UnavailableError, match="unpacks to a file with sha256"):
        fetch_one(home, "cover-type")
    assert not list(home.data.rglob("*"))


def in_archive(name, change=lambda content: content):
    """UCI's zip file of a set, made from the files at its old addresses."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("Index", "Index of the folder")
        for part in CATALOG[name].parts:
            content = shared(f"data/mirror/{part.url.removeprefix('https://')}").read_bytes()
            archive.writestr(part.url.rpartition("/")[2], change(content))
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "address", "content"),
    [
        ("vehicle", "149/statlog+vehicle+silhouettes.zip", lambda: in_archive("vehicle")),
        (
            "bank",
            "222/bank+marketing.zip",
            lambda: shared(f"{REPACKED}/static/public/222/bank+marketing.zip").read_bytes(),
        ),
    ],
)
def test_ucis_archive_stands_in_for_its_old_addresses(name, address, content, home, site):
    site.answer(f"https://archive.ics.uci.edu/static/public/{address}", content())
    summary = fetch_one(home, name)
    assert summary.content_hash == HASHES[name]
    site.requests.clear()
    assert (fetch_one(home, name), site.requests) == (summary, [])


def test_a_changed_file_in_ucis_archive_is_refused_and_not_cached(home, site):
    changed = in_archive("iris", lambda content: content.replace(b"5.1", b"5.2"))
    site.answer("https://archive.ics.uci.edu/static/public/53/iris.zip", changed)
    with pytest.raises(UnavailableError, match=f"not {CATALOG['iris'].parts[0].sha256}"):
        fetch_one(home, "iris")
    assert not list(home.data.rglob("*"))


def test_a_cached_set_needs_no_network_and_no_second_reading(home, mirror, monkeypatch):
    before = [fetch_one(home, name) for name in ("iris", "saheart")]
    monkeypatch.setenv("BENCHGRID_MIRROR", "file:///gone")
    monkeypatch.delattr(from_catalog, "read_unpacked")
    assert [fetch_one(home, name) for name in ("iris", "saheart")] == before
    assert describe(DatasetSpec(name="iris"), home) == before[:1]


def test_describe_gives_the_catalogs_shape_without_a_request(home, site):
    [summary] = describe(DatasetSpec(name="poker"), home)
    assert (summary.content_hash, summary.rows, summary.classes) == (None, 1_025_010, 10)
    assert site.requests == []


def test_a_users_settings_add_to_the_recipe(home, mirror):
    summary = fetch_one(home, "by-sex", catalog="crabs", target="sex", drop=["FL"])
    assert (summary.class_counts, summary.numeric, summary.categorical) == ({"F": 100, "M": 100}, 4, 1)
    assert fetch_one(home, "cmc", numeric=["wife_education"]).numeric == 3


def test_the_set_without_a_source_asks_for_a_file(home):
    with pytest.raises(UnavailableError, match="name: coronary-heart-surgery, path: FILE"):
        fetch_one(home, "coronary-heart-surgery")


@pytest.mark.parametrize("name", [name for name, entry in CATALOG.items() if entry.bundled])
def test_a_bundled_set_needs_no_download(name, home):
    [summary] = describe(DatasetSpec(name=name), home)
    assert summary.content_hash == HASHES[name]
    assert Table.read(home.table(summary.content_hash)).values.shape == (summary.rows, summary.numeric)


def test_a_bundled_set_has_scikit_learns_values(home):
    table = Table.read(home.table(fetch_one(home, "sklearn-wine").content_hash))
    assert np.array_equal(table.values, load_wine().data)
    assert np.array_equal(table.target, load_wine().target)
