"""The order in which a database or a lake gives its rows changes no result."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import create_engine

from bench._datasets.prepare import fetch
from bench._datasets.table import Table
from bench._errors import InputError
from bench._sources.order_by import sort_keys
from bench._sources.requirements import SplitRequirements
from bench._sources.spec import DatasetSpec
from bench._study.resampling import Resampling
from bench._study.splits import plan_splits
from tests.support.postgres import execute, running_postgres

BY_ROW_ORDER = SplitRequirements(is_timed=True)


def sales(rows=280, seed=0):
    """Ten rows a day."""
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": range(rows),
            "day": pd.Timestamp("2026-01-05") + pd.to_timedelta(np.arange(rows) // 10, "D"),
            "price": random.normal(50, 10, rows).round(2),
            "visits": pd.array([None, *random.integers(9, size=rows - 1)], "Int64"),
            "member": random.random(rows) < 0.3,
            "label": random.choice(["yes", "no"], rows),
            "region": random.choice(["north", "south / east", "3"], rows),
            "store": random.integers(1, 12, rows),
        }
    )


@pytest.fixture
def query(home, tmp_path):
    """The summary of a query over the table `t`, which holds the frame's rows in their order."""

    def query(frame, sql="select * from t", requirements=None, **settings):
        with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
            frame.to_sql("t", database, index=False, if_exists="replace")
        spec = DatasetSpec(sql=sql, connection=f"sqlite:///{tmp_path}/shop.db", target="label", **settings)
        return fetch(spec, home, requirements or SplitRequirements())[0]

    return query


def shuffled(frame, seed=1):
    return frame.sample(frac=1, random_state=seed).reset_index(drop=True)


@pytest.mark.parametrize("dropped", [[], ["id"]], ids=["with an id", "without"])
def test_postgres_delta_and_hive_give_one_table(home, tmp_path, dropped):
    deltalake = pytest.importorskip("deltalake")
    frame, by_day = sales().drop(columns=dropped), SplitRequirements(time="day", is_timed=True)

    def content(**entry):
        return fetch(DatasetSpec(target="label", drop=["day"], **entry), home, by_day)[0].content_hash

    with running_postgres("made-up-pass") as url:
        engine = create_engine(url)
        frame.to_sql("sales", engine, index=False)
        engine.dispose()
        first = content(sql="select * from sales", connection=url)
        execute(url, "update sales set price = price where store < 5")
        for order in ("", "order by random()", "order by day desc"):
            assert content(sql=f"select * from sales {order}", connection=url) == first

    wrong = frame.assign(price=frame["price"].where(frame["store"] != 3, -frame["price"]))
    extra = frame[:50].assign(store=99)
    deltalake.write_deltalake(
        tmp_path / "delta", shuffled(pd.concat([wrong, extra])), partition_by=["region"]
    )
    deltalake.DeltaTable(tmp_path / "delta").update({"price": "-price"}, predicate="store = 3")
    deltalake.DeltaTable(tmp_path / "delta").delete("store = 99")
    assert content(path=tmp_path / "delta") == first

    shuffled(frame).to_parquet(tmp_path / "hive", partition_cols=["region", "store"], index=False)
    assert content(path=tmp_path / "hive") == first


@pytest.mark.parametrize("seed", range(5))
def test_any_order_of_awkward_rows_gives_one_table(query, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "customer_id": random.choice([None, *map(str, range(40))], 200),
            "code": random.choice(["a", "A", "01", "1", "1.0", "", None, "bb", "cc", "dd"], 200),
            "flag": random.integers(2, size=200),
            "label": random.choice(["yes", "no"], 200),
            "updated": random.random(200),
        }
    )
    settings = {"drop": ["updated"], "categorical": ["code"]}
    touched = shuffled(frame, seed).assign(updated=random.random(200))
    assert query(touched, **settings) == query(frame, **settings)


def test_a_number_s_spelling_does_not_move_its_row(query):
    frame = sales()[["price", "visits", "label"]].assign(price=lambda rows: rows["price"] * -100 // 1)
    typed = frame.assign(
        price=[f"({-price:,.2f})" for price in frame["price"]],
        visits=frame["visits"].astype(str).fillna("NA"),
    )
    typed.loc[0, "price"] = str(frame["price"][0])
    assert query(typed).content_hash == query(frame).content_hash


def test_a_query_ordered_by_its_id_gives_the_table_that_it_always_gave(home, tmp_path, query):
    frame = sales()[["price", "store", "id", "label"]].rename(columns={"store": "store_id"})
    frame.to_csv(tmp_path / "by-id.csv", index=False)
    [expected] = fetch(DatasetSpec(path=tmp_path / "by-id.csv", target="label"), home)
    assert query(shuffled(frame), "select * from t order by id").content_hash == expected.content_hash


def test_rows_without_an_id_follow_neither_the_target_nor_a_feature(home, query):
    table = Table.read(home.table(query(sales()[["label", "price"]]).content_hash))
    positions = np.arange(len(table.target))
    assert abs(np.corrcoef([positions, table.target, table.values[:, 0]])[0, 1:]).max() < 0.2
    # Job keys rest on this order.
    assert table.values[:3, 0].tolist() == [52.64, 45.11, 65.83]


@pytest.mark.parametrize("dropped", [[], ["id"]], ids=["with an id", "without"])
def test_old_periods_keep_their_keys_as_the_table_grows(home, query, dropped):
    frame, weekly = sales(350).drop(columns=dropped), Resampling(kind="time", column="day", period="1w")
    frame.loc[340, "region"] = "a new one"

    def periods(rows):
        return plan_splits(
            home, weekly, 0, query(rows, requirements=weekly.requirements), check=True
        ).contents

    before, after = periods(shuffled(frame[:280])), periods(shuffled(frame, seed=2))
    assert (len(before), after[:-1]) == (3, before)


def test_where_the_order_is_time_the_query_s_own_holds_and_its_ties_are_settled(home, query):
    frame = sales().drop(columns="id").assign(day=np.arange(280) // 10)
    first, second = (
        query(shuffled(frame, seed), "select * from t order by day", BY_ROW_ORDER) for seed in (1, 2)
    )
    assert first == second
    assert Table.read(home.table(first.content_hash)).values[:, 0].tolist() == frame["day"].tolist()

    hidden = query(shuffled(sales()), "select price, label from t order by id", BY_ROW_ORDER)
    assert Table.read(home.table(hidden.content_hash)).values[:, 0].tolist() == sales()["price"].tolist()
    assert "rows that tie in it" in hidden.notes[0]
    assert (
        "trained on the future" in query(frame, "select * from t order by day desc", BY_ROW_ORDER).warnings[0]
    )


def test_rows_without_an_order_cannot_stand_for_time(home, tmp_path, query):
    with pytest.raises(InputError, match=r"query without ORDER BY has no order. .*column: NAME"):
        query(sales(), "select * from (select * from t order by id)", BY_ROW_ORDER)
    pytest.importorskip("deltalake").write_deltalake(tmp_path / "delta", sales())
    with pytest.raises(InputError, match="a Delta table has no order"):
        fetch(DatasetSpec(path=tmp_path / "delta", target="label"), home, BY_ROW_ORDER)


def test_where_the_order_is_time_partitions_follow_their_names(home, tmp_path):
    frame = sales()[["price", "label"]].assign(week=np.arange(280) // 20)
    frame.to_parquet(tmp_path / "hive", partition_cols=["week"], index=False)
    [summary] = fetch(DatasetSpec(path=tmp_path / "hive", target="label"), home, BY_ROW_ORDER)
    assert Table.read(home.table(summary.content_hash)).values[:, 0].tolist() == frame["price"].tolist()


def test_a_last_row_of_totals_is_still_left_out(query):
    sql = (
        "select region, price, store as label from t union all select 'Total', sum(price), sum(store) from t"
    )
    assert query(sales(), sql).rows == 280


@pytest.mark.parametrize(
    ("sql", "keys"),
    [
        (
            "select * from t ORDER\n BY a DESC NULLS LAST, f(b, c) asc limit 5",
            [("a", True), ("f(b, c)", False)],
        ),
        ('select * from t order by "my, day" -- desc\n, 2;', [('"my, day"', False), ("2", False)]),
        ("with s as (select * from t order by a) select rank() over (order by b) from s", []),
        ("select 'order by (' from t /* order by a */", []),
        ("select ')' from t order by t.day offset 3 rows", [("t.day", False)]),
    ],
)
def test_only_the_outermost_order_by_counts(sql, keys):
    assert sort_keys(sql) == keys
