"""A connection that stays open sees each new run."""

import duckdb
import pytest

import bench
from bench._store.dashboard import set_up_dashboard
from tests.support.studies import compute, write_study


def test_an_open_connection_stays_current(home, tmp_path):
    compute(home, write_study(tmp_path, learners=["gaussian_nb"]))
    with pytest.raises(bench.InputError, match="holds other files"):
        set_up_dashboard(home, tmp_path)
    with duckdb.connect(set_up_dashboard(home, tmp_path / "for [bi]"), read_only=True) as tool:
        assert tool.execute("SELECT study, count(*) FROM results GROUP BY 1").fetchall() == [("tiny", 2)]
        compute(home, write_study(tmp_path, learners=["gaussian_nb"], name="other"))
        assert tool.execute("SELECT DISTINCT study FROM results ORDER BY 1").fetchall() == [
            ("other",),
            ("tiny",),
        ]
        assert {("leaderboard",), ("runs",)} <= set(tool.execute("SHOW TABLES").fetchall())
