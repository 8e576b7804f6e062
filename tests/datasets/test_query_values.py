"""A query's times and ties do not depend on its session, its driver or the database's order."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from bench._datasets.prepare import fetch
from bench._sources.order_by import sort_keys
from bench._sources.queries import copy_rows_from_url
from bench._sources.requirements import SplitRequirements
from bench._sources.spec import DatasetSpec
from tests.support.postgres import running_postgres

DRIVERS = ["psycopg", "psycopg2"]


@pytest.fixture(scope="module")
def postgres():
    with running_postgres("made-up-pass") as url:
        yield (
            lambda driver, zone: (
                f"{url.replace('postgresql', f'postgresql+{driver}')}?options=-ctimezone%3D{zone}"
            )
        )


def values(url, expressions, folder):
    sql = f"select {', '.join(f'{each} as c{number}' for number, each in enumerate(expressions))}"
    [part] = copy_rows_from_url(url, sql, folder).parts
    return list(pq.read_table(part.file).to_pylist()[0].values())


def test_the_session_s_time_zone_changes_no_table(home, postgres):
    sql = (
        "select timestamptz '2024-03-29 00:00Z' + n % 9 * interval '13 hours' as seen, sin(n) as x, "
        "n % 4 = 0 as label from generate_series(1, 120) n"
    )
    specs = [
        DatasetSpec(sql=sql, connection=postgres(driver, zone), target="label", keep=["seen"])
        for driver, zone in zip(DRIVERS * 2, ["UTC", "Europe/Berlin", "America/Lima"], strict=False)
    ]
    assert len({fetch(spec, home)[0].content_hash for spec in specs}) == 1


@pytest.mark.parametrize("driver", DRIVERS)
def test_times_in_arrays_and_ranges_are_in_utc_too(postgres, tmp_path, driver):
    noon = "timestamptz '2024-07-01 12:00Z'"
    expressions = [noon, f"array[{noon}, null]", f"tstzrange({noon}, null, '()')", "'empty'::tstzrange"]
    got = values(postgres(driver, "Europe/Berlin"), expressions, tmp_path)
    assert got == values(postgres(driver, "UTC"), expressions, tmp_path)
    assert got[::2] == ["2024-07-01 12:00:00+00:00", "(2024-07-01 12:00:00+00:00, None)"]


@pytest.mark.parametrize("zone", ["America/Lima", "Asia/Tokyo"])
@pytest.mark.parametrize("driver", DRIVERS)
def test_times_that_python_lacks_stop_no_query(postgres, tmp_path, driver, zone):
    expected = {
        "'infinity'::timestamp": "9999-12-31 23:59:59.999999",
        "'infinity'::timestamptz": "9999-12-31 23:59:59.999999+00:00",
        "'-infinity'::timestamptz": "0001-01-01 00:00:00+00:00",
        "'-infinity'::date": "0001-01-01",
        "'0044-03-15 BC'::date": "0044-03-15 BC",
        "'20240-01-01'::timestamp": "20240-01-01 00:00:00",
        "null::date": None,
    }
    assert values(postgres(driver, zone), expected, tmp_path) == list(expected.values())


@pytest.mark.parametrize(
    ("sql", "names", "position"),
    [
        ("select x.* from t x order by x.day", "a day", 1),
        ('select * from t x order by X."day"', "a day", 1),
        ("select distinct x.day, x.a from t x order by x.day", "day a", 0),
        ("select a, day from shop.t order by shop.t.day", "a day", 1),
        ("select y.day, x.day as sold from x, y order by x.day", "day sold", 1),
        ("select x.day sold, a from x order by day", "sold a", 0),
        ("select a is distinct from b, date(at) from t order by DATE( at )", "c d", 1),
        ("select t.*, date(at) from t order by date(at)", "a at date", 2),
        ("select x.*, y.day as sold, z.* from x, y, z order by y.day", "a day sold b c", 2),
        ("with s as (select day from t) select distinct on (a) s.day, a from s order by s.day", "day a", 0),
        ("select x.* from x where a = 'it\\'s' order by x.day", "a day", 1),
        ("select x.* from x, y order by y.day", "a day", None),
        ("select x.day from x, y order by y.day", "day", None),
        ("select date(x.day) as day from x order by x.day", "day", None),
        ("select a * day as day from x order by x.day", "day", None),
    ],
)
def test_a_sort_key_is_matched_to_the_column_that_selects_it(sql, names, position):
    [key] = sort_keys(sql)
    assert key.position_in(sql, names.split()) == position


@pytest.mark.parametrize("columns", ["x.*", "x.price, x.label, x.day as sold"])
def test_ties_in_a_qualified_key_are_settled(home, tmp_path, columns):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"price": random.random(90), "label": random.choice(["a", "b"], 90)})
    spec = DatasetSpec(
        sql=f"select {columns} from t x order by x.day",
        connection=f"sqlite:///{tmp_path}/shop.db",
        target="label",
    )
    summaries = []
    for step in (1, -1):
        with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
            frame.assign(day=np.arange(90) // 10)[::step].to_sql(
                "t", database, index=False, if_exists="replace"
            )
        summaries += fetch(spec, home, SplitRequirements(is_timed=True))
    assert summaries[0] == summaries[1]
    assert not any("the database gave" in note for note in summaries[0].notes)
