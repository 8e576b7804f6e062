"""A run's lease, and the transitions of its state."""

import itertools
import re
from typing import get_args

import pytest

from bench._direct_driver import run_directly
from bench._runs.driving import closing, reconciling
from bench._runs.housekeeping.pruning import prune
from bench._runs.progress import observe
from bench._runs.request import new_request, process_driver
from bench._runs.state import Run
from bench._runs.transitions import TRANSITIONS, State
from tests.support.needs import ROOT
from tests.support.studies import compute, plan_run, write_study

DAG_RUN, DEAD = "airflow:tiny:manual__1", "process:1:gone:never"


@pytest.mark.parametrize(("driver", "is_held"), [(process_driver, True), (DAG_RUN, True), (DEAD, False)])
def test_another_driver_attaches_only_where_the_lease_is_not_held(home, tmp_path, driver, is_held):
    study = write_study(tmp_path)
    run = Run(home, plan_run(home, study, driver=driver() if callable(driver) else driver))
    assert run.lease.is_held == observe(home, run.read()).is_attended == is_held
    assert (plan_run(home, study) == run.run_id) != is_held
    assert run.lease.is_held


def test_a_driver_releases_only_its_own_lease(home, tmp_path):
    run = Run(home, plan_run(home, write_study(tmp_path), driver=DAG_RUN))
    run.lease.release(DEAD)
    assert run.lease.is_held
    closing.detach(home, run.run_id)
    run.lease.renew()
    run.lease.set_pause_reason("its DAG is paused")
    assert run.lease.read() is None


def test_a_command_renews_it_at_each_poll_and_holds_it_until_the_report(stored):
    home, seen = stored.home, []

    def watch(state):
        lease = Run(home, state.run_id).lease
        seen.append((state.state, lease.is_held, lease.read().renewed_at))

    run_id = run_directly(home, new_request(home, stored.tiny, fresh=True), print, watch).run_id
    (_, _, first), *_, (state, is_held, last) = seen
    assert (state, is_held, last > first) == ("finished", True, True)
    assert Run(home, run_id).lease.read() is None


@pytest.mark.parametrize("name", ["lease.json", "state.json"])
def test_damage_frees_a_run(home, tmp_path, name):
    run = Run(home, plan_run(home, write_study(tmp_path), driver=DAG_RUN))
    (run.folder / name).write_text("")
    assert (run.read().state, run.lease.is_held) == ("running", False)


def test_prune_removes_the_markers_of_older_releases(stored):
    run = Run(stored.home, stored.tiny_run)
    for name in ("attendant", "heartbeat", "paused", "published.json"):
        (run.folder / name).write_text(DEAD)
    compute(stored.home, stored.tiny)
    prune(stored.home, 1, ())
    assert not run.folder.exists()


def test_only_the_listed_transitions_are_possible(stored):
    finished = Run(stored.home, stored.tiny_run).read()
    for before, after in itertools.permutations(get_args(State), 2):
        state = finished.model_copy(update={"state": before})
        if (before, after) in TRANSITIONS:
            state.move_to(after)
            assert state.state == after
        else:
            with pytest.raises(RuntimeError, match=f"{before} cannot become {after}"):
                state.move_to(after)
    assert closing.cancel(stored.home, stored.tiny_run).state == "finished"
    assert reconciling.advance(stored.home, stored.tiny_run, 0, print).state == "finished"


def test_the_docs_list_the_same_transitions():
    listed = re.findall(
        r"^\| `(\w+)` \| `(\w+)` \|", (ROOT / "docs" / "reference" / "slurm.md").read_text(), re.MULTILINE
    )
    assert set(listed) == set(TRANSITIONS)
