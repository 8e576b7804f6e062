import pytest

from bench._direct_driver import submit_and_detach
from bench._runs.planning import planner
from bench._runs.request import new_request
from bench._runs.state import Run
from bench._study import loading
from tests.support.studies import compute, plan_run, rows, troubled, wait_for, write_study

NOBODY = "process:1:gone:never"


def test_planning_reads_the_study_as_often_for_many_data_sets_as_for_one(home, tmp_path, monkeypatch):
    read_yaml, reads = loading.read_yaml, []
    monkeypatch.setattr(loading, "read_yaml", lambda path: reads.append(path.stem) or read_yaml(path))
    for name, count in (("one", 1), ("many", 8)):
        datasets = [{"name": f"iris{number}", "catalog": "sklearn-iris"} for number in range(count)]
        request = new_request(home, write_study(tmp_path, name=name, datasets=datasets))
        planner.check(home, request)
        planner.plan(home, request, print)
    assert reads.count("many") == reads.count("one") > 0


def test_a_run_that_a_later_edit_put_out_of_view_is_not_attached_to(stored):
    home, whole = stored.home, {"learners": ["lda", troubled("none")]}
    killed = plan_run(home, stored.tiny, driver=NOBODY)
    assert plan_run(home, stored.tiny, driver=NOBODY) == killed
    fresh = plan_run(home, stored.tiny, driver=NOBODY, fresh=True)
    edited = compute(home, write_study(stored.folder)).run_id
    assert plan_run(home, write_study(stored.folder, **whole), fresh=True) > edited > fresh


@pytest.mark.slow_fault
def test_finished_detached_work_is_reused_after_an_edit(home, lab, tmp_path):
    lab.write_cluster(home)
    detached = submit_and_detach(home, new_request(home, write_study(tmp_path), cluster="lab"), print)
    wait_for(lambda: not lab.queue())
    state = compute(home, write_study(tmp_path, learners=["lda", "qda"]), cluster="lab")
    assert (state.jobs, state.to_compute) == (4, 2)
    assert rows("SELECT count(*) FROM records") == [(4,)]
    assert not Run(home, detached.run_id).read().is_staged
