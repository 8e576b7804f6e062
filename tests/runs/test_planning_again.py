"""What a DAG run that is cleared gets when it plans again."""

from tests.support.studies import compute, plan_run, write_study


def test_its_finished_run_unless_the_study_is_judged_otherwise_now(home, tmp_path):
    def planned(dag_run, **edit):
        return plan_run(home, write_study(tmp_path, **edit), driver=f"airflow:tiny:{dag_run}")

    finished = compute(home, write_study(tmp_path), driver="airflow:tiny:first").run_id
    assert planned("first") == finished
    assert planned("first", description="Only words.") == finished
    assert planned("second") != finished
    assert planned("first", compare={"rope": 0.05}) != finished
